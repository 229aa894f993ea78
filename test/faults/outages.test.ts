import { setTimeout as sleep } from 'node:timers/promises';
import postgres from 'postgres';
import { describe, test, vi } from 'vitest';
import { startPostgres } from '../support/postgres.ts';
import { hasPostgres, hasRedis } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { createStack } from '../support/stack.ts';
import { connectors, workspaceOf } from '../support/things.ts';
import { until } from '../support/until.ts';
import { classes, holdLock, itemAt, outcomes } from './scene.ts';

vi.setConfig({ testTimeout: 120_000 });

// The action has no safety net, so a second send would be a second effect, and needless doubt an `unknown`.
const action = classes.at_most_once.action;
const files = (more = {}) =>
  workspaceOf([classes.at_most_once], { connectors: connectors({ timeout: '60s', ...more }) });
const itemsOf = ({ sandbox }, name, count) => Array.from({ length: count }, (_, n) => itemAt(sandbox, `${name}-${n}`));
const counts = (items) => items.map((item) => item.effects().length);
const ones = (items) => items.map(() => 1);

/** As an agent does: the same request again after each 503. */
const insist = (ask) =>
  until(
    async () => {
      const answer = await ask();
      return answer.status !== 503 && answer;
    },
    { timeoutMs: 40_000 },
  );

