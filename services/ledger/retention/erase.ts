import type { JsonObject } from '../../contract/json.ts';
import { hasTimedOut, isContention, statement, transact } from '../db/statement.ts';
import type { Ledger } from '../ledger.ts';

const racesLostMax = 3;

const erase = 'select id, needed_by from intentd.erase($1::text::json, $2::text, $3::text::json)';

type Row = { id: string; needed_by: string };

/**
 * Erases those of the intents that are final. Returns the ones that it left, each with the id of the unfinished
 * intent or plan that still reads its content. `data` goes on the trail.
 */
export async function eraseIntents(
  { sql, database, marks }: Ledger,
  ids: readonly string[],
  actor: string | null,
  data: JsonObject,
): Promise<Map<string, string>> {
  const values = [JSON.stringify(ids), actor, JSON.stringify(data)];
  for (let lost = 1; ; lost++) {
    try {
      const [rows] = await marks.commit(statement<Row>(sql, erase, ...values)).catch((error) => {
        // An intent can be the prerequisite of any number of others, and each of those is looked at.
        if (!hasTimedOut(error)) throw error;
        return database.withoutTimeouts((patient) => transact(patient, statement<Row>(patient, erase, ...values)));
      });
      return new Map(rows.map((row) => [row.id, row.needed_by]));
    } catch (error) {
      if (!isContention(error) || lost === racesLostMax) throw error;
    }
  }
}
