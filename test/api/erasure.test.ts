import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { dumpOf } from '../support/dump.ts';
import { connectByHand } from '../support/postgres.ts';
import { hasPostgres } from '../support/programs.ts';
import { createStack } from '../support/stack.ts';
import { allowAll, connectors, effectsOn, thing, undoneBy, workspaceOf } from '../support/things.ts';
import { until } from '../support/until.ts';

const needs = { base: { action: 'things.widget', key: { id: '${params.base}' } } };
const properties = { base: { type: 'string' } };
const quoting = { method: 'POST', path: '/things/part', json: { of: '${needs.base.params.note}' } };
const actions = [
  thing('widget'),
  thing('slow', { execute: { connector: 'bare' } }),
  thing('counted'),
  thing('book', undoneBy('cancel')),
  thing('cancel'),
  thing('part', { needs, properties, execute: { request: quoting, result: '${response.body.id}' } }),
  thing('label', { needs, properties }),
  thing('tag', { needs, properties }),
];
const rules = [
  allowAll,
  { id: 'large', actions: ['*'], when: 'params.amount == 500', effect: 'review' },
  { id: 'flagged', actions: ['things.tag'], when: 'has(needs.base.result.flagged)', effect: 'deny' },
];
const limits = [
  { id: 'one-each', actions: ['things.counted'], per: ['params.note'], max: 1, window: '1h' },
  { id: 'within', actions: ['things.part'], sum: 'params.amount', max: 'needs.base.params.amount', window: '1h' },
];

