import { expect, test } from 'vitest';
import { effectsOn } from '../../support/things.ts';
import { until } from '../../support/until.ts';
import { decline, fresh } from './workspace.ts';

export function limits(it) {
  const spend = (who, amount, id = fresh(), agent = it.bot) => agent.run('things.capped', { id, who, amount });

  test('a budget counts each intent once, and a refusal says what is left', async () => {
    const [who, id] = [fresh(), fresh()];
    const first = (await spend(who, 60, id)).body;
    expect((await spend(who, 60, id)).body.replayed).toBe(true);

    const { status, body } = await spend(who, 41);
    expect([status, body.code, body.receipt.decision.rules]).toEqual([403, 'limit_exceeded', ['budget']]);
    expect(body.limit).toMatchObject({ id: 'budget', max: 100, used: 60, left: 40, requested: 41 });
    expect(Date.parse(body.limit.more_at)).toBe(Date.parse(first.updated_at) + 3_600_000);
    expect(body.detail).toContain('40 of 100 left');

    expect((await spend(who, 40)).body.status).toBe('succeeded');
    expect((await spend(who, -50)).body.code).toBe('policy_denied');
    expect((await spend(fresh(), 100)).body.status).toBe('succeeded');
    expect((await spend(who, 100, fresh(), it.as('foreign'))).body.status).toBe('succeeded');
  });

  test('many that pass one check together do not break the budget', async () => {
    const who = fresh();
    const ids = Array.from({ length: 40 }, fresh);
    const replies = await Promise.all(ids.map((id) => spend(who, 10, id)));
    expect(replies.filter(({ status }) => status === 403)).toHaveLength(30);
    expect(ids.flatMap((id) => effectsOn(it.sandbox, id))).toHaveLength(10);
  });

  test('what ends with no effect is given back, and what is under way is not', async () => {
    const [who, declined, slow] = [fresh(), fresh(), fresh()];
    decline(it.sandbox, declined);
    expect((await spend(who, 100, declined)).body.status).toBe('failed');
    const gate = it.sandbox.fault({ do: 'gate', when: 'before', body: slow });
    const running = spend(who, 100, slow);
    await gate.arrived();
    expect((await spend(who, 1)).body.code).toBe('limit_exceeded');
    gate.release();
    expect((await running).body.status).toBe('succeeded');
  });

  test('a window runs from the success, however long the intent took', async () => {
    const id = fresh();
    it.sandbox.fault({ do: 'delay', ms: 1700, when: 'before', body: id });
    const first = it.bot.run('things.rolling', { id, amount: 1 });
    await until(async () => (await it.bot.get(`/v1/receipts?about=${id}`)).body.data.length);
    const second = await until(async () => {
      const { status, body } = await it.bot.run('things.rolling', { id: fresh(), amount: 1 });
      return status === 200 && body;
    });
    expect(Date.parse(second.created_at) - Date.parse((await first).body.updated_at)).toBeGreaterThanOrEqual(1490);
  });

  test('a look-alike under an invented id is held', async () => {
    expect((await it.bot.run('things.watched', { id: fresh(), amount: 847 })).body.status).toBe('succeeded');
    const id = fresh();
    const { status, body } = await it.bot.run('things.watched', { id, amount: 847 });
    expect([status, body.status, body.decision.rules]).toEqual([202, 'held', ['open', 'alike']]);
    expect(effectsOn(it.sandbox, id)).toEqual([]);
  });

  test('a refund needs its charge, and refunds never exceed it', async () => {
    const of = fresh();
    const refund = (amount, agent = it.bot) => agent.run('things.refund', { id: fresh(), of, amount });
    const early = await refund(1);
    expect([early.status, early.body.code]).toEqual([409, 'prerequisite_missing']);
    decline(it.sandbox, of);
    const failed = (await it.bot.run('things.plain', { id: of, amount: 100 })).body;
    expect((await refund(1)).body.code).toBe('prerequisite_missing');

    await it.bot.run('things.plain', { id: of, amount: 100 }, { retry_of: failed.id });
    expect((await refund(1, it.as('foreign'))).body.code).toBe('prerequisite_missing');
    expect((await refund(70)).body.status).toBe('succeeded');
    expect((await refund(31)).body.limit).toMatchObject({ left: 30, more_at: null });
    expect((await refund(30)).body.status).toBe('succeeded');
  });
}
