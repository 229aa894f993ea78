import type { Receipt } from '../../contract/receipt.ts';
import { ended, noSends } from '../../kernel/phase.ts';
import type { Intent, IntentRecord, State } from '../../kernel/record.ts';

/** All that a backtest keeps of an intent that holds a key, or once did. */
export interface Holder
  extends Pick<Intent, 'id' | 'key' | 'action' | 'agent' | 'userDigest'>,
    Pick<State, 'status' | 'finishedAt' | 'supersession'> {
  /** Null when it was denied in fact, and holds the key only in this replay. */
  recordedKey: string | null;
  /** Null when it is erased. */
  fingerprint: string | null;
  /** It is `unknown`, and its submitter was free to try anew. */
  answeredWithError: boolean;
}

const decision: Intent['decision'] = { effect: 'allow', rules: [], decided_by: [], policy: '' };

/** As the kernel takes it. A receipt does not say when it was first sent, so intents are ordered by when they ended. */
export function recordOf(holder: Holder, rememberMs: number | null = null): IntentRecord {
  const { id, key, action, agent, status, finishedAt, supersession } = holder;
  const at = finishedAt ?? 0;
  return {
    intent: {
      ...{ id, key, action, agent, rememberMs, decision, fingerprint: holder.fingerprint ?? '' },
      ...{ sequence: null, lastSuccess: -1, follows: null, ref: null, keySpace: '', tenant: '', connector: '' },
      ...{ guarantee: 'at_most_once', flow: null, reason: null, params: null, needs: null, traceparent: null },
      ...{ user: null, userDigest: holder.userDigest, plan: null, createdAt: at, expiresAt: at },
    },
    state: {
      ...{ status, finishedAt, supersession, sentAt: finishedAt, succeededAt: finishedAt, updatedAt: at },
      ...{ version: 0, dueAt: null, parkedBy: null, decision: null, attempts: [], phase: ended, request: null },
      ...{ result: null, error: null, erased: false, overturned: false, supersedes: null },
      ...noSends,
    },
    ...{ needs: {}, followedBy: null, overtakenBy: null, lostNeed: null, gap: null, restoredAt: null },
  };
}

/** With all that an `undo` can read. */
export function withContent({ intent, state, ...rest }: IntentRecord, receipt: Receipt): IntentRecord {
  const { params, result, ref, user, flow, tenant, created_at } = receipt;
  return {
    ...rest,
    intent: { ...intent, params, ref, user, flow, tenant, createdAt: Date.parse(created_at) },
    state: { ...state, result },
  };
}
