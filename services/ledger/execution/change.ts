import type { Catalog } from '../../kernel/catalog.ts';
import { noticesFor } from '../../kernel/notices/targets.ts';
import type { Change, IntentRecord } from '../../kernel/record.ts';
import { endedWithNoEffect, isUnderWay } from '../../kernel/status.ts';
import { sortBy } from '../admission/insert.ts';
import { batcher } from '../db/batcher.ts';
import { isContention, statement, transact } from '../db/statement.ts';
import type { Ledger } from '../ledger.ts';
import { countStatement } from '../limits/recount.ts';
import type { Commit } from '../marks.ts';
import { precedesUnseen } from '../records.ts';
import { type Linking, linkDecider, linkStatement } from '../supersession/link.ts';
import { laterAnnouncer } from './announcements.ts';
import { changeStatement, extras, type Role } from './change-statement.ts';

/** Changes are numbered, since one batch can hold two for the same intent. */
const serialsMax = 2 ** 31;
/** Each lost race is another success under the same key. */
const racesLostMax = 5;

/**
 * An executor may have loaded a follower before its forerunner was overturned, and still be waiting to claim it. This
 * moves the follower's fence in the overturning commit, and makes it due unless it is running.
 */
const fenceFollowers = `
  update intentd.states s set version = s.version + 1,
    due_at = case when s.status = 'running' then s.due_at else now() end
  from intentd.intents earlier, intentd.intents i
  where earlier.id = $1 and ${precedesUnseen('earlier', 'i')}
    and s.id = any(array[i.id]) and s.status in ('held', 'queued', 'running')
    and (select overturned from intentd.states where id = $1)`;

interface Pending {
  id: string;
  change: Change;
  catalog: Catalog;
  row: ReturnType<typeof toRow>;
  text: string;
  linking: Linking | undefined;
}

/** The record as it now is. Null: the intent has changed since it was read, or a pause covers this claim. Nothing was written. */
export type WriteChange = (change: Change, catalog: Catalog) => Promise<IntentRecord | null>;

/** Writes changes with their trail, their notices and what they give back to limits, many to a commit. */
export function changeWriter(ledger: Ledger, role: Role): WriteChange {
  const { sql } = ledger;
  const announceLater = laterAnnouncer(ledger);
  const decideLinks = linkDecider(ledger);
  const commitUnmarked: Commit = (...statements) => transact(sql, ...statements);
  let serial = 0;

  const write = batcher<Pending, boolean>(async (jobs) => {
    const order = sortBy(
      jobs.map(({ item }) => item),
      'id',
    );
    const overturns = jobs.flatMap(({ item: { change, catalog } }) => {
      const { before, after } = change;
      if (before.state.overturned || !after.state.overturned) return [];
      const { id, action } = after.intent;
      return [
        statement(sql, fenceFollowers, id),
        countStatement(ledger, catalog, catalog.actions.get(action)?.limits ?? [], [after]),
      ];
    });
    const links = order.flatMap(({ linking }) => linking ?? []);
    const rows = `[${order.map(({ text }) => text).join()}]`;
    const wanted = extras.filter((extra) => order.some(({ row }) => row[extra] !== undefined));
    // The loss of any other change leaves an intent in doubt or due, as a crash before its commit would.
    const isActedOn = order.some(({ row }) => row.claims || row.events?.some(({ actor }) => actor));
    const [[result]] = await (isActedOn ? ledger.marks.commit : commitUnmarked)(
      statement<{ written: number[] }>(sql, changeStatement(role, wanted), rows, ledger.origin),
      ...overturns,
      ...(links.length > 0 ? [linkStatement(ledger, links)] : []),
    );

    const written = new Set(result?.written);
    for (const job of jobs) job.resolve(written.has(job.item.row.n));
  });

  async function writeLinked(pending: Pending): Promise<IntentRecord | null> {
    for (let lost = 1; ; lost++) {
      const linking = await decideLinks({ success: pending.change.after, catalog: pending.catalog, isNew: true });
      try {
        return (await write({ ...pending, linking }, pending.text.length)) ? linking.record : null;
      } catch (error) {
        if (!isContention(error) || lost === racesLostMax) throw error;
      }
    }
  }

  return async (change, catalog) => {
    serial = (serial + 1) % serialsMax;
    const row = toRow(serial, change, catalog);
    const isAwaitedHere = row.announces && ledger.waiting.has(row.id);
    if (isAwaitedHere) row.announces = undefined;
    const pending = { id: row.id, change, catalog, row, text: JSON.stringify(row), linking: undefined };
    const after = row.signature
      ? await writeLinked(pending)
      : (await write(pending, pending.text.length)) && change.after;
    if (!after) return null;
    ledger.news.emit('change', after === change.after ? change : { ...change, after });
    if (isAwaitedHere) announceLater(row.id);
    return after;
  };
}

/** What is undefined here is left out, and arrives as null. */
function toRow(n: number, { before, after, events, at }: Change, catalog: Catalog) {
  const { id, tenant, agent, action, connector } = after.intent;
  const { state } = after;
  const { open } = state.progress;
  const isClaim = open !== undefined && open.token !== before.state.progress.open?.token;
  const moved = state.status !== before.state.status;
  const succeeds = moved && state.status === 'succeeded';
  const notices = noticesFor(catalog, before.state, state);
  return {
    n,
    id,
    version: before.state.version,
    restore: before.gap?.restore,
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
    claims: isClaim ? (catalog.actions.get(action)?.execution.connector.name ?? connector) : undefined,
    tenant: isClaim ? tenant : undefined,
    agent: isClaim ? agent : undefined,
    action: isClaim ? action : undefined,
    observes: (isClaim && catalog.actions.get(action)?.observes) || undefined,
    at,
    events: events.length > 0 ? events : undefined,
    notices: notices.length > 0 ? notices : undefined,
    releases: (moved && endedWithNoEffect(state.status)) || undefined,
    succeeds: succeeds ? action : undefined,
    signature: (succeeds && catalog.actions.get(action)?.linkSignature) || undefined,
    announces: (moved && !isUnderWay(state.status)) || undefined,
  };
}
