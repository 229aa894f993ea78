import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { recover } from '../restores/scene.ts';
import { freshDatabase } from '../support/database.ts';
import { copyDatabase } from '../support/dump.ts';
import { copyOnce, expectWholeFeed, newCopyPath } from '../support/feed.ts';
import { hasPostgres } from '../support/programs.ts';
import { hasRelease, releasedCli } from '../support/released.ts';
import { startService } from '../support/service.ts';
import { createStack } from '../support/stack.ts';
import { thing, workspaceOf } from '../support/things.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { anId, done, files, run, spellingsOf } from './scene.ts';

// Each ledger here is written by a released build, which made a key of each spelling.

const startReleased = (release, { dir, env }) => startService({ dir, env, cli: releasedCli(release) });
const erase = async (service, { id }) =>
  expect((await service.as('boss').post(`/v1/receipts/${id}/erase`)).status).toBe(200);
const refuseOnce = (stack, body) => stack.sandbox.fault({ do: 'status', when: 'before', status: 400, body });
const [utc, local, padded] = [0, 1, 2].map((at) => (day) => spellingsOf(day)[at]);

test.runIf(hasRelease)('what 6ddb9c4 recorded still deduplicates, on the embedded ledger', async () => {
  const stack = await createStack(workspaceOf([files['schemas/things.time.yaml'], thing('name')]), {
    mode: 'embedded',
  });
  onTestFinished(() => stack.close());
  const old = await startReleased('6ddb9c4', stack);
  onTestFinished(() => old.kill());
  const [kept, erased, named] = [
    await run(old, 'time', local(1)),
    await run(old, 'time', local(2)),
    await run(old, 'name', 'e\u0301'),
  ];
  for (const receipt of [erased, named]) await erase(old, receipt);
  await old.stop();

  const service = await stack.start();
  for (const id of spellingsOf(1)) expect((await run(service, 'time', id)).id).toBe(kept.id);
  expect((await run(service, 'time', local(2))).id).toBe(erased.id);
  expect((await run(service, 'name', 'e\u0301')).id).toBe(named.id);
  expect(stack.sandbox.effects()).toHaveLength(3);
});

