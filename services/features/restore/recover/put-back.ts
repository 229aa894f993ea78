import type { JsonObject } from '../../../contract/json.ts';
import type { Status } from '../../../contract/receipt.ts';
import type { Catalog } from '../../../kernel/catalog.ts';
import { commitStatements, type Decided, decideAndCommit, outdated } from '../../../ledger/commit.ts';
import { transact } from '../../../ledger/db/statement.ts';
import { type ChangeWrite, toWrite } from '../../../ledger/execution/change-write.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import { countStatement } from '../../../ledger/limits/recount.ts';
import { readInParts, readRecords } from '../../../ledger/records.ts';
import type { Row, StateRow } from '../../feed/kernel/row.ts';
import { merge, take } from '../kernel/merge.ts';
import {
  eraseStatement,
  newEventNumber,
  readRecorded,
  readStanding,
  rewindRetention,
  statementsFor,
  type Writes,
} from '../ledger/reinstate.ts';

/** A receipt of the gap that met something which the restored ledger did by itself. */
export interface Conflict {
  id: string;
  /** `key_taken`: it is not put back, since `held_by` has its key and sequence. `sent_again`: the ledger sent it too. */
  reason: 'key_taken' | 'sent_again';
  held_by: string | null;
  /** As the copy last saw it. */
  status: Status;
}

export interface Tally {
  /** Receipts that the ledger lacked. */
  receipts: number;
  /** Changes to receipts that it had by then. */
  updates: number;
  events: number;
  bindings: number;
  erasures: number;
  /** Receipts that a rekey moved in the gap. The rekey itself is not repeated. */
  rekeyed: number;
  conflicts: Map<string, Conflict>;
}

export interface Target {
  ledger: Ledger;
  catalog: Catalog;
  tally: Tally;
}

/** Makes the ledger hold these rows of a copy. It gives the `n` that each event has there, by its position. */
export async function putBack(target: Target, rows: readonly Row[]): Promise<Map<number, number>> {
  const { ledger } = target;
  // Executors go on recording replies and ending leases, which can outdate what was read.
  const { numbers, present, erased } = await decideAndCommit(ledger, () => decide(target, rows));
  if (erased.length > 0) await commitStatements(ledger, () => [eraseStatement(ledger, erased)]);
  target.tally.erasures += erased.length;
  await count(target, present);
  return numbers;
}

type PutBack = { numbers: Map<number, number>; present: string[]; erased: string[] };

