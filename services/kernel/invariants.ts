import type { Status } from '../contract/receipt.ts';
import type { Phase } from './phase.ts';
import type { IntentRecord } from './record.ts';
import { isFinal, isUnsent } from './status.ts';

type Invariant = (record: IntentRecord) => boolean;

const mayHaveEffect = (status: Status): boolean => status === 'running' || status === 'unknown';

const statusFits: Record<Phase['is'], (status: Status) => boolean> = {
  unsent: isUnsent,
  sending: (status) => status === 'running',
  in_doubt: mayHaveEffect,
  pending: mayHaveEffect,
  ended: isFinal,
};

/** What holds of every record, as sentences for the error. */
const invariants = Object.entries<Invariant>({
  'it has a finishing time exactly when it is final': ({ state }) =>
    isFinal(state.status) === (state.finishedAt !== null),
  'a final intent is never due': ({ state }) => !isFinal(state.status) || state.dueAt === null,
  'an unfinished intent is due some time, unless it is unknown': ({ state }) =>
    state.dueAt !== null || isFinal(state.status) || state.status === 'unknown',
  'an intent that may have an effect is running or unknown, and running while a send is under way': ({ state }) =>
    statusFits[state.phase.is](state.status),
  'only a success has a result': ({ state }) => state.result === null || state.status === 'succeeded',
  'an overturned intent has succeeded or is unknown': ({ state }) =>
    !state.overturned || state.status === 'succeeded' || state.status === 'unknown',
  'only a success is superseded': ({ state }) => !state.supersession || state.status === 'succeeded',
  'only a denial lacks a ref': ({ intent, state }) => intent.ref !== null || state.status === 'denied',
});

/** Called where a record enters a decision and where one leaves it. It throws, so nothing is written or sent. */
export function assertSound(record: IntentRecord): IntentRecord {
  for (const [rule, holds] of invariants) {
    if (!holds(record))
      throw new Error(`${record.intent.id} is ${record.state.status}, and breaks an invariant: ${rule}.`);
  }
  return record;
}
