import type { AttemptRecord } from '../../../kernel/record.ts';
import { endedWithNoEffect, isFinal, isUnsent } from '../../../kernel/status.ts';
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
