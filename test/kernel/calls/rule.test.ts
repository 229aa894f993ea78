import { beforeAll, describe, expect, test } from 'vitest';
import { admit } from '../../../services/kernel/admission/admit.ts';
import { prepareSubmission } from '../../../services/kernel/admission/submission.ts';
import { noteDelivery } from '../../../services/kernel/calls/delivery.ts';
import { leavesOutcomeOpen } from '../../../services/kernel/calls/unsure-errors.ts';
import { changeFor, readReport } from '../../../services/kernel/execution/grant.ts';
import { abandonSend, settleSend } from '../../../services/kernel/execution/settle.ts';
import { end } from '../../../services/kernel/lifecycle.ts';
import { unused } from '../../../services/kernel/policy/limits.ts';
import { allowAll, principal, workspaceOf } from '../../support/things.ts';
import { catalogOf } from '../../support/workspace.ts';

const [second, minute, hour] = [1000, 60_000, 3_600_000];
const tool = (callClass, more = {}) => ({
  ...{ action: `tools.${callClass}`, key: 'all', class: callClass, verbatim: true },
  ...{ params: { type: 'object', additionalProperties: true }, execute: { connector: 'local' } },
  ...more,
});
const principals = [principal('bot', 'agent', { names_user: true }), principal('boss', 'operator')];
const catalogWith = (actions, rules = []) =>
  catalogOf(
    workspaceOf(actions, { connectors: { local: { type: 'caller' } }, principals, rules: [allowAll, ...rules] }),
  );

let catalog;
beforeAll(async () => {
  const review = { id: 'look', actions: ['*'], effect: 'review', when: 'has(params.big)' };
  catalog = await catalogWith([tool('ordinary'), tool('outward')], [review]);
});

/** The calls of one tool, on a clock that the test moves. */
function session(callClass) {
  const records = new Map();
  const clock = { now: hour, lastWriteAt: 0 };
  const moment = () => ({ catalog, now: clock.now, jitter: 0 });
  const apply = (id, decide) => records.set(id, decide(records.get(id))?.after ?? records.get(id));

  /** `is` says run, replay, ask or another refusal's code. What runs has its grant, unless it is held. */
  function call(params = {}, { instance = 'here', client = 'one', ...more } = {}) {
    const request = { action: `tools.${callClass}`, params, call: { instance, client }, ...more };
    const circumstances = { catalog, principal: catalog.principals.get('bot'), salt: 's', now: ++clock.now };
    const { submission } = prepareSubmission(request, circumstances);
    const intents = [...records.values()].filter(({ intent }) => intent.key === submission.key).reverse();
    const { is, record, problem } = admit(submission, {
      ...{ ledgerId: 'L', salt: 's', now: clock.now, newId: () => `r${records.size}`, generation: () => 0 },
      ...{ history: () => ({ intents, denials: [] }), usage: () => unused, lastWriteAt: () => clock.lastWriteAt },
    });
    if (problem) return { is: problem.code === 'possible_repeat' ? 'ask' : problem.code, ...problem, ...problem.next };
    const { id, params: sent } = record.intent;
    if (is === 'replayed') return { is: 'replay', id };
    clock.lastWriteAt = clock.now;
    records.set(id, record);
    apply(id, () => changeFor({ record, pausedBy: null }, { agent: 'bot', claimId: id, salt: 's' }, moment()));
    return { is: 'run', id, sent };
  }

  const report = (body) => (id) =>
    apply(id, (record) => {
      const grant = record.state.phase.token;
      return settleSend(record, grant, readReport(record, { grant, ...body }, 'bot', catalog, clock.now), moment());
    });
  const fates = {
    running: () => {},
    delivered: report({ outcome: 'succeeded', result: 'first', received: true }),
    missed: report({ outcome: 'succeeded', result: 'first', received: false }),
    'perhaps delivered': report({ outcome: 'succeeded', result: 'first' }),
    error: report({ outcome: 'uncertain', answered: true, result: 'No such file.' }),
    504: report({ outcome: 'uncertain', answered: true, result: 'HTTP 504' }),
    lost: report({ outcome: 'uncertain' }),
    killed: (id) => apply(id, (record) => abandonSend(record, record.state.phase, moment())),
    failed: report({ outcome: 'failed' }),
    rejected: (id) => apply(id, (record) => end(record, clock.now, 'rejected', { code: 'rejected', message: 'No.' })),
  };
  return {
    call,
    ran(fate, ...args) {
      const made = call(...args);
      expect(made.is).toBe('run');
      fates[fate](made.id);
      return made;
    },
    ends: (id, fate) => fates[fate](id),
    tell: (id, event, client = 'one') => apply(id, (record) => noteDelivery(record, { event, client }, clock.now)),
    pass: (ms) => (clock.now += ms),
    writeElsewhere: () => (clock.lastWriteAt = ++clock.now),
  };
}

