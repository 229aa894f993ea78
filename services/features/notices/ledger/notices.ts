import type { NoticeEvent } from '../../../kernel/catalog.ts';
import { query, toMs } from '../../../ledger/db/statement.ts';
import type { Ledger } from '../../../ledger/ledger.ts';

/** Outlasts a long weekend. It holds for a target that has left the workspace too, which may only be a rollout. */
export const noticeLifeMs = 72 * 3_600_000;
export const droppedPerPassMax = 1000;

export interface ClaimedNotice {
  n: string;
  intent_id: string;
  /** A notice that the ledger was restored has the restored state's pause as its `intent_id`. `changed` only updates messages in Slack. */
  event: NoticeEvent | 'restored' | 'changed';
  at: number;
  /** This one included. */
  tries: number;
}

export const after = (ms: string) => `now() + ${ms}::float8 * interval '1 millisecond'`;

const claim = `
  update intentd.notices set due_at = ${after('$3')}, tries = tries + 1
  where n = any(array(
    select n from intentd.notices where target = $1 and due_at <= now()
    order by due_at limit $2::integer for update skip locked))
  returning n::text, intent_id, event, ${toMs('created_at')} as at, tries`;

/** Takes a target's due notices. No other executor takes them until the lease ends, and no lock is kept. */
export function claimNotices({ sql }: Ledger, target: string, count: number, leaseMs: number) {
  return query<ClaimedNotice>(sql, claim, target, count, leaseMs);
}

export async function finishNotice({ sql }: Ledger, { n }: ClaimedNotice): Promise<void> {
  await query(sql, 'delete from intentd.notices where n = $1::bigint', n);
}

/** It leaves alone a notice that another executor has claimed since. */
export async function postponeNotice({ sql }: Ledger, { n, tries }: ClaimedNotice, ms: number): Promise<void> {
  await query(
    sql,
    `update intentd.notices set due_at = ${after('$3')} where n = $1::bigint and tries = $2`,
    n,
    tries,
    ms,
  );
}

const dropStale = `
  delete from intentd.notices where n = any(array(
    select n from (select n, created_at from intentd.notices order by n limit ${droppedPerPassMax}) oldest
    where created_at < ${after('$1')}))
  returning n`;

/** One bounded pass. Gives how many it dropped. */
export async function dropStaleNotices({ sql }: Ledger): Promise<number> {
  return (await query(sql, dropStale, -noticeLifeMs)).length;
}

/** Past this the count stops, so that a long outage of a target does not slow down each scrape. */
const countedMax = 10_000;

const undelivered = `
  select count(*)::integer as count, coalesce(date_part('epoch', now() - min(created_at)), 0) as oldest_seconds
  from json_array_elements_text($1::text::json) wanted cross join lateral (
    select created_at from intentd.notices where target = wanted order by due_at limit ${countedMax}
  ) waiting`;

type Undelivered = { count: number; oldest_seconds: number };

export async function readUndelivered({ sql }: Ledger, targets: string[]): Promise<Undelivered> {
  return (await query<Undelivered>(sql, undelivered, JSON.stringify(targets)))[0] as Undelivered;
}