describe.skipIf(!hasPostgres || !hasRedis).concurrent('outages', () => {
  test('Redis is down at start, is flushed half way, and dies before SIGTERM', async ({ expect, onTestFinished }) => {
    const stack = await createStack(files({ concurrency: 4 }), { mode: 'postgres+redis' });
    onTestFinished(() => stack.close());
    await stack.redis.kill();
    const service = await stack.start();
    const bot = service.as('bot');
    const accept = async (items) => {
      const answers = [];
      for (const item of items) answers.push(await bot.submit(action, item.params));
      expect(answers.map(({ status }) => status)).toEqual(items.map(() => 202));
      return () => Promise.all(answers.map(({ body }) => bot.reach(body.id, 'succeeded')));
    };

    const early = itemsOf(stack, 'early', 10);
    await (await accept(early))();

    await stack.redis.start();
    await until(() => service.output().includes('The queue is back'));
    const backlog = itemsOf(stack, 'backlog', 60);
    const gate = stack.sandbox.fault({ do: 'gate', when: 'after', times: 'always' });
    const backlogSucceeds = await accept(backlog);
    await stack.redis.flush();
    gate.release();
    await backlogSucceeds();

    const last = itemAt(stack.sandbox, 'last');
    const reply = last.fault({ do: 'gate', when: 'after' });
    await accept([last]);
    await reply.arrived();
    await stack.redis.kill();
    const exit = service.stop();
    await until(() => service.output().includes('Draining'));
    reply.release();
    expect(await exit).toBe(0);
    expect(service.output()).toContain('"Stopped"');

    const ledger = postgres(stack.databaseUrl, { max: 1 });
    expect([...(await ledger`select distinct status from intentd.states`)]).toEqual([{ status: 'succeeded' }]);
    await ledger.end();
    const all = [...early, ...backlog, last];
    expect(counts(all)).toEqual(ones(all));
  });

  test('Postgres crashes with replies on their way, and SIGTERM keeps its deadline', async ({
    expect,
    onTestFinished,
  }) => {
    const server = await startPostgres();
    const stack = await createStack(files(), { env: { DATABASE_URL: server.url, INTENTD_DRAIN_SECONDS: '1' } });
    onTestFinished(() => stack.close().then(server.stop));
    const service = await stack.start();
    const bot = service.as('bot');
    const [first, second, late, hanging] = itemsOf(stack, 'crash', 4);
    const gates = [first, second].map((item) => item.fault({ do: 'gate', when: 'after' }));
    const waiting = [first, second].map((item) => bot.run(action, item.params));
    await Promise.all(gates.map((gate) => gate.arrived()));

    await server.crash();
    for (const gate of gates) gate.release();
    const { status, headers, body } = await bot.submit(action, late.params);
    expect([status, body.code, headers.get('retry-after')]).toEqual([503, 'unavailable', '1']);
    expect([(await bot.get('/healthz')).status, (await bot.get('/readyz')).status]).toEqual([200, 503]);

    await server.start();
    for (const answer of await Promise.all(waiting)) expect(outcomes(answer.body)).toEqual(['send succeeded']);
    expect((await insist(() => bot.run(action, late.params))).body.status).toBe('succeeded');
    expect(counts([first, second, late])).toEqual([1, 1, 1]);

    const hang = hanging.fault({ do: 'hang', when: 'after' });
    await insist(() => bot.submit(action, hanging.params));
    await hang.arrived();
    await server.crash();
    expect(await Promise.race([service.stop(), sleep(30_000, 'still running', { ref: false })])).toBe(0);
  });

  test('the ledger loses a backend, replies to commits, and the listener', async ({ expect, onTestFinished }) => {
    const stack = await createStack(files(), { mode: 'postgres+redis' });
    const [apiLink, executorLink] = await Promise.all([1, 2].map(() => startProxy(stack.databaseUrl)));
    const ledger = postgres(stack.databaseUrl, { max: 1 });
    onTestFinished(() => Promise.all([stack.close(), apiLink.stop(), executorLink.stop(), ledger.end()]));
    const services = await Promise.all([
      stack.start({ role: 'api', env: { DATABASE_URL: apiLink.url } }),
      stack.start({ role: 'executor', env: { DATABASE_URL: executorLink.url } }),
    ]);
    const bot = services[0].as('bot');
    const items = itemsOf(stack, 'ledger', 6);
    const [warm, killed, admitted, claimed, settled, awaited] = items;
    const run = async (item) => (await insist(() => bot.run(action, item.params))).body;
    await run(warm);

    // The admission has written its rows by the time that this trigger makes its commit wait.
    await ledger.unsafe(`
      create function wait() returns trigger language plpgsql as
        $$ begin perform pg_advisory_xact_lock_shared(1); return new; end $$;
      create constraint trigger wait after insert on intentd.states initially deferred
        for each row execute function wait()`);
    const lock = await holdLock(stack.databaseUrl, 'select pg_advisory_xact_lock(1)');
    const cutShort = bot.submit(action, killed.params);
    await lock.blocks();
    await lock.endWaiters();
    await lock.release();
    expect((await cutShort).status).toBe(503);
    const [rows] = await ledger`
      select (select count(*)::int from intentd.intents) as intents, (select count(*)::int from intentd.states) as states`;
    expect(rows).toEqual({ intents: 1, states: 1 });
    expect(await run(killed)).toMatchObject({ status: 'succeeded', replayed: false });

    void apiLink.dropReplyTo(admitted.id);
    expect((await bot.submit(action, admitted.params)).status).toBe(503);
    expect(await run(admitted)).toMatchObject({ status: 'succeeded', replayed: true });

    void executorLink.dropReplyTo('under way');
    expect(outcomes(await run(claimed))).toEqual(['send retry', 'send succeeded']);

    const lostSettlement = executorLink.dropReplyTo('"status":"succeeded"');
    expect(outcomes(await run(settled))).toEqual(['send succeeded']);
    await lostSettlement;

    const gate = awaited.fault({ do: 'gate', when: 'after' });
    const waiting = bot.run(action, awaited.params);
    await gate.arrived();
    apiLink.refuse();
    gate.release();
    await until(async () => (await ledger`select from intentd.states where status <> 'succeeded'`).length === 0);
    apiLink.heal();
    expect((await Promise.race([waiting, sleep(20_000, {}, { ref: false })])).body?.status).toBe('succeeded');

    expect(counts(items)).toEqual(ones(items));
    expect(services.map((service) => service.isRunning())).toEqual([true, true]);
  });

  test('overload gets 503 with Retry-After, and passes', async ({ expect, onTestFinished }) => {
    const stack = await createStack(files());
    onTestFinished(() => stack.close());
    const service = await stack.start();
    const bot = service.as('bot');
    const item = itemAt(stack.sandbox, 'popular');
    const gate = item.fault({ do: 'gate', when: 'after' });
    await bot.submit(action, item.params);

    // Each waits for the receipt with its body in hand: 80 of them are more than a process will hold.
    const padded = JSON.stringify({ action, params: item.params }) + ' '.repeat(1_000_000);
    const answers = Array.from({ length: 80 }, () => bot.post('/v1/intents?wait=60', padded));
    const { status, headers, body } = await Promise.race(answers);
    expect([status, headers.get('retry-after'), body.detail]).toEqual([503, '1', expect.stringMatching(/too many/)]);
    expect((await service.as('other').post('/v1/intents', padded)).status).toBe(202);

    gate.release();
    expect(new Set((await Promise.all(answers)).map((answer) => answer.status))).toEqual(new Set([200, 503]));
    expect([(await bot.post('/v1/intents', padded)).status, item.effects().length]).toEqual([200, 1]);
  });
});
