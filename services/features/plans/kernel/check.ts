import { bodyBytesMax } from '../../../contract/intent.ts';
import { type FieldError, type Problem, problem } from '../../../contract/problem.ts';
import type { Submission } from '../../../kernel/admission/submission.ts';
import { asAgent, mayUse } from '../../../kernel/policy/rules.ts';
import { unsettled } from './hedge.ts';
import { PathSet } from './path-set.ts';
import type { PlanRecord, StepRecord } from './plan.ts';
import { type Found, fill, follow, type Reference } from './references.ts';
import { type CheckFacts, type Foreseen, Rehearsal } from './rehearsal.ts';
import { prepareStep } from './step.ts';
import { atStep } from './view.ts';

const errorsMax = 20;
/** References can multiply a value. Past this much, the rest count as unknown until their steps' turns. */
const copiedBytesMax = 2 * bodyBytesMax;

interface Checked {
  /** Certain, whatever was not loaded. */
  problem: Problem | null;
  /** With these submissions' histories and these buckets' totals, another check can say more. */
  unloaded: Submission[];
  buckets: string[];
}

/** Checks a whole plan before its first step runs, as far as its values are known. */
export function checkPlan(plan: PlanRecord, facts: CheckFacts): Checked {
  const ids = plan.steps.map(({ id }) => id);
  const repeated = ids.flatMap((id, at): FieldError[] =>
    ids.indexOf(id) < at ? [{ pointer: `/steps/${at}/id`, detail: `An earlier step has the id "${id}" too.` }] : [],
  );
  if (repeated.length > 0) {
    const errors = repeated.slice(0, errorsMax);
    const refusal = problem('malformed_request', 'Each step needs an id of its own.', { errors });
    return { problem: refusal, unloaded: [], buckets: [] };
  }

  const unkept = plan.undo.onStop ? stepsWithoutUndo(plan, facts) : null;
  if (unkept) return { problem: unkept, unloaded: [], buckets: [] };

  const rehearsal = new Rehearsal(facts);
  const find = finder(rehearsal.steps);
  const refusals = plan.steps.flatMap((step, at) => {
    const refusal = checkStep(plan, at, rehearsal, find, facts);
    if (!refusal) return [];
    rehearsal.skip(step.id, step.action);
    return [aboutStep(refusal, step, at)];
  });
  return { problem: merged(refusals), unloaded: rehearsal.unloaded, buckets: [...rehearsal.buckets] };
}

function finder(steps: readonly Foreseen[]): (reference: Reference) => Found {
  const paths = new Map<number, PathSet>();
  let copiedBytes = 0;
  return ({ step, path }) => {
    const { record, unknown } = steps[step] as Foreseen;
    if (!paths.has(step)) paths.set(step, new PathSet(unknown));
    if (!record || copiedBytes > copiedBytesMax || paths.get(step)?.touches(path)) return null;
    if (record.state.erased) return { error: 'That step was done before, and its content has been erased.' };
    const found = follow({ params: record.intent.params, result: record.state.result }, path);
    if (found && 'value' in found) copiedBytes += JSON.stringify(found.value).length;
    return found;
  };
}

/** The last step needs no undo: once it has succeeded, the plan has too. */
function stepsWithoutUndo({ steps, undo }: PlanRecord, { catalog }: CheckFacts): Problem | null {
  const errors = steps.slice(0, -1).flatMap(({ id, action }, at): FieldError[] => {
    if (undo.keptSteps.includes(id) || catalog.actions.get(action)?.undo !== null) return [];
    return [
      { pointer: `/steps/${at}`, detail: `${action} declares no undo, so step "${id}" could not be taken back.` },
    ];
  });
  if (errors.length === 0) return null;
  const message = 'This plan was not recorded. Put such a step last, or add "keep": true to it if it may stay done.';
  return problem('cannot_undo', errors[0]?.detail ?? '', {
    errors: errors.slice(0, errorsMax),
    next: { do: 'revise', message },
  });
}

function checkStep(
  plan: PlanRecord,
  position: number,
  rehearsal: Rehearsal,
  find: (reference: Reference) => Found,
  facts: CheckFacts,
): Problem | null {
  const { id, action: name, draft } = plan.steps[position] as StepRecord;
  const earlier = rehearsal.steps.map(({ step }) => step);
  const { params, unknown, errors: faults } = fill(draft?.params ?? null, earlier, find);
  if (faults.length > 0) return misfit(faults);

  const prepared = prepareStep(plan, position, params, facts);
  if (prepared.is === 'done') {
    rehearsal.pass(id, prepared.record);
    return null;
  }
  const action = facts.catalog.actions.get(name);
  const excused = action && unsettled(action, unknown);
  const certain = (errors: FieldError[]) => errors.filter(({ pointer }) => !excused?.touchesPointer(pointer));
  if (prepared.is === 'ready') {
    const { submission } = prepared;
    return rehearsal.submit(id, { ...submission, errors: certain(submission.errors) }, unknown);
  }

  if (!action) return { ...prepared.problem, errors: [{ pointer: '/action', detail: prepared.problem.detail }] };
  const errors = certain(prepared.problem.errors ?? []);
  if (errors.length > 0) return misfit(errors);
  if (!mayUse(action, asAgent(facts.principal)))
    return problem('policy_denied', `No rule allows ${plan.agent} to do ${name}.`);
  rehearsal.skip(id, name);
  return null;
}

const misfit = (errors: FieldError[]): Problem => problem('invalid_params', '', { errors });

function aboutStep(refusal: Problem, { id }: StepRecord, position: number): Problem {
  const { next, ...moved } = atStep(refusal, position);
  const errors = moved.errors ?? [{ pointer: `/steps/${position}`, detail: moved.detail }];
  // `with` would name a receipt, and a plan's retry_of names a plan.
  const alone =
    refusal.code === 'intent_superseded' && next.with
      ? ' A plan cannot carry that: to do so, send that step alone, as an intent, and then this plan.'
      : '';
  const message = `This plan was not recorded, and none of its steps was run. ${next.message}${alone}`;
  return { ...moved, errors, detail: `Step "${id}" would be refused. ${moved.detail}`, next: { do: next.do, message } };
}

/** The first refusal. Faults of form are given for all steps at once, so that one correction will do. */
function merged(refusals: Problem[]): Problem | null {
  const [first = null] = refusals;
  if (first?.code !== 'invalid_params') return first;
  const errors = refusals.flatMap(({ code, errors }) => (code === first.code && errors) || []).slice(0, errorsMax);
  const some = errors.slice(0, 3).map(({ pointer, detail }) => `${pointer}: ${detail}`);
  return { ...first, errors, detail: `The plan is not valid. ${some.join(' ')}` };
}
