import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freshDatabase } from '../support/database.ts';
import { runClient } from '../support/dump.ts';
import { expectWholeFeed, newCopyPath, readFeed } from '../support/feed.ts';
import { hasPostgres } from '../support/programs.ts';
import { hasRelease, releasedCli } from '../support/released.ts';
import { runCli } from '../support/service.ts';
import { createStack, modes } from '../support/stack.ts';
import {
  allowAll,
  connectors,
  effectsOn,
  localThing,
  lookupOf,
  principal,
  thing,
  undoneBy,
  workspaceOf,
} from '../support/things.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';

// Each ledger here is written by a released build itself. Redis holds no part of a ledger, so its mode adds nothing.
const ledgerModes = modes.filter(({ mode }) => mode !== 'postgres+redis');

const large = { id: 'large', actions: ['*'], when: 'params.amount >= 500', effect: 'review' };
const limits = [{ id: 'budget', actions: ['things.capped'], sum: 'params.amount', max: 10, window: '1h' }];
const common = [
  thing('cancel'),
  thing('capped'),
  thing('bare', { execute: { connector: 'bare' } }),
  thing('asked', { execute: { connector: 'patient', lookup: lookupOf('asked') } }),
];
const providers = { ...connectors(), patient: connectors({ retry: { attempts: 3, first: '1h', max: '1h' } }).bare };
const write = (more) => thing('write', { execute: { connector: 'bare' }, ...more });
const linked = [thing('book', undoneBy('cancel')), write({ replaces: ['things.write'] })];

const filesOf = (actions, more = {}) =>
  workspaceOf([...common, ...actions], { rules: [allowAll, large], limits, connectors: providers, ...more });
const unlinkedFiles = filesOf([thing('book'), write()]);

const run = async (on, kind, id, amount = 1, more = {}) =>
  (await on.as('bot').run(`things.${kind}`, { id, amount }, more)).body;
const decide = async (on, verb, { id }, by = 'boss') =>
  (await on.as(by).post(`/v1/receipts/${id}/${verb}?wait=30`)).body;
const listOf = async (on, what = 'receipts') => (await on.as('boss').get(`/v1/${what}?limit=100`)).body.data;
const pathsOf = ({ sandbox }, id) => effectsOn(sandbox, id).map(({ path }) => path.replace('/things/', ''));

/** A booking, and then one that waits for a review. */
async function startPlan(on, key, more = {}) {
  const steps = [1, 600].map((amount) => ({
    id: `s${amount}`,
    action: 'things.book',
    params: { id: key + amount, amount },
  }));
  return (await on.as('bot').post('/v1/plans?wait=30', { key, steps, ...more })).body;
}
const planReaches = (on, { id }, status) =>
  until(async () => (await on.as('bot').get(`/v1/plans/${id}`)).body.status === status, { what: `a plan ${status}` });

/** The provider has done it, the reply was `fault`, and no lookup is due for an hour. */
async function leaveOpen(stack, on, id, fault) {
  stack.sandbox.fault({ ...fault, when: 'after', body: id });
  const unanswered = stack.sandbox.fault({ do: 'status', status: 503, when: 'before', method: 'GET', times: 'always' });
  const { body } = await on.as('bot').submit('things.asked', { id, amount: 1 });
  const receipt = await on.as('bot').reach(body.id, ({ attempts }) => attempts[0]?.outcome);
  return { receipt, unanswered };
}

/** What both releases can record, but for plans. */
async function recordBasics(stack, old) {
  stack.sandbox.fault({ do: 'drop', when: 'after', body: 'lost' });
  const was = {};
  for (const [name, ...request] of [
    ['booked', 'book', 'booked'],
    ['undone', 'book', 'undone'],
    ['canceled', 'cancel', 'undone'],
    ['held', 'book', 'held', 500],
    ['lost', 'bare', 'lost'],
    ['capped', 'capped', 'capped', 8],
  ]) {
    was[name] = await run(old, ...request);
  }
  return was;
}

