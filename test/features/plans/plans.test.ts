import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectByHand } from '../../support/postgres.ts';
import { hasPostgres } from '../../support/programs.ts';
import { createStack } from '../../support/stack.ts';
import { effectsOn, principal, thing, workspaceOf } from '../../support/things.ts';
import { until } from '../../support/until.ts';
import { bare, counts, statuses, step, threeSteps } from './steps.ts';

const actions = [
  thing('a'),
  bare('bare'),
  thing('brief', { remember: '1ms' }),
  thing('flowing', { scope: 'flow' }),
  thing('capped'),
  thing('after', { needs: { a: { action: 'things.a', key: { id: '${params.id}' } } } }),
];
const rules = [
  { id: 'all', actions: ['*'], agents: ['bot', 'stranger'], effect: 'allow' },
  { id: 'others', actions: ['*'], agents: ['other'], effect: 'allow' },
  { id: 'large', actions: ['*'], when: 'params.amount == 500', effect: 'review' },
  { id: 'unlucky', actions: ['*'], when: 'params.amount == 13', effect: 'deny', reason: 'Unlucky.' },
];
const limits = [{ id: 'cap', actions: ['things.capped'], per: ['params.note'], max: 1, window: '1h' }];
const principals = [
  ...['bot', 'other'].map((id) => principal(id)),
  principal('stranger', 'agent', { tenant: 'far' }),
  principal('boss', 'operator'),
  principal('viewer', 'viewer'),
  principal('far-viewer', 'viewer', { tenant: 'far' }),
];

let stack;
let service;
let sandbox;
let bot;
let boss;

beforeAll(async () => {
  stack = await createStack(workspaceOf(actions, { rules, limits, principals }));
  service = await stack.start();
  ({ sandbox } = stack);
  [bot, boss] = [service.as('bot'), service.as('boss')];
});
afterAll(() => stack?.close());

const run = (key, steps, more = {}, client = bot) => client.post('/v1/plans?wait=30', { key, steps, ...more });
const refuseAtProvider = (item) => sandbox.fault({ do: 'status', when: 'before', status: 400, body: `"${item}"` });
const held = (key) => step('held', `${key}/held`, { amount: 500 });
const settled = async (id) =>
  until(async () => {
    const { body } = await bot.get(`/v1/plans/${id}?wait=30`);
    return body.final && body;
  });
async function approve(plan) {
  await boss.post(`/v1/receipts/${plan.steps.find(({ status }) => status === 'held').receipt.id}/approve`);
  return settled(plan.id);
}

