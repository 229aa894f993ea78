import type { PlanStatus } from '../../../contract/plan.ts';
import { type Problem, problem } from '../../../contract/problem.ts';
import type { Admission } from '../../../kernel/admission/admit.ts';
import type { Catalog, Principal } from '../../../kernel/catalog.ts';
import { maySee } from '../../../kernel/policy/visibility.ts';
import type { IntentRecord } from '../../../kernel/record.ts';
import { endedWithNoEffect, hasSucceeded, isFinal, isUnderWay } from '../../../kernel/status.ts';
import { whatCameAfter } from '../../../kernel/supersession/advice.ts';
import { actingFor } from '../../../kernel/user.ts';
import {
  type Decided,
  mayPass,
  type PlanMoment,
  quotingNothing,
  recordOf,
  type Turn,
  withoutContent,
} from './change.ts';
import { isFinalPlan, type PlanRecord, reachedOf, type StepRecord, supersededSteps } from './plan.ts';
import { type Found, fill, follow, type Reference } from './references.ts';
import { prepareStep } from './step.ts';
import { afterUndoAdmission, nextUndo, receiptsWantedToUndo } from './unwind.ts';

export interface PlanWork {
  plan: PlanRecord;
  /** The intent bound to the next step's request key: it was admitted, and the plan has yet to hear of it. */
  admitted: string | null;
}

const idsBefore = ({ steps }: PlanRecord, position: number) => steps.slice(0, position).map(({ id }) => id);

export function receiptsWanted({ plan, admitted }: PlanWork, catalog: Catalog): string[] {
  if (plan.undo.steps) return receiptsWantedToUndo(plan);
  const reached = reachedOf(plan);
  const wanted = new Set([plan.steps[reached - 1]?.intentId, admitted, ...plan.inherited]);
  for (const { action, intentId } of plan.steps) if (catalog.actions.get(action)?.linkSignature) wanted.add(intentId);
  fill(plan.steps[reached]?.draft?.params ?? null, idsBefore(plan, reached), ({ step }) => {
    wanted.add(plan.steps[step]?.intentId);
    return null;
  });
  return [...wanted].filter((id) => typeof id === 'string');
}

/** What comes next for a plan. It is safe to ask at any time, and any number of times. */
export function nextTurn({ plan, admitted }: PlanWork, moment: PlanMoment): Turn {
  if (plan.undo.steps) return nextUndo(plan, moment);
  const reached = reachedOf(plan);
  const latest = reached > 0 ? recordOf(plan.steps[reached - 1]?.intentId, moment) : null;
  const step = plan.steps[reached];
  if (!step || isFinalPlan(plan) || (latest && !hasSucceeded(latest))) return keepUp(plan, plan, latest, moment.now);
  if (latest?.state.overturned && plan.updatedAt !== latest.state.updatedAt) return noteOverturn(plan, latest);
  // The workspace is not asked again: whatever it says now, this intent is on its way.
  if (admitted) return link(plan, recordOf(admitted, moment), moment.now);

  const agent = moment.catalog.principals.get(plan.agent);
  if (agent?.role !== 'agent' || agent.tenant !== plan.tenant) {
    return stop(plan, problem('policy_denied', `${plan.agent} is no longer an agent of this tenant.`), moment);
  }
  // The later steps count on the earlier ones, as a charge does on its booking.
  const lost = supersededSteps(plan, moment.records).find(({ by }) => by.kind !== 'replaced');
  if (lost) {
    return stop(
      plan,
      problem('intent_superseded', `Step "${lost.step}" was done, and ${whatCameAfter(lost.by)}.`),
      moment,
    );
  }
  const principal = actingFor(agent, plan.user);
  const find = (reference: Reference) => valueFor(principal, plan, reference, moment);
  const { params, errors } = fill(step.draft?.params ?? null, idsBefore(plan, reached), find);
  if (errors.length > 0) {
    return stop(plan, problem('invalid_params', `A $from has no value. ${errors[0]?.detail}`, { errors }), moment);
  }

  const prepared = prepareStep(plan, reached, params, { ...moment, principal });
  if (prepared.is === 'refused') return stop(plan, prepared.problem, moment);
  if (prepared.is !== 'done') return { do: 'submit', submission: prepared.submission };
  const linked = link(plan, prepared.record, moment.now);
  return linked.do === 'write' ? { do: 'write', change: { ...linked.change, inherits: true } } : linked;
}