describe.runIf(hasRelease && hasPostgres)('a ledger of 725e7a3', () => {
  const was = {};
  const many = Array.from({ length: 520 }, (_, n) => `user${n}@EXAMPLE.com`);
  let [stack, old, service] = [];

  beforeAll(async () => {
    stack = await createStack(files);
    old = await startReleased('725e7a3', stack);
    refuseOnce(stack, '03-05');
    refuseOnce(stack, '03-06');
    const requests = {
      time: ['time', local(1), { headers: { 'idempotency-key': 'kept' } }],
      canonical: ['time', utc(2)],
      erased: ['time', local(3), { headers: { 'idempotency-key': 'erased' } }],
      once: ['time', local(4)],
      twice: ['time', utc(4)],
      failed: ['time', local(5)],
      failedFirst: ['time', local(6)],
      thenDone: ['time', padded(6)],
      held: ['time', local(7), { amount: 500 }],
      uuid: ['uuid', anId.toUpperCase()],
      verbatim: ['verbatim', 'Zoe\u0308', { at: local(1) }],
      verbatimErased: ['verbatim', 'Noe\u0308l', { at: local(1) }],
      dated: ['dated', 'dated', { at: local(1) }],
      booked: ['book', local(10)],
      bookedErased: ['book', local(11)],
      missed: ['book', local(12)],
      missing: ['cancel', padded(12)],
      undone: ['book', local(13)],
      undoErased: ['cancel', local(13)],
      set: ['set', 'slot', { at: local(1) }],
      setAgain: ['set', 'slot', { at: local(2) }],
      setLast: ['set', 'slot', { at: local(3) }],
      mail: ['mail', 'first', { to: 'a@Example.com' }],
      early: ['email', 'twin@Example.com'],
    };
    for (const [name, request] of Object.entries(requests)) was[name] = await run(old, ...request);
    await Promise.all(many.map((id) => run(old, 'email', id)));
    was.late = await run(old, 'email', 'twin@Example.com', { repeat_of: was.early.id });
    for (const name of ['erased', 'verbatimErased', 'dated', 'bookedErased', 'undoErased']) await erase(old, was[name]);
    await old.stop();
    service = await stack.start();
    await until(async () => (await run(service, 'email', many[0])).code !== 'unavailable');
    await until(async () => (await run(service, 'cancel', padded(12))).code !== 'unavailable');
  });
  afterAll(() => Promise.all([old?.kill(), stack?.close()]));

  async function expectNoEffect(act) {
    const before = stack.sandbox.effects().length;
    await act();
    expect(stack.sandbox.effects()).toHaveLength(before);
  }
  const expectReplay = async ({ id, ref }, ...request) =>
    expect(await run(service, ...request)).toMatchObject({ id, ref, replayed: true });

  test('replays an intent in any spelling', () =>
    expectNoEffect(async () => {
      for (const id of spellingsOf(1)) await expectReplay(was.time, 'time', id);
      await expectReplay(was.time, 'time', utc(1), { headers: { 'idempotency-key': 'kept' } });
      await expectReplay(was.canonical, 'time', local(2));
      await expectReplay(was.uuid, 'uuid', anId);
      await expectReplay(was.verbatim, 'verbatim', 'Zo\u00eb', { at: utc(1) });
      await expectReplay(was.late, 'email', 'twin@example.com');
      await Promise.all(many.map((id) => run(service, 'email', id.toLowerCase())));
      expect((await run(service, 'set', 'slot', { at: utc(1) })).code).toBe('intent_superseded');
      const { data } = (await service.as('bot').get(`/v1/receipts?about=${encodeURIComponent(padded(2))}`)).body;
      expect(data.map(({ id }) => id)).toEqual([was.canonical.id]);
    }));

  test('replays an erased intent in its own spelling', () =>
    expectNoEffect(async () => {
      await Promise.all(
        [1, 2, 3].map(() => expectReplay(was.erased, 'time', local(3), { headers: { 'idempotency-key': 'erased' } })),
      );
      await expectReplay(was.verbatimErased, 'verbatim', 'Noe\u0308l', { at: local(1) });
      await expectReplay(was.dated, 'dated', 'dated', { at: local(1) });
    }));

  test('has one history for what it recorded in two spellings', () =>
    expectNoEffect(async () => {
      for (const id of spellingsOf(4)) await expectReplay(was.twice, 'time', id);
      for (const id of spellingsOf(6)) await expectReplay(was.thenDone, 'time', id);
      await run(service, 'time', local(6), { retry_of: was.failedFirst.id });
    }));

  test('takes retry_of, repeat_of and an approval', async () => {
    await Promise.all(spellingsOf(5).map((id) => run(service, 'time', id, { retry_of: was.failed.id })));
    expect(done(stack, 'time', spellingsOf(5))).toHaveLength(1);
    const repeat = await run(service, 'time', padded(4), { repeat_of: was.twice.id });
    for (const { id } of [repeat, was.held]) await service.as('boss').post(`/v1/receipts/${id}/approve?wait=30`);
    expect(done(stack, 'time', spellingsOf(4))).toEqual([local(4), utc(4), padded(4)]);
    await expectReplay(was.held, 'time', utc(7), { amount: 500 });
    expect(done(stack, 'time', spellingsOf(7))).toEqual([local(7)]);
  });

  test('meets needs, and knows undos', async () => {
    for (const id of [padded(10), local(11)]) expect((await run(service, 'remind', id)).status).toBe('succeeded');
    expect((await run(service, 'cancel', utc(10))).supersedes).toBe(was.booked.id);
    expect((await run(service, 'cancel', local(11))).supersedes).toBe(was.bookedErased.id);
    expect(await run(service, 'book', local(12))).toMatchObject({ receipt: { superseded_by: was.missing.id } });

    await run(service, 'book', utc(13), { repeat_of: was.undone.id });
    expect(done(stack, 'book', spellingsOf(13))).toHaveLength(2);
    expect(await run(service, 'cancel', local(13))).toMatchObject({
      code: 'intent_superseded',
      receipt: { id: was.undoErased.id },
    });
  });

  test('counts its intents against a limit in any spelling, and has a whole feed', async () => {
    await expectNoEffect(async () => {
      expect((await run(service, 'mail', 'second', { to: 'a@Example.com' })).code).toBe('limit_exceeded');
    });
    await expectWholeFeed(service);
  });
});