async function expectBasicsGoOn(stack, service, was) {
  for (const { id, action, params, status } of [was.booked, was.canceled, was.held, was.lost, was.capped]) {
    expect((await service.as('bot').submit(action, params)).body).toMatchObject({ id, status, replayed: true });
  }
  expect((await run(service, 'capped', 'more', 3)).code).toBe('limit_exceeded');
  expect((await decide(service, 'approve', was.held)).status).toBe('succeeded');
  for (const id of ['booked', 'held', 'lost', 'capped']) expect(pathsOf(stack, id)).toHaveLength(1);
  expect(pathsOf(stack, 'undone')).toEqual(['book', 'cancel']);
}

/** An undo that was sent after a success of format 001 is known to be after it. */
async function expectPastIsLinked(service, was) {
  expect(await run(service, 'book', 'undone')).toMatchObject({
    code: 'intent_superseded',
    receipt: { superseded_by: was.canceled.id, supersession: { kind: 'undone' } },
  });
  expect((await decide(service, 'undo', was.booked, 'bot')).supersedes).toBe(was.booked.id);
}

for (const { mode, available } of ledgerModes) {
  describe.runIf(available && hasRelease)(`a ledger of 6ddb9c4, on ${mode}`, () => {
    let [stack, service, was, receipts, plan, proof, pause, approvedAt] = [];

    beforeAll(async () => {
      stack = await createStack(unlinkedFiles, { mode });
      const old = await stack.start({ cli: releasedCli('6ddb9c4') });
      was = await recordBasics(stack, old);
      plan = await startPlan(old, 'p');
      proof = (await old.as('bot').get(`/v1/receipts/${was.booked.id}/proof`)).body.jws;
      receipts = await listOf(old);

      pause = (await old.as('boss').post('/v1/pauses', { action: 'things.bare', note: 'For the upgrade.' })).body;
      was.approved = await run(old, 'bare', 'approved', 500);
      await old.as('boss').post(`/v1/receipts/${was.approved.id}/approve`);
      const trail = (await old.as('boss').get(`/v1/receipts/${was.approved.id}/events`)).body.data;
      approvedAt = trail.find(({ type }) => type === 'approved').at;
      await old.stop();
      service = await stack.start();
    });
    afterAll(() => stack?.close());

    test('opens whole, and its keys, limits, reviews and proofs hold', async () => {
      expect((await listOf(service)).slice(1)).toMatchObject(receipts);
      await expectBasicsGoOn(stack, service, was);
      expect((await runCli(['verify', proof], { env: { INTENTD_URL: service.url } })).code).toBe(0);
    });

    test('an approval still counts, and says when it was given', async () => {
      await service.as('boss').call('DELETE', `/v1/pauses/${pause.id}`);
      const receipt = await service.as('bot').reach(was.approved.id, ({ status }) => !/queued|running/.test(status));
      expect(receipt).toMatchObject({
        status: 'succeeded',
        decision: { reviews: [{ approved_by: 'boss', given: [{ by: 'boss', name: 'boss', at: approvedAt }] }] },
      });
      expect(pathsOf(stack, 'approved')).toEqual(['bare']);
    });

    test('a plan that waits goes on', async () => {
      await decide(service, 'approve', plan.steps[1].receipt);
      await planReaches(service, plan, 'succeeded');
      for (const id of ['p1', 'p600']) expect(pathsOf(stack, id)).toEqual(['book']);
    });

    test('its past joins the feed', () => expectWholeFeed(service));

    test('an undo that is declared later holds for its successes', async () => {
      stack.edit({ 'schemas/things.book.yaml': linked[0] });
      await until(() => service.output().includes('Took up an edit'));
      await expectPastIsLinked(service, was);
    });
  });
}

test.runIf(hasPostgres && hasRelease)('successes of 6ddb9c4 that 725e7a3 has linked keep their order', async () => {
  const stack = await createStack(unlinkedFiles);
  onTestFinished(() => stack.close());
  const first = await stack.start({ cli: releasedCli('6ddb9c4') });
  const was = await recordBasics(stack, first);
  await first.stop();
  stack.edit(filesOf(linked));
  await (await stack.start({ cli: releasedCli('725e7a3') })).stop();
  await expectPastIsLinked(await stack.start(), was);
});