/**
 * Another turn may have seen this step fail, and be stopping the plan. So the next step is admitted only after a write
 * which that turn's fence refuses. The plan takes the time of the overturn, to show that it has been made.
 */
function noteOverturn(before: PlanRecord, { state }: IntentRecord): Decided {
  const after = { ...before, status: 'running' as const, version: before.version + 1, updatedAt: state.updatedAt };
  return { do: 'write', change: { before, after, awaits: null, isDue: true } };
}

/** What admission's answer to a turn's submission means for the plan. */
export function afterAdmission(plan: PlanRecord, admission: Admission, moment: PlanMoment): Decided {
  if (plan.undo.steps) return afterUndoAdmission(plan, admission, moment);
  const refused = admission.is === 'replayed' ? undefined : admission.problem;
  if (refused) return stop(plan, quotingNothing(refused), moment);
  return link(plan, (admission as Extract<Admission, { record: unknown }>).record, moment.now);
}

function valueFor(principal: Principal, plan: PlanRecord, { step, path }: Reference, moment: PlanMoment): Found {
  const record = recordOf(plan.steps[step]?.intentId, moment);
  if (record.state.erased) return { error: "That step's content has been erased." };
  if (!maySee(principal, record, moment.catalog, moment))
    return { error: "You may no longer see that step's receipt." };
  return follow({ params: record.intent.params, result: record.state.result }, path);
}

function link(plan: PlanRecord, record: IntentRecord, now: number): Decided {
  const reached = reachedOf(plan);
  const step = { ...(plan.steps[reached] as StepRecord), intentId: record.intent.id, draft: null };
  return keepUp(plan, { ...plan, steps: plan.steps.with(reached, step), updatedAt: now }, record, now);
}

/** A stopped plan starts no step again, since its agent may have gone another way. Late proof can only complete it. */
export function statusOf(plan: PlanRecord, latest: IntentRecord | null): PlanStatus {
  if (plan.undo.steps) return plan.status;
  if (latest && hasSucceeded(latest) && reachedOf(plan) === plan.steps.length) return 'succeeded';
  if (isFinalPlan(plan)) return plan.status;
  const status = latest?.state.status ?? 'succeeded';
  if (endedWithNoEffect(status)) return 'stopped';
  return isFinal(status) || isUnderWay(status) ? 'running' : 'waiting';
}

function keepUp(before: PlanRecord, plan: PlanRecord, latest: IntentRecord | null, now: number): Decided {
  const status = statusOf(plan, latest);
  const after = {
    ...plan,
    status,
    version: plan.version + 1,
    updatedAt: status === before.status ? plan.updatedAt : now,
  };
  const awaits = latest && !hasSucceeded(latest) ? latest : null;
  if (!isFinalPlan(after)) return { do: 'write', change: { before, after, awaits, isDue: awaits === null } };
  const steps = after.steps.map((step) => ({ ...step, draft: null }));
  const ended = { ...after, steps, reason: null };
  if (status === 'succeeded' || !plan.undo.onStop)
    return { do: 'write', change: { before, after: ended, awaits, isDue: false } };
  const undoing = { ...ended, status: 'undoing' as const, undo: { ...plan.undo, steps: [] } };
  return { do: 'write', change: { before, after: undoing, awaits: null, isDue: true } };
}

function stop(plan: PlanRecord, refused: Problem, moment: PlanMoment): Decided {
  if (mayPass(refused, plan, moment)) return { do: 'later' };
  return keepUp(plan, { ...plan, status: 'stopped', refusal: withoutContent(refused) }, null, moment.now);
}
