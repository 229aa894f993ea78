import type { Action } from '../catalog.ts';
import type { IntentRecord } from '../record.ts';
import { lastDeadlineOfGap } from './clearance.ts';
import { doubtfulGap } from './doubt.ts';

/** How a success became known. `found` is by a lookup or an operator. `isReplay` is the provider's own word, if it gives one. */
export type Proof =
  { by: 'found' } | { by: 'reply'; isReplay: boolean | undefined; action: Action | undefined; lateToken?: string };

/**
 * Whether the effect of this success may date from a gap. A lost intent's retry gets the lost `ref`, and so does a new
 * intent in the same place under that key, however long after.
 */
export function mayBeFromGap(record: IntentRecord, proof: Proof): boolean {
  const { gap, restoredAt, state } = record;
  if (restoredAt === null) return false;
  const sendTimes = state.attempts.flatMap(({ kind, startedAt }) => (kind === 'send' ? startedAt : []));
  // The reply to a send that the restore took, or that is older: the gap may have seen it, and whatever followed.
  const lateToken = proof.by === 'reply' ? proof.lateToken : undefined;
  if (lateToken && (!state.lost.includes(lateToken) || sendTimes.some((at) => at < restoredAt))) return true;
  if (proof.by === 'reply' && (sendTimes.at(-1) ?? restoredAt) < restoredAt) return true;
  // It was sent after proof, or an operator's word, that the gap had done nothing under its ref.
  if (gap && !doubtfulGap(record) && sendTimes.some((at) => at >= gap.noticedAt)) return false;

  if (proof.by === 'found' || !proof.action) return true;
  const { keyWindowMs } = proof.action.execution.connector;
  const keyIsKeptUntil = keyWindowMs === null ? 0 : lastDeadlineOfGap(restoredAt, proof.action) + keyWindowMs;
  return proof.isReplay ?? (state.firstSentAt ?? 0) < keyIsKeptUntil;
}
