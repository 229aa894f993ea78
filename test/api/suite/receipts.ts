import { expect, test } from 'vitest';
import { Receipt, Trail } from '../../../services/contract/receipt.ts';
import { effectsOn } from '../../support/things.ts';
import { decline, fresh } from './workspace.ts';

export function receipts(it) {
  test('a wait that runs out, and a resubmission meanwhile, are 202 and never an error', async () => {
    const params = { id: fresh(), amount: 1 };
    const gate = it.sandbox.fault({ do: 'gate', when: 'after', body: params.id });
    const first = await it.bot.post(
      '/v1/intents',
      { action: 'things.bare', params },
      { prefer: 'respond-async, WAIT=1' },
    );
    await gate.arrived();
    const again = await it.bot.submit('things.bare', params);
    expect([first.status, first.body.next.do, first.body.final]).toEqual([202, 'wait', false]);
    expect([again.status, again.body.id, again.body.status]).toEqual([202, first.body.id, 'running']);
    expect(again.body.attempts).toMatchObject([{ kind: 'send', outcome: null }]);

    const waiting = it.bot.get(`/v1/receipts/${first.body.id}?wait=999`);
    gate.release();
    const { status, body } = await waiting;
    expect([status, Receipt.parse(body).status]).toEqual([200, 'succeeded']);
    expect(effectsOn(it.sandbox, params.id)).toHaveLength(1);
  });

  test('the trail tells the story in order', async () => {
    const params = { id: fresh(), amount: 1 };
    it.sandbox.fault({ do: 'status', when: 'after', status: 500, reply: { oops: true }, body: params.id });
    const { id } = (await it.bot.run('things.plain', params)).body;
    await it.other.run('things.plain', { ...params, note: 'again' });
    await it.bot.run('things.plain', { ...params, amount: 2 });

    const { data } = Trail.parse((await it.boss.get(`/v1/receipts/${id}/events`)).body);
    const attempt = ['attempt_started', 'attempt_finished'];
    expect(data.map(({ type }) => type)).toEqual(['admitted', ...attempt, ...attempt, 'replayed', 'conflict']);
    expect(data[2]).toMatchObject({ data: { outcome: 'uncertain' }, content: { response: { body: { oops: true } } } });
    expect(data[5]).toMatchObject({ actor: 'other', data: { count: 1 }, content: { ignored: ['/params/note'] } });
    expect(data[6].content.diff).toEqual([{ pointer: '/params/amount', recorded: 1, submitted: 2 }]);

    const own = (await it.bot.get(`/v1/receipts/${id}/events`)).body.data;
    expect([own[5].content, own[6].content]).toEqual([null, data[6].content]);
  });

  test('lists are newest first, filtered and paged', async () => {
    const flow = fresh();
    const made = [];
    for (const action of ['things.plain', 'things.bare', 'things.whole', 'things.plain', 'things.risky']) {
      const id = fresh();
      if (made.length === 3) decline(it.sandbox, id);
      made.unshift((await it.bot.run(action, { id, amount: 54321 }, { flow })).body);
    }
    const list = async (query, caller = it.boss) => (await caller.get(`/v1/receipts?flow=${flow}&${query}`)).body;
    const places = async (query, caller) =>
      (await list(query, caller)).data.map(({ id }) => made.findIndex((r) => r.id === id));

    expect(await places('')).toEqual([0, 1, 2, 3, 4]);
    expect(await places('status=failed,held')).toEqual([0, 1]);
    expect(await places('status=succeeded&action=things.plain')).toEqual([4]);
    expect(await places('connector=bare')).toEqual([3]);
    expect(await places(`about=${made[3].params.id}`)).toEqual([3]);
    expect(await places('about=54321')).toEqual([2]);
    expect(await places(`since=${made[1].created_at}`)).toEqual([0, 1]);
    expect(await places('agent=other')).toEqual([]);
    expect(await places('', it.other)).toEqual([]);
    expect(await places('agent=bot', it.other)).toEqual([]);
    expect(await places('', it.as('acme-boss'))).toEqual([]);

    const { next_cursor } = await list('limit=3', it.bot);
    expect(await places(`limit=3&cursor=${next_cursor}`, it.bot)).toEqual([3, 4]);
    expect((await list('limit=5')).next_cursor).toBeNull();
  });

  test.each([
    'status=done',
    'limit=0',
    'limit=x',
    'since=yesterday',
    'cursor=x',
    'stauts=held',
    'flow=%00',
    'flow=a&flow=b',
  ])('the query %s is refused', async (query) => {
    const { status, body } = await it.boss.get(`/v1/receipts?${query}`);
    expect([status, body.code]).toEqual([400, 'malformed_request']);
  });

  test.each(['/v1/receipts/nope', '/v1/receipts/%00', `/v1/receipts/rcpt_${'0'.repeat(32)}/events`, '/v1/nothing'])(
    '%s is not found',
    async (path) => {
      const { status, body } = await it.boss.get(path);
      expect([status, body.code]).toEqual([404, 'not_found']);
    },
  );

  test('health needs no token, and status tells of the workspace and the backlog', async () => {
    expect([(await it.as().get('/healthz')).status, (await it.as().get('/readyz')).status]).toEqual([200, 200]);
    const held = (await it.bot.run('things.risky', { id: fresh(), amount: 500 })).body;
    const { body } = await it.as('viewer').get('/v1/status');
    expect(body).toMatchObject({ policy: held.decision.policy, load_error: null });
    expect(body.backlog.held).toBeGreaterThan(0);
    expect((await it.as('acme-boss').get('/v1/status')).body.backlog.held).toBe(0);
  });
}
