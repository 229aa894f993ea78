import type postgres from 'postgres';
import { format } from './format.ts';
import { query, statement, transact } from './statement.ts';

/** Anyone may ask for readiness, so the disk is tried no more often than this while it has room. */
const diskCheckGapMs = 1000;
const tempFileLimitExceeded = '53400';

/**
 * Makes Postgres write a temporary file of 256 KiB in the ledger's tablespace, which any role may do. Writing a row
 * would prove nothing: on a full disk it still fits into a page and a log segment that exist.
 */
const leastMemory = `select set_config('work_mem', '64kB', true), set_config('temp_tablespaces', '', true)`;
const spillToDisk = `select count(*) from unnest(array_fill(repeat('x', 1024), array[256]))`;

const readOnly = `select from current_setting('transaction_read_only') setting where setting = 'on'`;
const otherFormat = 'select max(version) as found from intentd.migrations having max(version) <> $1';

/** The check rejects unless the ledger can take a write now. Like any query, it waits for a synchronous standby. */
export function writeCheck(sql: postgres.Sql): () => Promise<void> {
  let checking: Promise<void> | undefined;
  let hadRoomAt = Number.NEGATIVE_INFINITY;

  async function check(): Promise<void> {
    if ((await query(sql, readOnly)).length > 0) {
      throw Object.assign(new Error('The database is read-only'), { code: '25006' });
    }
    const [other] = await query<{ found: number }>(sql, otherFormat, format);
    if (other) {
      const message = `The ledger now has format ${other.found}, and this process writes format ${format}`;
      throw Object.assign(new Error(message), { code: '57R02' });
    }
    if (performance.now() - hadRoomAt < diskCheckGapMs) return;
    await transact(sql, statement(sql, leastMemory), statement(sql, spillToDisk)).catch((error) => {
      if (error?.code !== tempFileLimitExceeded) throw error;
    });
    hadRoomAt = performance.now();
  }

  return () => (checking ??= check().finally(() => (checking = undefined)));
}
