import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { effectsOn } from '../../support/things.ts';
import { fresh } from './workspace.ts';

export function review(it) {
  const hold = async (amount = 500, more = {}) =>
    (await it.bot.run('things.risky', { id: fresh(), amount }, more)).body;
  const decide = (caller, verb, { id }, body) => caller.post(`/v1/receipts/${id}/${verb}`, body);

  test('only the reviewed params run, once', async () => {
    const held = await hold();
    expect(held).toMatchObject({
      status: 'held',
      next: { do: 'wait' },
      decision: { reviews: [{ reason: 'It is large.' }] },
    });
    expect((await it.bot.run('things.risky', { ...held.params, amount: 50_000 })).status).toBe(409);

    const replies = await Promise.all([1, 2, 3, 4].map(() => decide(it.boss, 'approve', held, { note: 'Fine.' })));
    expect(replies.map(({ status, body }) => body.code ?? status).sort()).toEqual([
      200,
      ...Array(3).fill('already_decided'),
    ]);
    expect((await it.bot.reach(held.id, 'succeeded')).decision.decided_by).toEqual(['boss']);
    expect(effectsOn(it.sandbox, held.params.id)).toMatchObject([{ body: { amount: 500 } }]);
  });

  test('approve races reject, cancel and expiry, and the provider agrees with the winner', async () => {
    await Promise.all(
      Array.from({ length: 12 }, async (_, n) => {
        const held = await hold(500, { expires_at: new Date(Date.now() + 1500).toISOString() });
        if (held.code) return expect(held.errors[0].pointer).toBe('/expires_at');
        await sleep(Date.parse(held.expires_at) - Date.now() - 150 + n * 15);
        const verbs = n % 2 ? ['approve', 'reject'] : ['reject', 'approve'];
        const replies = await Promise.all(verbs.map((verb) => decide(it.boss, verb, held)));
        const winners = verbs.filter((_, at) => replies[at].status === 200);
        const { status } = await it.bot.reach(held.id, (receipt) => receipt.final);
        expect({ approve: ['succeeded', 'expired'], reject: ['rejected'], '': ['expired'] }[winners.join()]).toContain(
          status,
        );
        expect(effectsOn(it.sandbox, held.params.id)).toHaveLength(status === 'succeeded' ? 1 : 0);
      }),
    );
  });

  test('a held intent expires by itself', async () => {
    const held = await hold(500, { expires_at: new Date(Date.now() + 2000).toISOString() });
    expect((await it.bot.reach(held.id, 'expired')).next.do).toBe('stop');
    expect((await decide(it.boss, 'approve', held)).body.code).toBe('already_decided');
  });

  test('no agent, viewer or other tenant approves, and a GET changes nothing', async () => {
    const held = await hold();
    const statuses = [];
    for (const id of ['bot', 'viewer', 'acme-boss']) statuses.push((await decide(it.as(id), 'approve', held)).status);
    statuses.push((await it.boss.get(`/v1/receipts/${held.id}/approve`)).status);
    expect(statuses).toEqual([403, 403, 404, 404]);
    expect((await it.bot.get(`/v1/receipts/${held.id}`)).body.status).toBe('held');
  });

  test("each matching rule needs its own reviewers' approval", async () => {
    const held = await hold(90_000);
    expect((await decide(it.as('finance'), 'approve', held)).body.status).toBe('held');
    expect((await decide(it.as('finance'), 'approve', held)).status).toBe(409);
    expect(effectsOn(it.sandbox, held.params.id)).toEqual([]);
    await decide(it.as('legal'), 'approve', held);
    expect((await it.bot.reach(held.id, 'succeeded')).decision.decided_by).toEqual(['finance', 'legal']);
  });

  test('after a rejection, a smaller try under the key is held too', async () => {
    const held = await hold();
    const rejected = (await decide(it.boss, 'reject', held, { note: 'No.' })).body;
    expect(rejected).toMatchObject({ status: 'rejected', error: { message: 'No.' }, next: { do: 'stop' } });
    expect((await it.bot.run('things.risky', held.params)).body).toMatchObject({ id: held.id, replayed: true });
    const smaller = (await it.bot.run('things.risky', { ...held.params, amount: 499 })).body;
    expect(smaller).toMatchObject({ status: 'held', decision: { reviews: [{ rule: 'rejected-before' }] } });
    expect(effectsOn(it.sandbox, held.params.id)).toEqual([]);
  });

  test('repeat: review holds a second effect', async () => {
    const params = { id: fresh(), amount: 1 };
    const first = (await it.bot.run('things.again_reviewed', params)).body;
    const second = (await it.bot.run('things.again_reviewed', params, first.next.with)).body;
    expect([second.status, effectsOn(it.sandbox, params.id).length]).toEqual(['held', 1]);
    expect((await it.boss.post(`/v1/receipts/${second.id}/approve?wait=30`)).body.status).toBe('succeeded');
    expect(effectsOn(it.sandbox, params.id)).toHaveLength(2);
  });

  test('of two operators who saw the same unknown send, one can have it sent again', async () => {
    const id = fresh();
    it.sandbox.fault({ do: 'drop', when: 'after', body: id, times: 2 });
    const unknown = (await it.bot.run('things.bare', { id, amount: 1 })).body;
    const order = { outcome: 'resend', note: 'Not there.', last_send: unknown.attempts[0].started_at };
    expect((await it.boss.post(`/v1/receipts/${unknown.id}/resolve?wait=30`, order)).body.status).toBe('unknown');
    expect((await decide(it.as('finance'), 'resolve', unknown, order)).body.code).toBe('already_decided');
    expect(effectsOn(it.sandbox, id)).toHaveLength(2);
  });

  test('only its submitter or an operator cancels an intent', async () => {
    const held = await hold();
    expect((await decide(it.other, 'cancel', held)).status).toBe(403);
    expect((await decide(it.bot, 'cancel', held)).body.status).toBe('canceled');
    expect((await decide(it.boss, 'cancel', held)).status).toBe(409);
  });

  test('a pause accepts matching intents and sends nothing for them until it is lifted', async () => {
    const pause = (await it.boss.post('/v1/pauses', { action: 'things.paus*', agent: 'bot', note: 'Incident.' })).body;
    const [paused, free] = [fresh(), fresh()];
    const { status, body } = await it.bot.submit('things.pausable', { id: paused, amount: 1 });
    expect(status).toBe(202);
    await it.bot.reach(body.id, (receipt) => receipt.next.message.includes('pause'));
    expect((await it.other.run('things.pausable', { id: free, amount: 1 })).body.status).toBe('succeeded');
    expect(effectsOn(it.sandbox, paused)).toEqual([]);
    expect((await it.boss.get('/v1/pauses')).body.data).toEqual([pause]);

    expect((await it.as('acme-boss').call('DELETE', `/v1/pauses/${pause.id}`)).status).toBe(404);
    expect((await it.boss.call('DELETE', `/v1/pauses/${pause.id}`)).status).toBe(200);
    await it.bot.reach(body.id, 'succeeded');
    expect(effectsOn(it.sandbox, paused)).toHaveLength(1);
  });

  test("a misspelt pause is refused, and a tenant's pause stops no other tenant", async () => {
    const misspelt = await it.boss.post('/v1/pauses', { connector: 'keyd', note: 'n' });
    expect([misspelt.status, misspelt.body.detail]).toEqual([
      422,
      'No connector matches "keyd". Did you mean "keyed"?',
    ]);
    const pause = (await it.as('acme-boss').post('/v1/pauses', { note: 'Everything.' })).body;
    expect((await it.bot.run('things.plain', { id: fresh(), amount: 1 })).body.status).toBe('succeeded');
    await it.boss.call('DELETE', `/v1/pauses/${pause.id}`);
  });
}