async function decide({ ledger, catalog, tally }: Target, rows: readonly Row[]): Promise<Decided<PutBack>> {
  const admissions = new Map(rows.flatMap((row) => (row.intent ? [[row.receipt, row] as const] : [])));
  const ids = [...new Set(rows.flatMap(({ receipt }) => receipt ?? []))];
  const wanted = ids.map((id) => ({
    id,
    key: admissions.get(id)?.intent?.key,
    place: admissions.get(id)?.intent?.place,
  }));
  const standing = await readStanding(ledger, wanted);
  const present = new Set(
    standing.flatMap(({ id, state, rival }) => (state || (admissions.has(id) && !rival) ? id : [])),
  );

  const { numbers, lacking } = await numberEvents(
    ledger,
    rows.filter(({ n, receipt }) => n > 0 && present.has(receipt ?? '')),
  );
  const hasNews = new Set(lacking.map(({ receipt }) => receipt));
  const latest = new Map(rows.flatMap((row) => (row.state ? [[row.receipt, row] as const] : [])));
  const erased = new Set(
    rows.flatMap((row) => (row.type === 'erased' || row.state?.erased ? (row.receipt ?? []) : [])),
  );
  const writes: Writes = {
    intents: [],
    newStates: [],
    fenced: [],
    supersessions: [],
    changed: [],
    events: lacking.map(({ receipt, at, type, actor, status, data, content, position }) => {
      return { n: numbers.get(position), receipt, at, type, actor, status, data, content: content?.text };
    }),
    bindings: [],
    stoppedPlans: [],
  };

  const taken = new Map<string, StateRow>();
  for (const { id, state: held, rival } of standing) {
    const [admission, seen] = [admissions.get(id), latest.get(id)];
    if (!seen?.state) continue;
    const { status } = seen.state;
    const content = held?.erased ? undefined : seen.content?.state;
    const state: StateRow = { ...seen.state, ...content, id, awaited: false, erased: false };
    if (!present.has(id)) {
      tally.conflicts.set(id, {
        id,
        reason: 'key_taken',
        held_by: rival ?? tally.conflicts.get(id)?.held_by ?? null,
        status,
      });
      continue;
    }
    if (!held && admission) {
      const intent = { ...admission.intent, id, traceparent: admission.content?.traceparent ?? null };
      writes.intents.push({ id, intent, data: admission.data, content: admission.content?.text ?? null });
      writes.newStates.push(state);
    } else if (held) {
      const merged = merge(held, state, hasNews.has(id));
      if (merged.wasSentAgain) tally.conflicts.set(id, { id, reason: 'sent_again', held_by: null, status });
      if (merged.do === 'keep') continue;
      if (state.supersession || state.supersedes) writes.supersessions.push(state);
      if (merged.do === 'take') {
        taken.set(id, state);
        writes.fenced.push({ id, read_version: held.version as number });
        continue;
      }
    }
    writes.changed.push(id);
  }

  for (const { receipt, data } of rows.filter(({ type }) => type === 'bound')) {
    if (receipt !== null && !present.has(receipt)) continue;
    const binding: JsonObject = JSON.parse(data as string);
    writes.bindings.push({ ...binding, id: receipt });
    if (receipt === null) writes.stoppedPlans.push(String(binding.digest).split('/')[0] as string);
  }

  const oldest = writes.intents.map(({ id }) => id).sort()[0];
  if (oldest) await rewindRetention(ledger, oldest);
  // Whoever was to be told of these changes was told in the gap.
  const silent = { ...catalog, notify: [] };
  const changes: ChangeWrite[] = [];
  for (const [id, record] of await readRecords(ledger, [...taken.keys()])) {
    const isAsRead = writes.fenced.some((read) => read.id === id && read.read_version === record.state.version);
    if (!isAsRead) return { answer: () => outdated };
    changes.push(toWrite(take(record, taken.get(id) as StateRow), silent));
  }

  return {
    writes: { statements: statementsFor(ledger, writes), changes },
    answer() {
      tally.receipts += writes.intents.length;
      tally.updates += changes.length + writes.changed.length - writes.intents.length;
      tally.events += writes.events.length;
      tally.bindings += writes.bindings.length;
      tally.rekeyed += lacking.filter(({ type }) => type === 'rekeyed').length;
      const toErase = standing.filter(({ id, state }) => erased.has(id) && present.has(id) && !state?.erased);
      return { numbers, present: [...present], erased: toErase.map(({ id }) => id) };
    },
  };
}

async function numberEvents(ledger: Ledger, events: readonly Row[]) {
  const asked = events.map(({ position, receipt, n, type, at, data }) => ({ position, receipt, n, type, at, data }));
  const recorded = new Map((await readRecorded(ledger, asked)).map((row) => [row.position, row]));
  const numbers = new Map<number, number>();
  const lacking: Row[] = [];
  for (const event of events) {
    const { n = null, taken } = recorded.get(event.position) ?? {};
    if (n === null) lacking.push(event);
    numbers.set(event.position, n ?? (taken ? await newEventNumber(ledger) : event.n));
  }
  return { numbers, lacking };
}

/** Also for receipts that were there already: an earlier run may have been killed just before this. */
async function count({ ledger, catalog }: Target, ids: string[]): Promise<void> {
  if (catalog.limits.length === 0) return;
  for await (const records of readInParts(ledger, ids)) {
    const statements = catalog.limits.map((limit) => {
      const covered = records.filter(({ intent }) => catalog.actions.get(intent.action)?.limits.includes(limit));
      return countStatement(ledger, catalog, [limit], covered);
    });
    await transact(ledger.sql, ...statements);
  }
}