const people = ['ann', 'bob'].map((id) => principal(id, 'operator', { person: id }));
const files = filesOf([...linked, localThing('local'), thing('own', { scope: 'user' })], {
  rules: [
    allowAll,
    large,
    { id: 'two', actions: ['things.bare'], when: 'params.amount == 2', effect: 'review', approvals: 2 },
    { id: 'refund', actions: ['things.cancel'], when: 'params.id == "unwinding1"', effect: 'review' },
  ],
  connectors: { ...providers, local: { type: 'caller', timeout: '5m' } },
  principals: [principal('bot', 'agent', { names_user: true }), principal('boss', 'operator'), ...people],
});

for (const { mode, available } of ledgerModes) {
  describe.runIf(available && hasRelease)(`a ledger of 725e7a3, on ${mode}`, () => {
    let [stack, service, was, receipts, plans, events] = [];
    const ask = (on, id, claim_id = id) => run(on, 'local', id, 1, { claim_id });
    const report = async (on, { id, grant }) =>
      (await on.as('bot').post(`/v1/receipts/${id}/report`, { grant: grant.id, outcome: 'succeeded', result: 1 })).body;

    beforeAll(async () => {
      stack = await createStack(files, { mode });
      const old = await stack.start({ cli: releasedCli('725e7a3') });
      was = await recordBasics(stack, old);
      was.replaced = await run(old, 'write', 'file', 1);
      was.written = await run(old, 'write', 'file', 2);
      was.granted = await ask(old, 'granted');
      was.reported = await report(old, await ask(old, 'reported'));
      was.anns = await run(old, 'own', 'own', 1, { user: 'ann' });
      was.half = await decide(old, 'approve', await run(old, 'bare', 'half', 2), 'ann');

      was.waiting = await startPlan(old, 'waiting', { on_stop: 'undo' });
      was.unwinding = await startPlan(old, 'unwinding', { on_stop: 'undo' });
      await decide(old, 'reject', was.unwinding.steps[1].receipt);
      was.refund = await until(async () =>
        (await listOf(old)).find(({ action, status }) => action === 'things.cancel' && status === 'held'),
      );
      await planReaches(old, was.unwinding, 'undoing');

      receipts = await listOf(old);
      plans = await listOf(old, 'plans');
      events = await readFeed(old.as('boss'));
      const doubt = await leaveOpen(stack, old, 'doubt', { do: 'drop' });
      const pending = await leaveOpen(stack, old, 'pending', { do: 'status', status: 202 });
      await old.stop();
      for (const { unanswered } of [doubt, pending]) unanswered.release();
      was.open = [doubt.receipt, pending.receipt];
      service = await stack.start();
    });
    afterAll(() => stack?.close());

    test('opens whole, and its keys, limits and reviews hold', async () => {
      expect((await listOf(service)).slice(was.open.length)).toMatchObject(receipts);
      expect(await listOf(service, 'plans')).toMatchObject(plans);
      expect((await readFeed(service.as('boss'))).slice(0, events.length)).toEqual(events);
      await expectBasicsGoOn(stack, service, was);
    });

    test('what was undone or replaced stays so, and what stands can be superseded', async () => {
      await expectPastIsLinked(service, was);
      expect(await run(service, 'write', 'file', 1)).toMatchObject({
        code: 'intent_superseded',
        receipt: { id: was.replaced.id, superseded_by: was.written.id },
      });
      expect((await run(service, 'write', 'file', 3)).supersedes).toBe(was.written.id);
      expect(pathsOf(stack, 'file')).toHaveLength(3);
      expect(pathsOf(stack, 'booked')).toEqual(['book', 'cancel']);
    });

    test('an open grant can be reported, and neither it nor a finished one is granted again', async () => {
      const other = await service.as('bot').submit('things.local', was.granted.params, { claim_id: 'other' });
      expect(other.body).toMatchObject({ id: was.granted.id, status: 'running' });
      expect(other.body.grant).toBeFalsy();
      expect((await report(service, was.granted)).status).toBe('succeeded');
      const again = await ask(service, 'reported', 'another');
      expect(again).toMatchObject({ id: was.reported.id, status: 'succeeded', result: 1 });
      expect(again.grant).toBeFalsy();
    });

    test('users stay apart', async () => {
      expect(await run(service, 'own', 'own', 1, { user: 'ann' })).toMatchObject({ id: was.anns.id, replayed: true });
      expect(await run(service, 'own', 'own', 1, { user: 'bob' })).toMatchObject({ replayed: false, user: 'bob' });
      expect(pathsOf(stack, 'own')).toHaveLength(2);
    });

    test('the first of two approvals counts, once', async () => {
      expect((await decide(service, 'approve', was.half, 'ann')).code).toBe('already_decided');
      expect((await decide(service, 'approve', was.half, 'bob')).status).toBe('succeeded');
      expect(pathsOf(stack, 'half')).toEqual(['bare']);
    });

    test('a plan that waits can still unwind, and one that unwinds finishes', async () => {
      await decide(service, 'reject', was.waiting.steps[1].receipt);
      await decide(service, 'approve', was.refund);
      for (const name of ['waiting', 'unwinding']) {
        await planReaches(service, was[name], 'undone');
        expect([pathsOf(stack, `${name}1`), pathsOf(stack, `${name}600`)]).toEqual([['book', 'cancel'], []]);
      }
    });

    test('what was in doubt or pending is looked up, and not sent again', async () => {
      expect(was.open.map(({ attempts }) => attempts[0].outcome)).toEqual(['uncertain', 'pending']);
      await Promise.all(was.open.map(({ id }) => service.as('bot').post(`/v1/receipts/${id}/lookup`)));
      for (const { id, params } of was.open) {
        await service.as('bot').reach(id, 'succeeded');
        expect(pathsOf(stack, params.id)).toEqual(['asked']);
      }
    });

    test('the feed goes on', () => expectWholeFeed(service));
  });
}