describe.each([
  ['ordinary', 10 * minute],
  ['outward', 24 * hour],
])('an %s call', (callClass, windowMs) => {
  const settled = callClass === 'ordinary' ? 'run' : 'ask';
  const table = [
    ['running', 'replay'],
    ['missed', 'replay'],
    ['delivered', settled],
    ['error', settled],
    ...['perhaps delivered', '504', 'lost', 'killed'].map((fate) => [fate, 'ask']),
    ['failed', 'run'],
  ];

  test.each(table)('after one that is %s: %s', (fate, answer) => {
    const { call, ran } = session(callClass);
    ran(fate);
    expect(call().is).toBe(answer);
  });

  test.each(table)(
    "after another instance's that is %s is never a replay, and is not shown its result",
    (fate, own) => {
      const { call, ran } = session(callClass);
      ran(fate);
      const answer = call({}, { instance: 'there' });
      expect(answer.is).toBe(own === 'run' ? 'run' : 'ask');
      expect(JSON.stringify(answer)).not.toMatch(/"first"|No such file|HTTP 504/);
    },
  );

  test.each(['missed', 'lost', 'killed'])('runs once its window has passed since one that is %s', (fate) => {
    const { call, ran, pass } = session(callClass);
    ran(fate);
    pass(windowMs - second);
    expect(call().is).toBe('ask');
    pass(second);
    expect(call().is).toBe('run');
  });

  test('is replayed once to each client, within 2 minutes, and with no write since', () => {
    for (const change of [
      ({ tell }) => tell('r0', 'replayed'),
      ({ pass }) => pass(2 * minute),
      (s) => s.writeElsewhere(),
    ]) {
      const calls = session(callClass);
      calls.ran('missed');
      calls.tell('r0', 'replayed', 'two');
      expect(calls.call().is).toBe('replay');
      change(calls);
      expect(calls.call()).toMatchObject({ is: 'ask', with: { repeat_of: 'r0' }, receipt: { result: 'first' } });
    }
  });

  test('does not wait once a waiter has given up, or after another write', () => {
    for (const change of [
      ({ tell }) => tell('r0', 'stalled'),
      ({ tell }) => tell('r0', 'stopped'),
      (s) => s.writeElsewhere(),
    ]) {
      const calls = session(callClass);
      calls.ran('running');
      change(calls);
      expect(calls.call()).toMatchObject({ is: 'ask', with: { retry_of: 'r0' } });
    }
  });

  test.each(['running', 'perhaps delivered', '504', 'killed'])(
    'can override an ask about one that is %s, once',
    (fate) => {
      const { call, ran, tell, pass, ends } = session(callClass);
      tell(ran(fate).id, 'stalled');
      const override = call().with;
      if (callClass === 'outward' && fate !== 'perhaps delivered') {
        pass(100 * second);
        expect(call({}, override)).toMatchObject({ is: 'ask', do: 'wait', retry_after: 20, with: override });
        pass(20 * second);
      }
      const { is, id } = call({}, override);
      expect([is, call({}, override)]).toEqual(['run', { is: 'replay', id }]);
      ends(id, 'delivered');
      for (const ms of [0, 48 * hour]) {
        pass(ms);
        expect(call({}, override)).toMatchObject({ is: 'ask', with: { repeat_of: id } });
      }
    },
  );

  test('is not run by a retry_of that was offered before the earlier one succeeded', () => {
    const { call, ran, tell, ends, pass } = session(callClass);
    tell(ran('running').id, 'stalled');
    const override = call().with;
    ends('r0', 'delivered');
    pass(3 * minute);
    expect(call({}, override)).toMatchObject({ is: 'ask', with: { repeat_of: 'r0' } });
    expect(call({ other: 1 }, override).is).toBe('invalid_reference');
  });

  test("is asked about its own unsettled call before another instance's", () => {
    const { call, ran, pass } = session(callClass);
    ran('lost');
    pass(2 * minute);
    const there = ran('delivered', {}, { instance: 'there', retry_of: 'r0' });
    const ask = call();
    expect(ask).toMatchObject({ is: 'ask', receipt: { id: 'r0' }, with: { repeat_of: there.id } });
    expect([call({}, { retry_of: 'r0' }).is, call({}, ask.with).is]).toEqual(['ask', 'run']);
  });

  test("joins its own held call, is asked about another instance's, and is not put to a reviewer again", () => {
    const { call, ends } = session(callClass);
    const { id } = call({ big: 1 });
    expect([call({ big: 1 }), call({ big: 1 }, { instance: 'there' }).is]).toEqual([{ is: 'replay', id }, 'ask']);
    ends(id, 'rejected');
    expect([call({ big: 1 }).is, call({ big: 1 }, { retry_of: id }).is]).toEqual(['replay', 'run']);
  });

  describe.each([
    (key) => ({ idempotency_key: key }),
    (key) => ({ order: [{ ClientToken: key }] }),
    (key) => ({ headers: { 'Idempotency-Key': key } }),
  ])("with a provider's key (%#)", (keyed) => {
    test.each(['running', 'missed', 'delivered', 'error', 'lost'])(
      'is asked about a new key after one that is %s',
      (fate) => {
        const { call, ran, pass } = session(callClass);
        ran(fate, keyed('a'));
        expect(call(keyed('b')).is).toBe('ask');
        pass(23 * hour);
        expect([call(keyed('b')).is, call({ ...keyed('b'), amount: 2 }).is]).toEqual(['ask', 'run']);
      },
    );

    test("is overridden under the first call's key after an unknown outcome, and needs a new one after a success", () => {
      const { call, ran, pass } = session(callClass);
      ran('lost', keyed('a'));
      pass(2 * minute);
      const retry = ran('delivered', keyed('b'), { retry_of: 'r0' });
      expect(retry.sent).toEqual(keyed('a'));
      const again = { repeat_of: retry.id };
      expect(call(keyed('a'), again)).toMatchObject({
        is: 'ask',
        message: expect.stringContaining('new idempotency key'),
      });
      expect(call(keyed('c'), again)).toMatchObject({ is: 'run', sent: keyed('c') });
    });
  });
});

