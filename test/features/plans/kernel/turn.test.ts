import { beforeAll, expect, test } from 'vitest';
import { problem } from '../../../../services/contract/problem.ts';
import { draftPlan } from '../../../../services/features/plans/kernel/plan.ts';
import { afterAdmission, nextTurn } from '../../../../services/features/plans/kernel/turn.ts';
import { toPlan } from '../../../../services/features/plans/kernel/view.ts';
import { admit } from '../../../../services/kernel/admission/admit.ts';
import { emptyHistory } from '../../../../services/kernel/admission/history.ts';
import { unused } from '../../../../services/kernel/policy/limits.ts';
import { thing, workspaceOf } from '../../../support/things.ts';
import { catalogOf } from '../../../support/workspace.ts';
import { statuses, step } from '../steps.ts';

let catalog;
let principal;
let plan;
let admission;
const moment = (more = {}) => ({ catalog, salt: 'salt', now: 60_000, records: new Map(), ...more });

beforeAll(async () => {
  const actions = [thing('a', { scope: 'agent' })];
  catalog = await catalogOf(workspaceOf(actions), { SANDBOX_URL: 'http://127.0.0.1:1' });
  principal = catalog.principals.get('bot');
  const steps = [step('one', 'x'), step('two', 'y', { note: { $from: 'one.result.note' } })];
  plan = draftPlan({ key: 'k', steps }, { id: 'plan_1', principal, catalog, salt: 'salt', now: 0 });
  admission = admit(nextTurn({ plan, admitted: null }, moment()).submission, {
    ...moment(),
    ledgerId: 'ledger',
    newId: () => 'rcpt_1',
    generation: () => 0,
    history: () => emptyHistory,
    binding: () => undefined,
    usage: () => unused,
  });
});

/** The plan with its first step linked, and that step's receipt in some state. */
function withFirst(state, intent = {}) {
  const record = {
    ...admission.record,
    intent: { ...admission.record.intent, ...intent },
    state: { ...admission.record.state, ...state },
  };
  const linked = afterAdmission(plan, admission, moment()).change.after;
  const records = new Map([['rcpt_1', record]]);
  return {
    turn: nextTurn({ plan: linked, admitted: null }, moment({ records })),
    view: toPlan(linked, records, { principal, catalog, now: 0 }),
  };
}

test.each([
  ...['queued', 'running'].map((status) => [status, 'running']),
  ...['held', 'unknown'].map((status) => [status, 'waiting']),
  ...['failed', 'denied', 'rejected', 'canceled', 'expired'].map((status) => [status, 'stopped']),
])('after a step that is %s no other starts, and the plan is %s', (status, expected) => {
  const { turn, view } = withFirst({ status });
  expect(turn.change).toMatchObject({ isDue: false, after: { status: expected } });
  expect(view.final).toBe(false);
});

test("a provider's result is data, even when it looks like a reference", () => {
  const note = { $from: 'one.params.id' };
  expect(withFirst({ status: 'succeeded', result: { note } }).turn.submission.params.note).toEqual(note);
});

test("another agent's receipt that the submitter may not see is neither shown nor read", () => {
  const { turn, view } = withFirst({ status: 'succeeded', result: { note: 'private' } }, { agent: 'other' });
  expect(turn.change.after.refusal.code).toBe('invalid_params');
  expect([statuses(view), view.steps[0].receipt]).toEqual([['succeeded', 'pending'], null]);
});

test('an outage never stops a plan', () => {
  const refused = { is: 'refused', problem: problem('unavailable', 'Later.') };
  expect(afterAdmission(plan, refused, moment())).toEqual({ do: 'later' });
});

test('a submitter that has left stops its plan, unless the step is admitted or this workspace may be the older', () => {
  const edited = { catalog: { ...catalog, hash: 'edited', principals: new Map() } };
  expect(nextTurn({ plan, admitted: null }, moment(edited)).change.after.refusal.code).toBe('policy_denied');
  expect(nextTurn({ plan, admitted: null }, moment({ ...edited, now: 1000 }))).toEqual({ do: 'later' });
  const records = new Map([['rcpt_1', admission.record]]);
  const { after } = nextTurn({ plan, admitted: 'rcpt_1' }, moment({ ...edited, records })).change;
  expect([after.status, after.steps[0]]).toMatchObject(['running', { intentId: 'rcpt_1', draft: null }]);
});

test('after an overturned step, the next starts only once a turn that saw it fail can no longer stop the plan', () => {
  const overturned = { status: 'succeeded', overturned: true, result: { note: 'late' }, updatedAt: 7 };
  const { change } = withFirst(overturned).turn;
  expect(change).toMatchObject({ isDue: true, after: { version: change.before.version + 1 } });
  const records = new Map([['rcpt_1', { ...admission.record, state: { ...admission.record.state, ...overturned } }]]);
  expect(nextTurn({ plan: change.after, admitted: null }, moment({ records })).do).toBe('submit');
});