describe.runIf(hasRelease && hasPostgres)('a backup that 725e7a3 made', () => {
  const was = {};
  const copy = newCopyPath();
  let [stack, old, backup] = [];

  beforeAll(async () => {
    stack = await createStack(files);
    old = await startReleased('725e7a3', stack);
    was.backedUp = await run(old, 'time', local(1));
    was.held = await run(old, 'asked', local(5), { amount: 500 });
    backup = await freshDatabase();
    await copyDatabase(stack.databaseUrl, backup);
    was.twin = await run(old, 'time', utc(1));
    was.lost = await run(old, 'time', local(2));
    was.canonical = await run(old, 'time', utc(3));
    was.erased = await run(old, 'time', local(4));
    await erase(old, was.erased);
    await old.as('bot').post(`/v1/receipts/${was.held.id}/cancel`);
    const next = await run(old, 'asked', local(5), { amount: 500, retry_of: was.held.id });
    await old.as('boss').post(`/v1/receipts/${next.id}/approve?wait=30`);
    await copyOnce(old, copy);
    await old.stop();
  });
  afterAll(() => Promise.all([old?.kill(), stack?.close()]));

  async function restored(...recoverWith) {
    const env = { DATABASE_URL: await freshDatabase(), INTENTD_DATA: writeWorkspace({}) };
    await copyDatabase(backup, env.DATABASE_URL);
    const service = await stack.start({ env });
    onTestFinished(() => service.kill());
    await recover(stack, recoverWith, env);
    await until(async () => (await run(service, 'time', local(1))).code !== 'unavailable');
    return { ...service, env };
  }

  test('with its copy of the feed, brings back receipts that deduplicate', async () => {
    const service = await restored('--from', copy);
    expect((await service.as('bot').get(`/v1/receipts/${was.twin.id}`)).status).toBe(200);
    for (const id of spellingsOf(2)) expect((await run(service, 'time', id)).id).toBe(was.lost.id);
    expect((await run(service, 'time', local(4))).id).toBe(was.erased.id);
    expect(stack.sandbox.effects({ path: '/things/time' })).toHaveLength(5);
  });

  test('and so does a copy that turns up after a first recovery', async () => {
    const service = await restored();
    await recover(stack, ['--from', copy], service.env);
    expect((await run(service, 'time', padded(2))).id).toBe(was.lost.id);
  });

  test('without one, gives the retry of a lost intent the ref that it had', async () => {
    const service = await restored();
    expect(await run(service, 'time', utc(3))).toMatchObject({ ref: was.canonical.ref, status: 'succeeded' });
    // The ledger cannot tell that it was not first sent after the upgrade, under the ref of its new key.
    const retry = await run(service, 'time', local(2));
    expect(retry).toMatchObject({ ref: was.lost.ref, status: 'held' });
    for (const { id } of [retry, was.held]) {
      await service.as('boss').post(`/v1/receipts/${id}/approve`);
      await service.as('bot').reach(id, 'succeeded');
    }
    expect(stack.sandbox.effects({ path: '/things/time' })).toHaveLength(5);
    expect(done(stack, 'asked', spellingsOf(5))).toHaveLength(1);
  });
});

test.runIf(hasPostgres)('after a restore, the retry of a lost intent gets its ref in any spelling', async () => {
  const stack = await createStack(files);
  onTestFinished(() => stack.close());
  const first = await stack.start();
  await run(first, 'time', local(1));
  const env = { DATABASE_URL: await freshDatabase() };
  await copyDatabase(stack.databaseUrl, env.DATABASE_URL);
  const lost = await run(first, 'time', local(2));
  await first.kill();

  const service = await stack.start({ env });
  await recover(stack, [], env);
  const retry = await service.as('bot').submit('things.time', { id: padded(2), amount: 1 });
  expect(retry.body).toMatchObject({ ref: lost.ref, decision: { effect: 'allow' } });
  await service.as('bot').reach(retry.body.id, ({ attempts }) => attempts[0]?.outcome);
  expect(done(stack, 'time', spellingsOf(2))).toEqual([local(2)]);
});
