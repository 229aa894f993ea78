import { grouped } from '../../contract/grouped.ts';
import type { Catalog, Retention } from '../../kernel/catalog.ts';
import { fromMs, query, statement, toMs, transact } from '../db/statement.ts';
import { idFloor, settledFloor } from '../ids.ts';
import type { Ledger } from '../ledger.ts';
import { eraseIntents } from './erase.ts';

/** Keeps one transaction short. As many again may come from those that had to wait. */
export const retainedPerPassMax = 200;
/** How soon an intent whose content was still needed is looked at again. */
const neededRecheckMs = 60_000;

const candidates = `
  select r.action, found.id, found.waited, s.erased, ${toMs('s.finished_at')} as finished_at
  from json_to_recordset($1::text::json) as r(action text, mark text, floor text, ceiling text, horizon float8)
  cross join lateral (
    (select id, false as waited from intentd.intents
     where action = r.action and id < r.ceiling
       and id > greatest((select passed_through from intentd.retention_marks where action = r.mark), r.floor)
     order by id limit ${retainedPerPassMax})
    union all
    (select intent_id, true from intentd.retention_waits
     where action = r.action and since <= ${fromMs('r.horizon')} and intent_id > r.floor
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

type Candidate = { action: string; id: string; waited: boolean; erased: boolean; finished_at: number | null };

/** The ids that are old enough. Only a `from` is part of the mark, so a `retain` that is shortened just moves the horizon. */
function rangeOf(action: string, retention: Retention, now: number) {
  const { ms, from } = retention;
  const horizon = Math.max(0, now - ms);
  // A mark of its own, so that what was spared is still ahead of the mark once `from` has gone.
  const [mark, floor] = from === null ? [action, ''] : [`${action} from ${from}`, idFloor('rcpt', from)];
  return { ...retention, action, mark, floor, ceiling: idFloor('rcpt', horizon), horizon, now };
}

type Range = ReturnType<typeof rangeOf>;

/** One bounded pass for each action that has a `retain`. True if there may be more. */
export async function eraseExpired(ledger: Ledger, catalog: Catalog): Promise<boolean> {
  const now = ledger.clock.now();
  const ranges = [...catalog.actions.values()].flatMap(({ name, retention }) =>
    retention ? rangeOf(name, retention, now) : [],
  );
  if (ranges.length === 0) return false;
  const byAction = grouped(await query<Candidate>(ledger.sql, candidates, JSON.stringify(ranges)), (row) => row.action);
  let more = false;
  for (const range of ranges) {
    const found = byAction.get(range.action);
    if (found && (await passOver(ledger, range, found))) more = true;
  }
  return more;
}

async function passOver(ledger: Ledger, range: Range, found: readonly Candidate[]): Promise<boolean> {
  const { sql } = ledger;
  const { action, mark, ms, countsFrom, horizon, now } = range;
  const ripe: string[] = [];
  const waits = new Map<string, number>();
  for (const { id, erased, finished_at } of found) {
    if (erased) continue;
    if (countsFrom === 'admission' || (finished_at !== null && finished_at <= horizon)) ripe.push(id);
    else waits.set(id, finished_at ?? now);
  }
  const needed = ripe.length > 0 ? await eraseIntents(ledger, ripe, null, { retain_ms: ms }) : new Map();
  for (const id of needed.keys()) waits.set(id, horizon + Math.min(ms, neededRecheckMs));

  const fresh = found.filter(({ waited }) => !waited);
  const settled = settledFloor(now);
  const passed = fresh.filter(({ id }) => id < settled);
  await transact(
    sql,
    statement(sql, moveMark, mark, passed.at(-1)?.id ?? ''),
    statement(sql, dropWaits, JSON.stringify(found.flatMap(({ id }) => (waits.has(id) ? [] : id)))),
    statement(sql, addWaits, action, JSON.stringify([...waits].map(([id, since]) => ({ id, since })))),
  );
  const left = found.filter(({ id, waited }) => waited && !waits.has(id));
  return passed.length === retainedPerPassMax || left.length > retainedPerPassMax / 2;
}
