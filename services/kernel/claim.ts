import type { RenderedRequest } from '../contract/provider.ts';
import { attemptEvent, withAttempts } from './attempts.ts';
import type { Action } from './catalog.ts';
import { advance } from './lifecycle.ts';
import type { AttemptRecord, Change, IntentRecord } from './record.ts';
import { keyHoldsUntil } from './recovery.ts';

/** How long the claim's commit may take. If it takes longer, the send is given up before it starts. */
const commitAllowanceMs = 2000;
/** How long after its deadline a send is left to its executor, which must still record the reply. */
const leaseMarginMs = 3000;

interface Claim {
  action: Action;
  request: RenderedRequest;
  /** Random. It tells an executor its own claim from another's. */
  token: string;
  /** The `lookup.first` and `require` attempts that let it through. */
  vetting: AttemptRecord[];
}

/** The attempt, to be committed before a byte leaves. */
export function claim(record: IntentRecord, { action, request, token, vetting }: Claim, now: number): Change {
  const { attempts, progress } = record.state;
  if (progress.open) throw new Error('A send is under way already.');
  const { connector, idempotent } = action.execution;

  let deadline = now + connector.timeoutMs + commitAllowanceMs;
  if (progress.doubt && !idempotent) deadline = Math.min(deadline, Math.floor(keyHoldsUntil(progress, connector)));
  const keyWindowMs = Math.min(connector.keyWindowMs ?? 0, Number.MAX_SAFE_INTEGER);

  const send: AttemptRecord = { kind: 'send', outcome: null, detail: 'under way', startedAt: now, finishedAt: null };
  const patch = {
    status: 'running' as const,
    dueAt: deadline + leaseMarginMs,
    request,
    attempts: withAttempts(attempts, ...vetting, send),
    progress: { firstSentAt: now, open: { token, deadline, target: connector.target, keyWindowMs }, ...progress },
  };
  const events = vetting.map((attempt) => attemptEvent(attempt));
  return advance(record, now, patch, events);
}