describe('a plan', () => {
  test('runs in order as its submitter, and is replayed in other words', async () => {
    const { key, steps } = threeSteps('plain');
    const first = await run(key, steps, { flow: 'run-1', reason: 'Asked for.' });
    expect([first.status, first.headers.get('location')]).toEqual([200, `/v1/plans/${first.body.id}`]);
    expect(first.body).toMatchObject({
      status: 'succeeded',
      replayed: false,
      diverged: false,
      next: { do: 'continue' },
    });
    expect(first.body.steps[1].receipt).toMatchObject({ agent: 'bot', flow: 'run-1', reason: 'Asked for.' });
    expect(effectsOn(sandbox, 'plain/1')[0].body.note).toBe(first.body.steps[0].receipt.result.id);

    const again = await run(key, steps.with(0, { ...steps[0], params: { note: 'Again', amount: '1', id: 'plain/0' } }));
    expect(again.body).toMatchObject({ id: first.body.id, replayed: true, diverged: false });
    expect(again.headers.get('idempotent-replayed')).toBe('true');
    const other = await run(key, [{ id: 'x', action: 'no.such', params: 7 }]);
    expect(other.body).toMatchObject({ id: first.body.id, replayed: true, diverged: true });
    expect(counts(sandbox, 'plain/0', 'plain/1', 'plain/2')).toEqual([1, 1, 1]);
  });

  test('that is refused starts nothing and takes no key', async () => {
    await bot.run('things.a', { id: 'standing', amount: 2 });
    await bot.run('things.capped', { id: 'full', amount: 1, note: 'full' });
    const cases = [
      [step('two', 'x', { amount: 'many' }), 422, '/steps/1/params/amount'],
      [step('two', 'x', { amount: 13 }), 403, '/steps/1'],
      [step('two', 'standing'), 409, '/steps/1'],
      [step('two', 'x', { note: 'full' }, 'capped'), 403, '/steps/1'],
      [step('two', 'x', {}, 'after'), 409, '/steps/1'],
      [step('two', 'x', {}, 'flowing'), 422, '/flow'],
      [step('two', 'x', {}, 'nothing'), 404, '/steps/1/action'],
      [step('two', 'x', { note: 'a\0b' }), 422, '/steps/1/params/note'],
      [step('one', 'x'), 400, '/steps/1/id'],
      [step('a b', 'x'), 400, '/steps/1/id'],
    ];
    for (const [second, status, pointer] of cases) {
      const reply = await run('refused', [step('one', 'refused/1'), second]);
      expect([reply.status, reply.body.errors[0].pointer]).toEqual([status, pointer]);
    }
    const tooMany = Array.from({ length: 101 }, (_, n) => step(`s${n}`, `refused/${n}`));
    expect((await run('refused', tooMany)).status).toBe(400);
    expect((await run(' ', [step('one', 'refused/1')])).status).toBe(400);
    expect((await run('refused', [step('one', 'refused/1')], {}, boss)).status).toBe(403);
    expect((await bot.get('/v1/receipts?about=refused/1')).body.data).toEqual([]);

    const { body } = await run('refused', [step('one', 'refused/1'), step('two', 'refused/1', {}, 'after')]);
    expect(body).toMatchObject({ status: 'succeeded', replayed: false });
  });

  test('is not refused for room in a limit that has been given back', async () => {
    refuseAtProvider('spent/1');
    await bot.run('things.capped', { id: 'spent/1', amount: 1, note: 'spent' });
    expect((await run('spent', [step('one', 'spent/2', { note: 'spent' }, 'capped')])).body.status).toBe('succeeded');
  });

  test('waits for an approval, then goes on', async () => {
    const { status, body } = await run('review', [held('review'), step('two', 'review/2')]);
    expect([status, body.status, statuses(body), body.next.do]).toEqual([202, 'waiting', ['held', 'pending'], 'wait']);
    await boss.post(`/v1/receipts/${body.steps[0].receipt.id}/approve`);
    await until(() => counts(sandbox, 'review/2')[0]);
  });

  test('waits on an unknown step, and goes on with the result that resolves it', async () => {
    sandbox.fault({ do: 'drop', when: 'after', body: '"doubt/1"' });
    const steps = [step('one', 'doubt/1', {}, 'bare'), step('two', 'doubt/2', { note: { $from: 'one.result.id' } })];
    const { body } = await run('doubt', steps);
    expect([body.status, statuses(body), body.next.do]).toEqual(['waiting', ['unknown', 'pending'], 'escalate']);
    expect((await run('doubt', steps, { retry_of: body.id })).body).toMatchObject({ id: body.id, replayed: true });

    const verdict = { outcome: 'succeeded', note: 'Seen.', result: { id: 'by-hand' } };
    await boss.post(`/v1/receipts/${body.steps[0].receipt.id}/resolve`, verdict);
    expect((await until(() => effectsOn(sandbox, 'doubt/2')[0])).body.note).toBe('by-hand');
    expect(counts(sandbox, 'doubt/1')).toEqual([1]);
  });

  test('stops at a step that is refused when its turn comes, and shows why', async () => {
    const conflict = (await run('late', [held('late'), step('two', 'late/2'), step('three', 'late/3')])).body;
    const lone = await bot.run('things.a', { id: 'late/2', amount: 2 });
    const stopped = await approve(conflict);
    expect([stopped.status, statuses(stopped)]).toEqual(['stopped', ['succeeded', 'denied', 'pending']]);
    expect(stopped.steps[1]).toMatchObject({
      receipt: null,
      problem: { code: 'intent_conflict', receipt: { id: lone.body.id } },
    });
    expect(stopped.next.message).toContain('Done: held. Not done: two, three.');

    const missing = await run('gone', [
      step('one', 'gone/1'),
      step('two', 'gone/2', { note: { $from: 'one.result.no' } }),
    ]);
    expect(missing.body.steps[1].problem.errors[0].pointer).toBe('/steps/1/params/note');

    const limited = (await run('limit', [held('limit'), step('two', 'limit/2', { note: 'limit' }, 'capped')])).body;
    await bot.run('things.capped', { id: 'limit/lone', amount: 1, note: 'limit' });
    const denied = (await approve(limited)).steps[1];
    expect(denied).toMatchObject({
      status: 'denied',
      receipt: { status: 'denied' },
      problem: { code: 'limit_exceeded' },
    });
    expect(counts(sandbox, 'late/2', 'late/3', 'gone/2', 'limit/2')).toEqual([1, 0, 0, 0]);
  });
});

