import type { LimitReport, ProblemCode } from '../../contract/problem.ts';
import type { Decision, Review } from '../../contract/receipt.ts';
import type { Opening } from '../admission/history.ts';
import type { Action, Scope } from '../catalog.ts';
import { type Ask, asksOf, describeExcess, exceeds, reportOn, type Usage } from './limits.ts';
import { applyRules, reviewBy } from './rules.ts';

interface PolicyFacts {
  /** The workspace's hash. */
  policy: string;
  salt: string;
  usage(bucket: string): Usage;
}

interface Past extends Pick<Opening, 'afterRejection'> {
  repeats: { intent: { id: string } } | null;
  /** It may be the retry of a lost intent that had another ref, so no provider key or lookup makes it safe. */
  refInDoubt?: boolean;
}

const underAnotherRef =
  'The ledger was restored to before its keys changed. If this was first sent after that change, it had another ref, and would take effect again.';

export interface Judgement {
  decision: Decision;
  /** What it asks of the limits. Nothing is taken if it is denied. */
  asks: Ask[];
  denial?: { code: ProblemCode; message: string; limit?: LimitReport };
}

/** All of policy for one new intent: rules, then the action's `repeat`, then limits. */
export function judge(
  action: Action,
  scope: Scope,
  { repeats, afterRejection, refInDoubt }: Past,
  { policy, salt, usage }: PolicyFacts,
): Judgement {
  const deny = (rules: string[], denial: Judgement['denial'], asks: Ask[] = []): Judgement => ({
    decision: { effect: 'deny', rules, policy, decided_by: [] },
    asks,
    denial,
  });

  const ruled = applyRules(action, scope);
  if (!ruled.allowed) return deny(ruled.rules, { code: 'policy_denied', message: ruled.reason });
  if (repeats && action.repeat === 'deny') {
    const message = `This was already done (${repeats.intent.id}), and ${action.name} may not be repeated.`;
    return deny([], { code: 'repeat_denied', message });
  }

  const asked = asksOf(action.limits, scope, salt);
  if (!asked.ok) {
    const message = `Limit ${asked.limit.id} could not be evaluated: ${asked.error}`;
    return deny([asked.limit.id], { code: 'policy_denied', message });
  }

  const rules = [...ruled.rules];
  const reviews: Review[] = [...ruled.reviews];
  for (const ask of asked.asks) {
    const current = usage(ask.bucket);
    if (!exceeds(ask, current)) continue;
    const limit = reportOn(ask, current, scope.now);
    const message = describeExcess(ask.limit, limit);
    if (ask.limit.effect === 'deny') return deny([limit.id], { code: 'limit_exceeded', message, limit }, asked.asks);
    // While an edited limit is being counted, its earlier form is in force beside it.
    if (rules.includes(limit.id)) continue;
    rules.push(limit.id);
    // The decision outlasts erasure, so it quotes no amounts.
    reviews.push(reviewBy({ ...ask.limit, reason: ask.limit.reason ?? `It goes over the limit ${limit.id}.` }));
  }
  if (repeats && action.repeat === 'review') {
    reviews.push(reviewBy({ id: 'repeat', reason: `It would repeat ${repeats.intent.id}.`, reviewers: [] }));
  } else if (refInDoubt) {
    reviews.push(reviewBy({ id: 'repeat', reason: underAnotherRef, reviewers: [] }));
  }
  if (afterRejection) {
    reviews.push(reviewBy({ id: 'rejected-before', reason: 'A reviewer rejected an earlier try.', reviewers: [] }));
  }

  const decision: Decision = { effect: 'allow', rules, policy, decided_by: [] };
  return { decision: reviews.length > 0 ? { ...decision, effect: 'review', reviews } : decision, asks: asked.asks };
}
