import type { Next } from '../../contract/receipt.ts';
import type { Action } from '../catalog.ts';
import type { IntentRecord } from '../record.ts';
import { isFinal } from '../status.ts';
import { doubtfulGap, mayBeDone } from './doubt.ts';

/** Of an effect that nothing can undo or replace, it does not matter when it happened. */
export const hasNoKnownTime = ({ state }: IntentRecord, action: Action | undefined): boolean =>
  state.mayBeFromGap && Boolean(action?.linkSignature);

/** The `next` of an intent that a restore has left in doubt. Null: none has. */
export function afterRestore(record: IntentRecord, action: Action | undefined): Next | null {
  const { intent, state } = record;
  if (hasNoKnownTime(record, action)) {
    const facts = 'This was done, perhaps in the time that the ledger lost when it was restored from a backup.';
    if (!action?.overwrites) {
      const message = `${facts} It may have had other values, and been undone since. Its result, not its params, tells what happened. Do not send it again.`;
      return { do: 'continue', message };
    }
    const message = `${facts} So this request may have changed nothing, and it is not known what stands. Tell a person, who can check. Only if they find that it is needed, send it again with repeat_of "${intent.id}".`;
    return { do: 'escalate', message, with: { repeat_of: intent.id } };
  }
  if (!doubtfulGap(record)) return null;
  if (state.status === 'succeeded') {
    const message =
      'This was done, perhaps before the ledger was restored from a backup and with other values. Its result, not its params, tells what happened. Do not send it again.';
    return { do: 'continue', message };
  }
  if (state.status === 'unknown' || isFinal(state.status)) {
    return { do: 'escalate', message: `${mayBeDone} Do not do it again in any way; tell a person, who can check.` };
  }
  const waits = state.status === 'held' ? ' It waits for a person.' : '';
  return { do: 'wait', message: `${mayBeDone}${waits} Ask again later; do not do it another way.` };
}
