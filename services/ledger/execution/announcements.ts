import { query } from '../db/statement.ts';
import { perLedger } from '../ledger.ts';

// Telling other processes that receipts have come to rest. What is lost here, their waiters find by polling.

export const receiptChannel = 'intentd_receipts';
/** A notification holds 8000 bytes. */
const idsPerNotification = 200;
const laterMs = 50;

/** SQL that announces the `id` of each of these rows, which are numbered by `n`. `$2` is this process's origin. */
export const announce = (rows: string): string => `
  select count(*)::integer from (
    select pg_notify('${receiptChannel}', $2 || ' ' || string_agg(id, ' ')) from ${rows} group by n / ${idsPerNotification}
  ) sent`;

const announceIds = announce('json_array_elements_text($1::text::json) with ordinality as ids(id, n)');

/**
 * For receipts whose caller waits in this process, so that a waiter elsewhere is rare. Commits that notify take turns
 * and wake every listener, so these are announced afterwards, many at a time.
 */
export const announceLater = perLedger(({ sql, origin }) => {
  const ids: string[] = [];
  const flush = () => query(sql, announceIds, JSON.stringify(ids.splice(0)), origin).catch(() => undefined);
  return (id: string): void => {
    if (ids.push(id) === 1) setTimeout(flush, laterMs).unref();
  };
});
