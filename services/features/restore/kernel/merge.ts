import { catchUp } from '../../../kernel/lifecycle.ts';
import type { AttemptRecord, Change, IntentRecord, State } from '../../../kernel/record.ts';
import { endedWithNoEffect, isFinal, isUnsent } from '../../../kernel/status.ts';
import { fromStored, type StoredProgress } from '../../../kernel/stored-progress.ts';
import type { StateRow } from '../../feed/kernel/row.ts';

/** `take`: the copy's state replaces the ledger's. `link`: only what supersedes it, or what it supersedes, is taken. */
export type Merge = { do: 'take' | 'link' | 'keep'; wasSentAgain: boolean };

const lastSendAt = ({ attempts }: StateRow): number =>
  (attempts as unknown as AttemptRecord[]).findLast(({ kind }) => kind === 'send')?.startedAt ?? 0;

/**
 * What becomes of an intent that both the ledger and a copy hold. `isNews`: the copy's state came with an event that the
 * ledger lacks. A success is never given up, and neither is what the ledger has sent by itself since the restore.
 */
export function merge(ledger: StateRow, copy: StateRow, isNews: boolean): Merge {
  const hasOwnSend = lastSendAt(ledger) > lastSendAt(copy);
  const wasSentAgain = isNews && hasOwnSend && !isUnsent(copy.status);
  const verdict = (what: Merge['do']): Merge => ({ do: what, wasSentAgain });

  if (ledger.status === 'succeeded') {
    const adds = (copy.supersession && !ledger.supersession) || (copy.supersedes ?? '') > (ledger.supersedes ?? '');
    return verdict(adds ? 'link' : 'keep');
  }
  if (copy.status === 'succeeded') return verdict('take');
  if (!isNews || hasOwnSend) return verdict('keep');
  if (endedWithNoEffect(ledger.status)) {
    return verdict(isUnsent(copy.status) || (isFinal(copy.status) && isLater(ledger, copy)) ? 'keep' : 'take');
  }
  return verdict(isUnsent(copy.status) && !isUnsent(ledger.status) && isLater(ledger, copy) ? 'keep' : 'take');
}

const isLater = (a: StateRow, b: StateRow): boolean => Date.parse(`${a.updated_at}`) >= Date.parse(`${b.updated_at}`);

type Plain = 'version' | 'decision' | 'attempts' | 'request' | 'result' | 'error' | 'supersession' | 'supersedes';
type Columns = Partial<Pick<State, Plain | 'overturned'>> & { progress: StoredProgress };

const timeOf = (text: unknown): number | null => (typeof text === 'string' ? Date.parse(text) : null);

/** The change that brings a record to the copy's state. The gap's pauses are lost, so nothing waits for one. */
export function take(record: IntentRecord, copy: StateRow): Change {
  const { version = 0, attempts = [], overturned = false, progress, ...row } = copy as unknown as Columns;
  const updatedAt = timeOf(copy.updated_at) as number;
  return catchUp(record, {
    ...{ status: copy.status, version, attempts, overturned, updatedAt, ...fromStored(copy.status, progress) },
    ...{ decision: row.decision ?? null, result: row.result ?? null, error: row.error ?? null },
    ...{ supersession: row.supersession ?? null, supersedes: row.supersedes ?? null },
    request: row.request ?? record.state.request,
    dueAt: copy.parked_by ? updatedAt : timeOf(copy.due_at),
    parkedBy: null,
    sentAt: timeOf(copy.sent_at),
    succeededAt: copy.status === 'succeeded' ? timeOf(copy.succeeded_at ?? copy.finished_at) : null,
  });
}