describe.runIf(hasPostgres && hasRelease)('a copy of the feed that 725e7a3 kept', () => {
  const copy = newCopyPath();
  let [stack, service, backup, was, receipts] = [];
  async function succeed(args, env, cli = undefined) {
    const result = await runCli(args, { env, cli });
    expect(result).toMatchObject({ code: 0 });
    return result.stdout;
  }
  const asBoss = ({ url }) => ({ INTENTD_URL: url, INTENTD_TOKEN: 'boss-token' });

  beforeAll(async () => {
    const cli = releasedCli('725e7a3');
    stack = await createStack(files);
    const old = await stack.start({ cli });
    const approved = await run(old, 'book', 'approved', 500);
    backup = await runClient('pg_dump', [stack.databaseUrl]);
    await decide(old, 'approve', approved);
    was = await recordBasics(stack, old);
    await run(old, 'own', 'own', 1, { user: 'ann' });
    await succeed(['follow', '--once', '--out', copy], asBoss(old), cli);
    receipts = await listOf(old);
    await old.stop();
    service = await stack.start();
  });
  afterAll(() => stack?.close());

  test('verifies, and can be followed further', async () => {
    await succeed(['verify', '--log', copy], asBoss(service));
    was.later = await run(service, 'bare', 'later');
    await succeed(['follow', '--once', '--out', copy], asBoss(service));
    await succeed(['verify', '--log', copy], asBoss(service));
  });

  test('recovers a backup of format 002', async () => {
    await service.kill();
    const env = { ...stack.env, DATABASE_URL: await freshDatabase(), INTENTD_DATA: writeWorkspace({}) };
    await runClient('psql', ['-X', '--set', 'ON_ERROR_STOP=on', env.DATABASE_URL], { input: backup });
    await succeed(['migrate'], env);
    await succeed(['recover', '--dir', stack.dir, '--declare'], env);
    const recovered = await succeed(['recover', '--dir', stack.dir, '--from', copy, '--until', '0s', '--json'], env);
    // One of them was in the backup, and one came after the upgrade.
    expect(JSON.parse(recovered).copy).toMatchObject({ receipts: receipts.length, conflicts: [] });

    const restored = await stack.start({ env });
    const gistOf = ({ id, status, params, result, superseded_by }) => ({ id, status, params, result, superseded_by });
    expect((await listOf(restored)).map(gistOf)).toEqual([was.later, ...receipts].map(gistOf));
    for (const { id, action, params } of [was.booked, was.lost, was.later]) {
      expect((await restored.as('bot').submit(action, params)).body).toMatchObject({ id, replayed: true });
    }
    expect((await run(restored, 'book', 'undone')).code).toBe('intent_superseded');
    for (const id of ['approved', 'booked', 'lost', 'later']) expect(pathsOf(stack, id)).toHaveLength(1);
    await succeed(['verify', '--log', copy], asBoss(restored));
  });
});
