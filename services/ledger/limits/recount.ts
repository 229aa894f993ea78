import type { Catalog, Limit } from '../../kernel/catalog.ts';
import { shareOf } from '../../kernel/policy/limits.ts';
import { scopeOf, submitterOf } from '../../kernel/policy/rules.ts';
import type { IntentRecord } from '../../kernel/record.ts';
import { query, type Statement, statement, transact } from '../db/statement.ts';
import { settledFloor } from '../ids.ts';
import type { Ledger } from '../ledger.ts';
import { readInParts } from '../records.ts';
import { shareCheckAt, shareIsSpent } from './share.ts';

/** Each page is worked out in one turn of the event loop. */
const pageSize = 500;

/** Adding a share twice adds it once. One that was given back is taken again if its intent has succeeded after all. */
const addShares = `
  with wanted as (
    select r.*, ${shareCheckAt('s', 'r."windowMs"')} as check_at
    from json_to_recordset($1::text::json)
      as r(id text, bucket text, amount numeric, "limit" text, signature text, tenant text, "windowMs" float8)
    cross join lateral (select * from intentd.states where id = r.id limit 1) s
    where not ${shareIsSpent('s', 'r."windowMs"')}
  ), added as (
    insert into intentd.shares as h (intent_id, bucket, amount, check_at)
    select id, bucket, amount, check_at from wanted
    on conflict (intent_id, bucket) do update set check_at = excluded.check_at where h.check_at = '-infinity'
    returning bucket, amount, xmax = 0 as is_new
  )
  insert into intentd.buckets as b (id, limit_id, signature, tenant, window_ms, used)
  select bucket, w."limit", w.signature, w.tenant, w."windowMs", total.amount
  from (select bucket, sum(amount) as amount from added where is_new group by bucket) total
  join (select distinct bucket, "limit", signature, tenant, "windowMs" from wanted) w using (bucket)
  order by bucket collate "C"
  on conflict (id) do update set used = b.used + excluded.used, ceiling = null`;

/** Counts recorded intents against limits, whatever room is left: they have been admitted already. */
export function countStatement(
  { sql, salt }: Ledger,
  catalog: Catalog,
  limits: readonly Limit[],
  records: Iterable<IntentRecord>,
): Statement {
  const rows = [...records].flatMap((record) => {
    const scope = scopeOf(record, submitterOf(record, catalog), record.intent.createdAt);
    return limits.flatMap((limit) => {
      const share = shareOf(limit, scope, salt);
      if (!share.ok || share.value === null) return [];
      const { bucket, amount, tenant } = share.value;
      const { signature, windowMs } = limit;
      return { id: record.intent.id, bucket, amount: String(amount), limit: limit.id, signature, tenant, windowMs };
    });
  });
  return statement(sql, addShares, JSON.stringify(rows));
}

/** An intent that this very workspace admitted has its shares. */
const uncounted = `
  with page as (
    select id, place, decision from intentd.intents where action = $1 and id > $2 order by id limit ${pageSize}
  )
  select (select max(id) from page) as last, (select count(*)::integer from page) as read, array(
    select i.id from page i
    where i.place is not null and i.decision->>'policy' <> $3 and (
      select not ${shareIsSpent('s', '$4::float8')} from intentd.states s where s.id = i.id
    ) and (
      select count(*) = 0 from intentd.shares h
      where h.intent_id = i.id and (select signature from intentd.buckets where id = h.bucket) = $5
    )
  ) as ids`;

const readMark = 'select counted_through from intentd.limit_marks where signature = $1 and action = $2';

const writeMark = `
  insert into intentd.limit_marks as m values ($1, $2, $3)
  on conflict (signature, action) do update set counted_through = greatest(m.counted_through, excluded.counted_through)`;

type Page = { last: string | null; read: number; ids: string[] };

async function markOf({ sql }: Ledger, { signature }: Limit, action: string): Promise<string> {
  return (await query<{ counted_through: string }>(sql, readMark, signature, action))[0]?.counted_through ?? '';
}

/**
 * Makes a limit count the recorded past, and tells after each page how many intents that had. Unless `anew`, it reads
 * only what no earlier call has covered, in any process. So it can be left at any page.
 */
export async function* countByPage(
  ledger: Ledger,
  catalog: Catalog,
  limit: Limit,
  anew = false,
): AsyncGenerator<number> {
  const { sql } = ledger;
  const { signature, windowMs } = limit;
  const through = settledFloor(ledger.clock.now());
  for (const action of limit.actions) {
    for (let after: string | null = anew ? '' : await markOf(ledger, limit, action); after !== null; ) {
      const [found]: Page[] = await query<Page>(sql, uncounted, action, after, catalog.hash, windowMs, signature);
      const page = found as Page;
      for await (const records of readInParts(ledger, page.ids)) {
        await transact(sql, countStatement(ledger, catalog, [limit], records));
      }
      after = page.read < pageSize ? null : page.last;
      await query(sql, writeMark, signature, action, after !== null && after < through ? after : through);
      yield page.read;
    }
  }
}

export async function countThePast(ledger: Ledger, catalog: Catalog, limits = catalog.limits, { anew = false } = {}) {
  for (const limit of limits) for await (const _read of countByPage(ledger, catalog, limit, anew));
}

const unread = 'select count(*)::float8 as count from intentd.intents where action = $1 and id > $2';

/** How many intents `countByPage` would read now. */
export function readUncounted(ledger: Ledger, limit: Limit): Promise<number> {
  return ledger.database.withoutTimeouts(async (patient) => {
    let total = 0;
    for (const action of limit.actions) {
      const [row] = await query<{ count: number }>(patient, unread, action, await markOf(ledger, limit, action));
      total += row?.count ?? 0;
    }
    return total;
  });
}