describe('retry_of', () => {
  test('replaces a stopped plan once, and does only what is left', async () => {
    refuseAtProvider('retry/2');
    const steps = [
      step('forgotten', 'retry/0', {}, 'brief'),
      step('flowing', 'retry/1', {}, 'flowing'),
      step('fails', 'retry/2'),
      step('last', 'retry/3'),
    ];
    const stopped = (await run('retry', steps, { flow: 'run-1' })).body;
    expect(statuses(stopped)).toEqual(['succeeded', 'succeeded', 'failed', 'pending']);
    expect(stopped.next).toMatchObject({ do: 'revise', with: { retry_of: stopped.id } });
    expect((await run('retry', steps)).body).toMatchObject({ id: stopped.id, status: 'stopped' });

    const both = await Promise.all([1, 2].map(() => run('retry', steps, { ...stopped.next.with, flow: 'run-2' })));
    const [{ body }] = both;
    expect(both.map((reply) => reply.body.replayed).sort()).toEqual([false, true]);
    expect(both[1].body).toMatchObject({ id: body.id, status: 'succeeded', follows: stopped.id, flow: 'run-1' });
    expect(body.steps[2].receipt.follows).toBe(stopped.steps[2].receipt.id);
    expect(counts(sandbox, 'retry/0', 'retry/1', 'retry/2', 'retry/3')).toEqual([1, 1, 1, 1]);

    expect((await run('retry', steps)).body.id).toBe(body.id);
    const { data } = (await bot.get('/v1/plans?key=retry')).body;
    expect(data.map(({ id, followed_by }) => [id, followed_by])).toEqual([
      [body.id, null],
      [stopped.id, body.id],
    ]);
    expect(data[1].next.with).toBeUndefined();

    for (const [key, client] of [
      ['another-key', bot],
      ['retry', service.as('other')],
    ]) {
      expect((await run(key, steps, { retry_of: stopped.id }, client)).body.code).toBe('invalid_reference');
    }
  });

  test('is needed to try a failed step anew: another plan only replays the failure', async () => {
    refuseAtProvider('anew');
    await run('anew-1', [step('one', 'anew')]);
    expect(statuses((await run('anew-2', [step('one', 'anew')])).body)).toEqual(['failed']);
    expect(counts(sandbox, 'anew')).toEqual([0]);
  });
});