describe.runIf(hasPostgres)('erase', () => {
  let stack;
  let service;
  let sql;
  let bot;
  let boss;
  const erase = (id, body = undefined) => boss.post(`/v1/receipts/${id}/erase`, body);
  const dump = () => dumpOf(stack.databaseUrl);

  beforeAll(async () => {
    const files = workspaceOf(actions, { rules, limits, connectors: connectors({ timeout: '60s' }) });
    stack = await createStack(files, { env: { LOG_LEVEL: 'debug' } });
    service = await stack.start();
    [bot, boss] = [service.as('bot'), service.as('boss')];
    sql = connectByHand(stack.databaseUrl, { max: 2 });
  });
  afterAll(() => Promise.all([sql.end(), stack.close()]));

  test('what undoes a receipt, a flow or a plan keeps none of their content', async () => {
    const run = async (kind, id, flow) => (await bot.run(`things.${kind}`, { id, amount: 1 }, { flow })).body;
    const why = { reason: 'UNDONE reason' };
    const standing = await run('book', 'UNDONE-not');
    await run('book', 'UNDONE-task', 'UNDONE flow');
    const pause = (await boss.post('/v1/pauses', { action: 'things.cancel', note: 'Not yet.' })).body;
    const charged = await run('widget', 'UNDONE-charge', 'UNDONE flow');
    await bot.post('/v1/flows/UNDONE%20flow/undo', why);
    expect((await erase(charged.id)).body.code).toBe('intent_in_progress');
    await boss.call('DELETE', `/v1/pauses/${pause.id}`);
    expect((await bot.post('/v1/flows/UNDONE%20flow/undo?wait=30', why)).body.status).toBe('succeeded');

    stack.sandbox.fault({ do: 'status', when: 'before', status: 402, body: '"UNDONE-plan"', path: '/things/widget' });
    stack.sandbox.fault({ do: 'status', when: 'before', status: 402, body: '"UNDONE-plan"', path: '/things/cancel' });
    const steps = ['book', 'widget'].map((id) => ({
      id,
      action: `things.${id}`,
      params: { id: 'UNDONE-plan', amount: 1 },
    }));
    const request = { key: 'unwinds', flow: 'UNDONE plan', steps, on_stop: 'undo', ...why };
    const plan = (await bot.post('/v1/plans?wait=30', request)).body;
    expect([plan.status, plan.next.do]).toEqual(['stopped', 'escalate']);

    for (const { id } of await sql`select id from intentd.intents where params->>'id' like 'UNDONE%'`) await erase(id);
    expect((await dump()).match(/.*UNDONE.*/g)).toBeNull();
    const { body } = await bot.run('things.book', { id: 'UNDONE-not', amount: 1 });
    expect(body).toMatchObject({ id: standing.id, undoable: false });
    expect(body.next.message).toContain('can no longer be undone');
  });

  test('a dump then holds none of the content, and duplicates, conflicts and about still work', async () => {
    const trace = 'abcdef0123456789abcdef0123456789';
    const params = { id: 'SECRET-id', amount: 500, note: 'SECRET-note' };
    const request = { action: 'things.widget', params, flow: 'SECRET-flow', reason: 'SECRET-reason' };
    const headers = { traceparent: `00-${trace}-0123456789abcdef-01`, 'idempotency-key': 'SECRET-header' };
    stack.sandbox.fault({ do: 'status', when: 'before', status: 429, reply: { why: 'SECRET-reply' }, method: 'POST' });
    const { id } = (await bot.post('/v1/intents', request, headers)).body;
    await boss.post(`/v1/receipts/${id}/approve?wait=30`, { note: 'SECRET-approval' });
    await bot.submit('things.widget', params, { reason: 'SECRET-replay' });
    await bot.submit('things.widget', { ...params, amount: 918273645 });
    await boss.get(`/v1/receipts/${id}/events`);

    const content = ['id', 'note', 'flow', 'reason', 'reply', 'approval', 'replay'].map((part) => `SECRET-${part}`);
    const before = await dump();
    for (const text of [...content, trace, '918273645']) expect(before).toContain(text);

    const erased = await erase(id, { note: 'Request 17' });
    expect(erased.body).toMatchObject({ status: 'succeeded', erased: true, params: null, result: null, flow: null });
    expect((await erase(id)).body).toEqual(erased.body);

    const replay = await bot.post('/v1/intents', request, headers);
    expect(replay.body).toMatchObject({ id, replayed: true, params: null });
    expect((await service.as('other').submit('things.widget', params)).body).toMatchObject({ id, replayed: true });
    expect((await bot.submit('things.widget', { ...params, amount: 918273645 })).body.code).toBe('intent_conflict');
    expect((await boss.get('/v1/receipts?about=SECRET-id')).body.data.map((found) => found.id)).toEqual([id]);
    expect(effectsOn(stack.sandbox, 'SECRET-id')).toHaveLength(1);

    const trail = (await boss.get(`/v1/receipts/${id}/events`)).body.data;
    expect(trail.filter(({ type }) => type === 'erased')).toMatchObject([
      { actor: 'boss', data: { note: 'Request 17' } },
    ]);
    const anyContent = new RegExp(`SECRET|${trace}|918273645`);
    expect(await dump()).not.toMatch(anyContent);
    expect(service.output()).not.toMatch(anyContent);
  });

  test("a provider's refusal goes, and its code stays", async () => {
    stack.sandbox.fault({ do: 'status', when: 'before', status: 400, reply: { why: 'REFUSAL' }, method: 'POST' });
    const { id, error } = (await bot.run('things.widget', { id: 'refused', amount: 1 })).body;
    expect(JSON.stringify(error)).toContain('REFUSAL');
    expect((await erase(id)).body.error).toEqual({ code: 'provider_refused', message: 'The message was erased.' });
    expect(await dump()).not.toContain('REFUSAL');
    expect(service.output()).not.toContain('REFUSAL');
  });

  test('it still counts against its limits', async () => {
    await erase((await bot.run('things.counted', { id: 'first', amount: 1, note: 'same' })).body.id);
    expect((await bot.run('things.counted', { id: 'second', amount: 1, note: 'same' })).body.code).toBe(
      'limit_exceeded',
    );
  });

  test('only an operator erases, and only what is final', async () => {
    const { id } = (await bot.run('things.widget', { id: 'waiting', amount: 500 })).body;
    expect((await erase(id)).body).toMatchObject({ status: 409, code: 'intent_in_progress' });
    for (const who of ['bot', 'viewer'])
      expect((await service.as(who).post(`/v1/receipts/${id}/erase`)).status).toBe(403);
  });

  test('a prerequisite is kept while it is needed, and then goes from what was made of it', async () => {
    const base = (await bot.run('things.widget', { id: 'base', amount: 7654321, note: 'QUOTED' })).body;
    const held = (await bot.run('things.part', { id: 'p1', amount: 500, base: 'base' })).body;
    const over = (await bot.run('things.part', { id: 'p2', amount: 9_000_000, base: 'base' })).body;
    expect(over.receipt.error.message).toContain('7654321');

    const refused = await erase(base.id);
    expect([refused.status, refused.body.detail]).toEqual([409, expect.stringContaining(held.id)]);
    expect((await boss.post(`/v1/receipts/${held.id}/approve?wait=30`)).body.status).toBe('succeeded');
    expect(stack.sandbox.effects({ body: '"of":"QUOTED"' })).toHaveLength(1);

    expect((await erase(base.id)).status).toBe(200);
    expect(await dump()).not.toMatch(/QUOTED|\b7654321\b/);
  });

  test('an erased prerequisite is still met, but what would read it is refused', async () => {
    await erase((await bot.run('things.widget', { id: 'past', amount: 1 })).body.id);
    const params = { id: 'later', amount: 1, base: 'past' };
    expect((await bot.run('things.label', params)).body.status).toBe('succeeded');
    const denied = (await bot.run('things.tag', params)).body;
    expect([denied.code, denied.detail]).toEqual(['policy_denied', expect.stringContaining('erased')]);
  });

  test('an admission that raced with the erasure of its prerequisite is decided again', async () => {
    const { id } = (await bot.run('things.widget', { id: 'raced', amount: 1 })).body;
    let answer;
    await sql.begin(async (erasing) => {
      await erasing`select from intentd.erase(${JSON.stringify([id])}::text::json, 'boss', '{}')`;
      answer = bot.submit('things.tag', { id: 'racer', amount: 1, base: 'raced' });
      await until(
        async () =>
          (
            await sql`select from pg_stat_activity
        where datname = current_database() and wait_event_type = 'Lock'`
          ).length,
        { timeoutMs: 2500 },
      );
    });
    expect((await answer).body.code).toBe('policy_denied');
  });

  test("a plan's steps are kept while it runs, and then go from the plan too", async () => {
    const trace = 'fedcba9876543210fedcba9876543210';
    const step = (id, amount, note) => ({ id, action: 'things.widget', params: { id: `PLANNED-${id}`, amount, note } });
    const steps = [
      step('a', 1, 'PLANNED-note'),
      step('b', 500, { $from: 'a.params.note' }),
      step('c', 1, 'PLANNED-unreached'),
    ];
    const request = { key: 'errand', flow: 'PLANNED-flow', reason: 'PLANNED-reason', steps };
    const plan = (await bot.post('/v1/plans?wait=30', request, { traceparent: `00-${trace}-0123456789abcdef-01` }))
      .body;
    const [first, second] = plan.steps.map(({ receipt }) => receipt?.id);
    expect((await erase(first)).body.detail).toContain(plan.id);

    await boss.post(`/v1/receipts/${second}/reject`);
    await until(async () => (await bot.get(`/v1/plans/${plan.id}`)).body.status === 'stopped');
    for (const id of [first, second]) expect((await erase(id)).status).toBe(200);
    expect(await dump()).not.toMatch(new RegExp(`PLANNED|${trace}`));
    expect((await bot.post('/v1/plans', request)).body).toMatchObject({ id: plan.id, replayed: true, diverged: false });

    const anew = { ...request, steps: [steps[0], steps[2]], retry_of: plan.id };
    expect((await bot.post('/v1/plans', { ...anew, flow: 'another' })).body.code).toBe('invalid_reference');
    expect((await bot.post('/v1/plans?wait=30', anew)).body.status).toBe('succeeded');
    expect(effectsOn(stack.sandbox, 'PLANNED-a')).toHaveLength(1);
  });

  test('a late success overturns an erased receipt, and brings no content back', async () => {
    const gate = stack.sandbox.fault({ do: 'gate', when: 'after', path: '/things/slow' });
    const stalled = await stack.start({ role: 'executor' });
    await service.stop();
    const api = await stack.start({ role: 'api' });
    [bot, boss] = [api.as('bot'), api.as('boss')];
    const { id } = (await bot.submit('things.slow', { id: 'LATE', amount: 1 })).body;
    await until(() => effectsOn(stack.sandbox, 'LATE').length);

    // Its lease is ended by hand, as another executor would end it, while the reply is still on its way.
    stalled.signal('SIGSTOP');
    await sql`
      update intentd.states set status = 'unknown', due_at = null, version = version + 1,
        progress = json_build_object('doubt', progress->'open', 'lost', json_build_array(progress->'open'->>'token')) where id = ${id}`;
    await boss.post(`/v1/receipts/${id}/resolve`, { outcome: 'failed', note: 'LATE is not there.' });
    expect((await erase(id)).body.status).toBe('failed');
    gate.release();
    stalled.signal('SIGCONT');

    expect(await bot.reach(id, 'succeeded')).toMatchObject({ overturned: true, erased: true, result: null });
    expect(await dump()).not.toMatch(/\bLATE\b/);
  });
});
