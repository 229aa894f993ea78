import type { Json } from '../../../contract/json.ts';
import type { Problem } from '../../../contract/problem.ts';
import { isSame } from '../../../kernel/admission/sameness.ts';
import { type Circumstances, prepareSubmission, type Submission } from '../../../kernel/admission/submission.ts';
import type { IntentRecord } from '../../../kernel/record.ts';
import { endedWithNoEffect, stands } from '../../../kernel/status.ts';
import { type PlanRecord, type Records, requestKeyOf, type StepRecord, stepReceiptsOf } from './plan.ts';

type PreparedStep =
  { is: 'refused'; problem: Problem } | { is: 'done'; record: IntentRecord } | { is: 'ready'; submission: Submission };

/** A step as an ordinary submission, once its references are filled in. */
export function prepareStep(
  plan: PlanRecord,
  position: number,
  params: Json,
  { records, ...circumstances }: Omit<Circumstances, 'idempotencyKey' | 'nonce'> & { records: Records },
): PreparedStep {
  const { action, draft } = plan.steps[position] as StepRecord;
  const requestKey = requestKeyOf(plan, position);
  const request = { action, params, flow: plan.flow, reason: draft?.reason ?? plan.reason };
  const prepared = prepareSubmission(request, { ...circumstances, nonce: requestKey, traceparent: plan.traceparent });
  if (!prepared.ok) return { is: 'refused', problem: prepared.problem };

  const { submission } = prepared;
  const before = plan.inherited
    .flatMap((id) => records.get(id) ?? [])
    .filter(({ intent }) => intent.key === submission.key);
  // Admission would do it again if the action's `remember` has run out since the replaced plan did it.
  const done = before.findLast((record) => stands(record) && isSame(record.intent, submission));
  if (done) return { is: 'done', record: done };

  const anew = before.some(({ state }) => endedWithNoEffect(state.status));
  // A step is admitted once, so it is no late retry. `retry_of` has asked for its steps by name.
  const redoes = plan.follows ? 'any' : stepReceiptsOf(plan);
  return { is: 'ready', submission: { ...submission, anew, redoes, requestKey, plan: plan.id } };
}
