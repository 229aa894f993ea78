import type { IntentRecord } from '../kernel/record.ts';
import type { Ledger } from './ledger.ts';
import { type RecordRow, recordColumns, toRecord, withState } from './records.ts';
import { query } from './statement.ts';

const pageSize = 500;

const page = `
  select ${recordColumns}
  from (select * from intentd.intents where id > $1 and id <= $2 order by id limit ${pageSize}) i ${withState}
  order by i.id`;

/** Every intent that is recorded when it starts, oldest first, a page at a time. */
export async function* scanRecords({ sql }: Ledger): AsyncGenerator<IntentRecord[]> {
  const [newest] = await query<{ id: string | null }>(sql, 'select max(id) as id from intentd.intents');
  for (let after: string | undefined = ''; after !== undefined; ) {
    const rows: RecordRow[] = await query<RecordRow>(sql, page, after, newest?.id ?? '');
    yield rows.map(toRecord);
    after = rows.at(-1)?.id;
  }
}
