import { type Problem, problem } from '../../contract/problem.ts';
import { type Catalog, type Principal, runsInCaller } from '../catalog.ts';
import { doubtfulGap } from '../gap/doubt.ts';
import { toReceipt } from '../receipt.ts';
import type { IntentRecord } from '../record.ts';
import { isFinal, isUnsent } from '../status.ts';
import { canLookUp, remedyFor } from './recovery.ts';

/** However often it is asked for, a lookup starts no sooner than this after the intent's last attempt ended. */
export const askedLookupGapMs = 5000;

/** Why the provider cannot be asked about an unfinished intent now. Null: it can. */
export function barToLookup(record: IntentRecord, catalog: Catalog, { role }: Principal, now: number): Problem | null {
  const { intent, state } = record;
  const action = catalog.actions.get(intent.action);
  const refuse = (code: 'cannot_look_up' | 'intent_in_progress', detail: string) => {
    const receipt = toReceipt(record, catalog, role);
    return problem(code, detail, { receipt, next: receipt.next });
  };

  if (!action || runsInCaller(action) || !canLookUp(action)) {
    return refuse('cannot_look_up', `${intent.action} has no lookup, so there is no way to ask its provider.`);
  }
  if (doubtfulGap(record)?.pause)
    return refuse('intent_in_progress', 'Nothing is asked until "intentd recover" has run.');
  if (isUnsent(state.status)) return refuse('cannot_look_up', `It is ${state.status}: there is no send to ask about.`);
  if (state.phase.is === 'sending')
    return refuse('intent_in_progress', 'It is being sent, and the reply may settle it.');
  if (state.erased) return refuse('cannot_look_up', 'It has been erased, so a lookup could find another effect.');
  if (state.dueAt === null) return refuse('cannot_look_up', 'Its connector no longer points to where it was sent.');

  // Only an executor knows where a connector points, since that may be a secret.
  const { target } = action.execution.connector;
  const isResent =
    state.phase.is === 'in_doubt' &&
    remedyFor({ ...state, phase: { ...state.phase, target } }, action, now) === 'resend';
  return isResent ? refuse('intent_in_progress', 'It is about to be sent again safely, which should settle it.') : null;
}

/** Whether the provider has been asked since then, or there is nothing left to ask. */
export const isAnswered = ({ state }: IntentRecord, askedAt: number): boolean =>
  isFinal(state.status) ||
  isUnsent(state.status) ||
  state.dueAt === null ||
  state.attempts.some(({ startedAt, finishedAt }) => startedAt >= askedAt && finishedAt !== null);
