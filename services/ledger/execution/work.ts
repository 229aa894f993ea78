import type { Catalog } from '../../kernel/catalog.ts';
import type { Work } from '../../kernel/execution/gate.ts';
import { undoKeyOf } from '../../kernel/supersession/undo-key.ts';
import { batcher } from '../db/batcher.ts';
import { query } from '../db/statement.ts';
import type { Ledger } from '../ledger.ts';
import { fromIds, pauseCovering, type RecordRow, recordColumns, toRecord, withState } from '../records.ts';
import { readNeighbors } from '../supersession/neighbors.ts';

const load = `
  select ${recordColumns('$3')},
    case when s.finished_at is null then
      ${pauseCovering('i', 'coalesce($2::text::json->>i.id, s.connector)')}
    end as paused_by,
    (select json_agg(name) from intentd.key_spaces where rederived_through is not null) as rederiving
  ${fromIds}`;

type Row = RecordRow & { paused_by: string | null; rederiving: string[] | null };

/** An intent whose content is larger than its reader asked for. */
export interface Oversized {
  bytes: number;
}

interface Wanted {
  id: string;
  /** The one that its action uses now, if that is not the recorded one: a pause may name it. */
  connector?: string | undefined;
}

/** Reads all that the gate decides on. */
export function workLoader(ledger: Ledger, bytesMax: number) {
  const read = recordLoader(ledger, bytesMax);
  return async (wanted: Wanted, catalog: Catalog): Promise<Work | Oversized | undefined> => {
    const work = await read(wanted);
    if (!work || 'bytes' in work) return work;
    const { intent, state } = work.record;
    const maySend = state.phase.is === 'unsent' || state.phase.is === 'in_doubt';
    if (!maySend || !catalog.actions.get(intent.action)?.linkSignature) return work;
    const undoKey = undoKeyOf(work.record, catalog, ledger.salt);
    const { neighbors } = await readNeighbors(ledger, { id: intent.id, key: intent.key, undoKey, withOwn: false });
    return { ...work, neighbors };
  };
}

function recordLoader({ sql }: Ledger, bytesMax: number) {
  return batcher<Wanted, Work | Oversized | undefined>(async (jobs) => {
    const ids = JSON.stringify(jobs.map(({ item }) => item.id));
    const moved = jobs.flatMap(({ item }) => (item.connector ? [[item.id, item.connector]] : []));
    const rows = await query<Row>(sql, load, ids, JSON.stringify(Object.fromEntries(moved)), bytesMax);
    const byId = new Map(rows.map((row) => [row.id, row]));
    for (const job of jobs) {
      const row = byId.get(job.item.id);
      if (row?.is_whole) job.resolve({ record: toRecord(row), pausedBy: row.paused_by, rederiving: row.rederiving });
      else job.resolve(row && { bytes: row.bytes });
    }
  });
}

const connectorsWithWork = `
  with recursive connectors as (
    select min(connector) as name from intentd.states where due_at is not null
    union all
    select (select min(connector) from intentd.states where due_at is not null and connector > name)
    from connectors where name is not null
  )
  select name from connectors where name is not null`;

/** The connectors that have intents with a due time, even those that have left the workspace. */
export async function readConnectorsWithWork({ sql }: Ledger): Promise<string[]> {
  return (await query<{ name: string }>(sql, connectorsWithWork)).map(({ name }) => name);
}

const isOverdue = `due_at <= now() - $2::float8 * interval '1 millisecond'`;
const isQueued = `connector = $1 and status = 'queued'`;
const isNotHeld = 'id not in (select json_array_elements_text($3::text::json))';

const overdueSent = `
  select id, '' as turn from intentd.states
  where connector = $1 and (status = 'queued') = false and ${isOverdue} and ${isNotHeld}
  order by due_at limit greatest(0, $4 - coalesce(($5::text::json->>'')::integer, 0))`;

/** It walks the distinct agents, so that one's backlog hides no other's intent. */
const overdueQueued = `
  with recursive agents (agent, due_at) as (
    (select submitter, due_at from intentd.states where ${isQueued} order by submitter, due_at limit 1)
    union all
    select next.* from agents cross join lateral (
      select submitter, due_at from intentd.states where ${isQueued} and submitter > agent
      order by submitter, due_at limit 1
    ) next
  ), waiting as (
    select agent, ceil($4::float8 / count(*) over ()) as part from agents where ${isOverdue}
  )
  select id, agent as turn from waiting cross join lateral (
    select id from intentd.states where ${isQueued} and submitter = agent and ${isOverdue} and ${isNotHeld}
    order by due_at limit greatest(0, part - coalesce(($5::text::json->>agent)::integer, 0))
  ) oldest`;

interface Overdue {
  connector: string;
  /** True: those that wait to be sent, for which each agent has a turn. False: all the others, which share one. */
  queued: boolean;
  byMs: number;
  /** These are passed over. */
  held: string[];
  /** It is split evenly among the turns, and what each has `taken` already counts against its part. */
  count: number;
  taken: ReadonlyMap<string, number>;
}

/** Within each turn, the longest overdue first. */
export function readOverdue({ sql }: Ledger, { connector, queued, byMs, held, count, taken }: Overdue) {
  const values = [connector, byMs, JSON.stringify(held), count, JSON.stringify(Object.fromEntries(taken))];
  return query<{ id: string; turn: string }>(sql, queued ? overdueQueued : overdueSent, ...values);
}

const unsentFollowers = `
  select i.id from intentd.intents i ${withState}
  where i.key = $1 and i.place > $2::integer and s.status in ('held', 'queued')`;

export async function readUnsentFollowers({ sql }: Ledger, key: string, place: number): Promise<string[]> {
  return (await query<{ id: string }>(sql, unsentFollowers, key, place)).map(({ id }) => id);
}

const reviveUnknown = `
  update intentd.states s set due_at = now(), version = version + 1
  where status = 'unknown' and due_at is null
    and (select action from intentd.intents where id = s.id) in (select json_array_elements_text($1::text::json))`;

/** An `unknown` that had no way to be looked up gets one when its action gains a lookup. */
export async function lookUpAgain({ sql }: Ledger, actions: string[]): Promise<void> {
  if (actions.length > 0) await query(sql, reviveUnknown, JSON.stringify(actions));
}

const reserveTurns = `
  insert into intentd.rates as r values ($1, clock_timestamp() + $2::float8 * interval '1 millisecond')
  on conflict (connector) do update
    set next_at = greatest(r.next_at, clock_timestamp()) + $2::float8 * interval '1 millisecond'
  returning date_part('epoch', next_at - clock_timestamp()) * 1000 - $2::float8 as wait_ms`;

/** Reserves a stretch of a connector's `rate` for this executor, and says how long it is until the stretch begins. */
export async function reserveRate({ sql }: Ledger, connector: string, stretchMs: number): Promise<number> {
  const [row] = await query<{ wait_ms: number }>(sql, reserveTurns, connector, stretchMs);
  return Math.max(0, row?.wait_ms ?? 0);
}
