import type { JsonObject } from '../../contract/json.ts';
import { commitStatements } from '../commit.ts';
import { hasTimedOut, statement } from '../db/statement.ts';
import type { Ledger } from '../ledger.ts';

const erase = 'select id, needed_by from intentd.erase($1::text::json, $2::text, $3::text::json)';

type Row = { id: string; needed_by: string };

/**
 * Erases those of the intents that are final, or are a caller's and rest as `unknown`. Returns the ones that it left,
 * each with the id of the unfinished intent or plan that still reads its content. `data` goes on the trail.
 */
export async function eraseIntents(
  ledger: Ledger,
  ids: readonly string[],
  actor: string | null,
  data: JsonObject,
): Promise<Map<string, string>> {
  const values = [JSON.stringify(ids), actor, JSON.stringify(data)];
  const eraseOn = (sql: Ledger['sql']) =>
    commitStatements({ ...ledger, sql }, () => [statement(sql, erase, ...values)]);
  const [rows] = await eraseOn(ledger.sql).catch((error) => {
    // An intent can be the prerequisite of any number of others, and each of those is looked at.
    if (!hasTimedOut(error)) throw error;
    return ledger.database.withoutTimeouts(eraseOn);
  });
  return new Map((rows as Row[]).map((row) => [row.id, row.needed_by]));
}