describe('who sees a plan', () => {
  test('its submitter, and the operators and viewers of its tenant', async () => {
    const { body } = await run('mine', [step('one', 'mine')]);
    const seen = {};
    for (const id of ['bot', 'boss', 'viewer', 'other', 'stranger', 'far-viewer']) {
      const [one, listed] = await Promise.all(
        [`/${body.id}`, '?key=mine'].map((to) => service.as(id).get(`/v1/plans${to}`)),
      );
      seen[id] = [one.status, listed.body.data.length];
    }
    const [yes, no] = [
      [200, 1],
      [404, 0],
    ];
    expect(seen).toEqual({ bot: yes, boss: yes, viewer: yes, other: no, stranger: no, 'far-viewer': no });
    expect((await run('mine', [step('one', 'theirs')], {}, service.as('other'))).body.replayed).toBe(false);
  });

  test('lists go newest first, by status and by page', async () => {
    const stranger = service.as('stranger');
    const ids = [];
    for (const [n, amount] of [1, 500, 1].entries()) {
      ids.unshift((await run(`list-${n}`, [step('one', `list-${n}`, { amount })], {}, stranger)).body.id);
    }
    const list = async (query) => (await service.as('far-viewer').get(`/v1/plans?${query}`)).body;
    const page = await list('limit=2');
    const rest = await list(`limit=2&cursor=${page.next_cursor}`);
    expect([...page.data, ...rest.data].map(({ id }) => id)).toEqual(ids);
    expect(rest.next_cursor).toBeNull();
    expect(await list(`limit=2&before=${rest.previous_cursor}`)).toEqual(page);
    expect([(await list('key_prefix=list-')).data.length, (await list('key_prefix=list%25')).data]).toEqual([3, []]);
    expect((await list('status=waiting,stopped')).data.map(({ id }) => id)).toEqual([ids[1]]);
    for (const query of ['status=nice', 'cursor=x', 'limit=0', 'colour=red'])
      expect((await list(query)).status).toBe(400);
  });
});

describe.skipIf(!hasPostgres)('in the ledger', () => {
  let sql;
  beforeAll(() => {
    sql = connectByHand(stack.databaseUrl, { max: 1 });
  });
  afterAll(() => sql.end());

  test('nothing of a plan but its key and step ids outlasts the erasure of its receipts', async () => {
    const more = { flow: 'secret-flow', reason: 'secret reason' };
    const steps = [
      { ...step('one', 'secret/1', { note: 'secret note' }, 'flowing'), reason: 'secret why' },
      held('secret'),
      step('clash', 'secret/2'),
      step('never', 'secret/3'),
    ];
    const waiting = (await run('erased', steps, more)).body;
    const erase = (receipt) => boss.post(`/v1/receipts/${receipt.id}/erase`);
    const early = await erase(waiting.steps[0].receipt);
    expect([early.status, early.body.detail]).toEqual([409, expect.stringContaining(waiting.id)]);

    await bot.run('things.a', { id: 'secret/2', amount: 2, note: 'secret of another' });
    const stopped = await approve(waiting);
    expect((await erase(stopped.steps[0].receipt)).status).toBe(200);
    const rows =
      await sql`select p::text as row from intentd.plans p union all select t::text from intentd.plan_steps t`;
    expect(rows.filter(({ row }) => row.includes(stopped.id))).toHaveLength(5);
    expect(rows.filter(({ row }) => row.includes('secret'))).toEqual([]);
    expect((await run('erased', steps)).body).toMatchObject({ id: stopped.id, diverged: false, flow: null });

    const retry = (flow) => run('erased', steps.slice(0, 2), { retry_of: stopped.id, flow });
    expect((await retry('another')).body.errors[0].pointer).toBe('/flow');
    expect((await retry('secret-flow')).body.status).toBe('succeeded');
    expect(counts(sandbox, 'secret/1')).toEqual([1]);
  });

  test('late proof completes a plan that stopped at its last step, and starts no step of another', async () => {
    refuseAtProvider('proof');
    const short = (await run('proof-short', [step('one', 'proof')])).body;
    const long = (await run('proof-long', [step('one', 'proof'), step('two', 'proof/2')])).body;
    await sql`update intentd.states set status = 'succeeded', overturned = true where id = ${short.steps[0].receipt.id}`;

    await until(
      async () =>
        (await sql`select from intentd.plans where id in (${short.id}, ${long.id}) and waits_on is null`).length === 2,
    );
    expect((await bot.get('/v1/plans?key=proof-short&status=succeeded')).body.data).toHaveLength(1);
    const { body } = await bot.get(`/v1/plans/${long.id}`);
    expect([body.status, statuses(body), body.next.do]).toEqual(['stopped', ['succeeded', 'pending'], 'retry']);
    expect(body.next.message).toContain('later turned out to have happened');
    expect(counts(sandbox, 'proof/2')).toEqual([0]);
  });
});
