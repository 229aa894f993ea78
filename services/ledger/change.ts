import type { Catalog } from '../kernel/catalog.ts';
import { endedWithNoEffect, isUnderWay } from '../kernel/lifecycle.ts';
import { noticesFor } from '../kernel/notices.ts';
import type { Change } from '../kernel/record.ts';
import { gather } from './gather.ts';
import { sortBy } from './insert.ts';
import type { Ledger } from './ledger.ts';
import { pauseCovering } from './pauses.ts';
import { countStatement } from './recount.ts';
import { fromMs, statement, transact } from './statement.ts';

export const receiptChannel = 'intentd_receipts';
/** A notification holds 8000 bytes. */
const idsPerNotification = 200;
/** Changes are numbered, since one batch can hold two for the same intent. */
const serialsMax = 2 ** 31;

/** The API's statement leaves out the attempts, so that its database role needs no right to write them. */
const updateStates = (role: Role) => `
  with changed as (
    update intentd.states s set
      version = c.version + 1, status = c.status, due_at = ${fromMs('c."dueAt"')}, parked_by = c."parkedBy",
      decision = c.decision, progress = c.progress, result = c.result, error = c.error,
      updated_at = ${fromMs('c."updatedAt"')}, finished_at = ${fromMs('c."finishedAt"')}
      ${role === 'executor' ? ', attempts = c.attempts, request = coalesce(c.request, s.request)' : ''}
      ${role === 'executor' ? ', overturned = c.overturned, connector = coalesce(c.claims, s.connector)' : ''}
    from json_to_recordset($1::text::json) as c(
      n integer, id text, version integer, status text, "dueAt" float8, "parkedBy" text, decision json, progress json,
      result json, error json, "updatedAt" float8, "finishedAt" float8, attempts json, request json,
      overturned boolean, claims text, tenant text, agent text, action text, at float8, events json, notices json,
      releases boolean, announces boolean)
    where s.id = any(array[c.id]) and s.version = c.version
      and (c.claims is null or ${pauseCovering('c', 'c.claims')} is null)
    returning c.n, s.id, s.status, c.at, c.events, c.notices, c.releases, c.announces
  ), trail as (
    insert into intentd.events (intent_id, at, status, type, actor, data, content)
    select c.id, ${fromMs('c.at')}, c.status, e.*
    from changed c, json_to_recordset(c.events) as e(type text, actor text, data json, content json)
    where c.events is not null
  ), told as (
    insert into intentd.notices (intent_id, target, event)
    select c.id, t.* from changed c, json_to_recordset(c.notices) as t(target text, event text)
    where c.notices is not null
  ), released as (
    update intentd.shares h set check_at = '-infinity' from changed c
    where c.releases and h.intent_id = any(array[c.id])
  ), announced as (
    select pg_notify('${receiptChannel}', $2 || ' ' || string_agg(id, ' '))
    from changed where announces group by n / ${idsPerNotification}
  )
  select array(select n from changed) as written, (select count(*) from announced)::integer as announced`;

/**
 * An executor may have loaded a follower before its forerunner was overturned, and still be waiting to claim it. This
 * moves the follower's fence in the overturning commit, and makes it due unless it is running.
 */
const fenceFollowers = `
  update intentd.states s set version = s.version + 1,
    due_at = case when s.status = 'running' then s.due_at else now() end
  from intentd.intents i
  where i.key = $2 and i.place > $3::integer and coalesce(i.last_success, -1) < $3::integer
    and s.id = any(array[i.id]) and s.status in ('held', 'queued', 'running')
    and (select overturned from intentd.states where id = $1)`;

type Role = 'api' | 'executor';

/** False: the intent has changed since it was read, or a pause covers this claim. Nothing was written. */
export type WriteChange = (change: Change, catalog: Catalog) => Promise<boolean>;

/** Writes changes with their trail, their notices and what they give back to limits, many to a commit. */
export function changeWriter(ledger: Ledger, role: Role): WriteChange {
  const { sql } = ledger;
  const text = updateStates(role);
  let serial = 0;

  const write = gather<{ id: string; n: number; change: Change; catalog: Catalog; row: string }, boolean>(
    async (jobs) => {
      const order = sortBy(
        jobs.map(({ item }) => item),
        'id',
      );
      const overturns = jobs.flatMap(({ item: { change, catalog } }) => {
        const { before, after } = change;
        if (before.state.overturned || !after.state.overturned) return [];
        const { id, key, place, action } = after.intent;
        return [
          statement(sql, fenceFollowers, id, key, place),
          countStatement(ledger, catalog, catalog.actions.get(action)?.limits ?? [], [after]),
        ];
      });
      const rows = `[${order.map(({ row }) => row).join()}]`;
      const [[result]] = await transact(
        sql,
        statement<{ written: number[] }>(sql, text, rows, ledger.origin),
        ...overturns,
      );

      const written = new Set(result?.written);
      for (const job of jobs) {
        job.resolve(written.has(job.item.n));
        if (written.has(job.item.n)) ledger.news.emit('change', job.item.change);
      }
    },
  );

  return (change, catalog) => {
    const n = serial;
    serial = (serial + 1) % serialsMax;
    const row = JSON.stringify(toRow(n, change, catalog));
    return write({ id: change.before.intent.id, n, change, catalog, row }, row.length);
  };
}

/** What is undefined here is left out, and arrives as null. */
function toRow(n: number, { before, after, events, at }: Change, catalog: Catalog) {
  const { id, tenant, agent, action, connector } = after.intent;
  const { state } = after;
  const { open } = state.progress;
  const isClaim = open !== undefined && open.token !== before.state.progress.open?.token;
  const moved = state.status !== before.state.status;
  const notices = noticesFor(catalog, before.state, state);
  return {
    n,
    id,
    version: before.state.version,
    status: state.status,
    dueAt: state.dueAt ?? undefined,
    parkedBy: state.parkedBy ?? undefined,
    decision: state.decision ?? undefined,
    progress: state.progress,
    result: state.result ?? undefined,
    error: state.error ?? undefined,
    updatedAt: state.updatedAt,
    finishedAt: state.finishedAt ?? undefined,
    attempts: state.attempts,
    request: state.request === before.state.request ? undefined : state.request,
    overturned: state.overturned,
    ...(isClaim && {
      claims: catalog.actions.get(action)?.execution.connector.name ?? connector,
      tenant,
      agent,
      action,
    }),
    at,
    events: events.length > 0 ? events : undefined,
    notices: notices.length > 0 ? notices : undefined,
    releases: (moved && endedWithNoEffect(state.status)) || undefined,
    announces: (moved && !isUnderWay(state.status)) || undefined,
  };
}
