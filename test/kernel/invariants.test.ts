import { expect, test } from 'vitest';
import { nextStep } from '../../services/kernel/execution/step.ts';
import { advance } from '../../services/kernel/lifecycle.ts';

const queued = {
  status: 'queued',
  dueAt: 0,
  finishedAt: null,
  phase: { is: 'unsent' },
  result: null,
  overturned: false,
};
const recordOf = (state, ref = 'ref') => ({ intent: { id: 'rcpt_1', ref }, state: { ...queued, ...state } });

test.each([
  [{ phase: { is: 'in_doubt' } }, /may have an effect is running or unknown/],
  [{ status: 'running' }, /may have an effect is running or unknown/],
  [{ status: 'unknown', phase: { is: 'sending' } }, /running while a send is under way/],
  [{ dueAt: null }, /due some time/],
  [{ finishedAt: 1 }, /finishing time/],
  [{ status: 'failed', finishedAt: 1 }, /never due/],
  [{ result: 1 }, /only a success has a result/],
  [{ overturned: true }, /overturned/],
])('a record with %j gets no step and no change', (state, rule) => {
  expect(() => nextStep({ record: recordOf(state) }, { now: 0 })).toThrow(rule);
  expect(() => advance(recordOf(state), 0, {})).toThrow(rule);
});

test('nothing is sent without a ref', () => {
  expect(() => nextStep({ record: recordOf({}, null) }, { now: 0 })).toThrow(/lacks a ref/);
});

test('no change can queue an intent that is in doubt, or move it where the lifecycle does not lead', () => {
  const inDoubt = recordOf({ status: 'running', phase: { is: 'in_doubt' } });
  expect(() => advance(inDoubt, 0, { status: 'queued' })).toThrow(/may have an effect/);
  expect(() => advance(inDoubt, 0, { status: 'canceled' })).toThrow(/cannot go from running to canceled/);
});

test('an intent waits for its pause until it is given another due time', () => {
  const parked = recordOf({ parkedBy: 'pause_1', dueAt: 3_600_000 });
  const parkedAfter = (patch) => advance(parked, 0, patch).after.state.parkedBy;
  expect([{}, { dueAt: 0 }, { status: 'canceled' }].map(parkedAfter)).toEqual(['pause_1', null, null]);
});