test('an override keeps its own key if the lost call had none', () => {
  const { call, ran, pass } = session('outward');
  ran('lost');
  pass(2 * minute);
  expect(call({ idempotency_key: 'k' }, { retry_of: 'r0' })).toMatchObject({
    is: 'run',
    sent: { idempotency_key: 'k' },
  });
});

test('the wait for an override of a long call counts from when it was given up on', () => {
  const { call, ran, pass, tell } = session('outward');
  ran('running');
  pass(hour);
  expect(call({}, { retry_of: 'r0' })).toMatchObject({ is: 'ask', retry_after: 120 });
  tell('r0', 'stalled');
  pass(2 * minute);
  expect(call({}, { retry_of: 'r0' }).is).toBe('run');
});

test("another user's identical call is an ask that shows nothing of it, and can be overridden", () => {
  const { call, ran } = session('outward');
  ran('delivered', {}, { user: 'ann' });
  const ask = call({}, { user: 'bob' });
  expect([ask.is, ask.receipt, call({}, { user: 'bob', ...ask.with }).is]).toEqual(['ask', undefined, 'run']);
});

test('a request_id may be a business id, so a repeat can keep it', () => {
  const { call, ran } = session('ordinary');
  ran('delivered', { request_id: 7 });
  expect([call({ request_id: 7 }).is, call({ request_id: 7 }, { repeat_of: 'r0' }).is]).toEqual(['ask', 'run']);
});

test.each([
  ...['Request timed out', 'read ECONNRESET', 'socket hang up', 'TypeError: fetch failed', '502 Bad Gateway'],
  ...['Request failed with status code 500', 'context deadline exceeded', 'Connection closed', 'HTTP 529', '500 Oops'],
  ...['TimeoutError', 'ETIMEDOUT', 'timeout of 5000ms exceeded', 'Error: timeout.', 'upstream gave 504 after the work'],
  ...['This operation was aborted', 'TypeError: terminated', 'HTTP/1.1 500', 'Upstream:\n504'],
  `${'a line of a trace\n'.repeat(500)}httpx.ReadTimeout`,
])('an error that leaves the outcome open: %#', (text) => {
  expect(leavesOutcomeOpen({ content: [{ type: 'text', text }], isError: true })).toBe(true);
});

test.each([
  'ENOENT: no such file or directory',
  'FAIL: expected 512 to be 4',
  'HTTP 404',
  'Card declined',
  ...['plugins: anyio-4, timeout-2.3.1', 'at listOnTimeout (node:internal/timers)', "Cannot find name 'setTimeout'"],
  ...['FAIL test/timeout.test.ts', 'src/a.ts:503:7', '1 failed, 502 passed', 'Duration 504 ms'],
])("an error that is the tool's own verdict: %s", (text) =>
  expect(leavesOutcomeOpen({ content: [{ type: 'text', text }], isError: true })).toBe(false),
);

test.each([
  [{ key: 'none' }, 'key: all'],
  [{ execute: { connector: 'local', idempotent: true } }, 'idempotent'],
  [{ replaces: ['tools.outward'] }, 'replaces'],
])('a class does not go with %j', async (more, named) => {
  await expect(catalogWith([tool('outward', more)])).rejects.toThrow(named);
});
