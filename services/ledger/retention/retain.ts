import type { Catalog } from '../../kernel/catalog.ts';
import { fromMs, query, statement, toMs, transact } from '../db/statement.ts';
import { idFloor, settledFloor } from '../ids.ts';
import type { Ledger } from '../ledger.ts';
import { eraseIntents } from './erase.ts';

/** Keeps one transaction short. As many again may come from those that had to wait. */
export const retainedPerPassMax = 200;
/** How soon an intent whose content was still needed is looked at again. */
const neededRecheckMs = 60_000;

const candidates = `
  select found.id, found.waited, s.erased, ${toMs('s.finished_at')} as finished_at from (
    (select id, false as waited from intentd.intents
     where action = $1 and id < $2
       and id > coalesce((select passed_through from intentd.retention_marks where action = $1), '')
     order by id limit ${retainedPerPassMax})
    union all
    (select intent_id, true from intentd.retention_waits where action = $1 and since <= ${fromMs('$3::float8')}
     order by since limit ${retainedPerPassMax})
  ) found cross join lateral (select * from intentd.states where id = found.id limit 1) s
  order by found.id`;

const dropWaits = `
  delete from intentd.retention_waits where intent_id = any(array(select json_array_elements_text($1::text::json)))`;

const addWaits = `
  insert into intentd.retention_waits (intent_id, action, since)
  select id, $1, ${fromMs('since')} from json_to_recordset($2::text::json) as r(id text, since float8)
  on conflict (intent_id) do update set since = excluded.since`;

const moveMark = `
  insert into intentd.retention_marks as m values ($1, $2)
  on conflict (action) do update set passed_through = greatest(m.passed_through, excluded.passed_through)`;

type Candidate = { id: string; waited: boolean; erased: boolean; finished_at: number | null };

/** One bounded pass for each action that has a `retain`. True if there may be more. */
export async function eraseExpired(ledger: Ledger, catalog: Catalog): Promise<boolean> {
  let more = false;
  for (const { name, retainMs } of catalog.actions.values()) {
    if (retainMs !== null && (await passOver(ledger, name, retainMs))) more = true;
  }
  return more;
}

/** Nothing recorded here depends on `retain`, so one that is added or shortened just moves the horizon. */
async function passOver(ledger: Ledger, action: string, retainMs: number): Promise<boolean> {
  const { sql } = ledger;
  const now = ledger.clock.now();
  const horizon = Math.max(0, now - retainMs);
  const found = await query<Candidate>(sql, candidates, action, idFloor('rcpt', horizon), horizon);
  if (found.length === 0) return false;

  const ripe: string[] = [];
  const waits = new Map<string, number>();
  for (const { id, erased, finished_at } of found) {
    if (erased) continue;
    if (finished_at !== null && finished_at <= horizon) ripe.push(id);
    else waits.set(id, finished_at ?? now);
  }
  const needed = ripe.length > 0 ? await eraseIntents(ledger, ripe, null, { retain_ms: retainMs }) : new Map();
  for (const id of needed.keys()) waits.set(id, horizon + Math.min(retainMs, neededRecheckMs));

  const fresh = found.filter(({ waited }) => !waited);
  const settled = settledFloor(now);
  const passed = fresh.filter(({ id }) => id < settled);
  await transact(
    sql,
    statement(sql, moveMark, action, passed.at(-1)?.id ?? ''),
    statement(sql, dropWaits, JSON.stringify(found.flatMap(({ id }) => (waits.has(id) ? [] : id)))),
    statement(sql, addWaits, action, JSON.stringify([...waits].map(([id, since]) => ({ id, since })))),
  );
  const left = found.filter(({ id, waited }) => waited && !waits.has(id));
  return passed.length === retainedPerPassMax || left.length > retainedPerPassMax / 2;
}
