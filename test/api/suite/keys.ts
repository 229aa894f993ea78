import { expect, test } from 'vitest';
import { effectsOn } from '../../support/things.ts';
import { until } from '../../support/until.ts';
import { decline, fresh } from './workspace.ts';

export function keys(it) {
  test('an intent becomes one effect under its ref, and a receipt', async () => {
    const id = fresh();
    const { status, headers, body } = await it.bot.run(
      'things.plain',
      { id, amount: 5 },
      { flow: 'f', reason: 'Why.' },
    );
    expect(status).toBe(200);
    expect(headers.get('location')).toBe(`/v1/receipts/${body.id}`);
    expect(headers.get('idempotent-replayed')).toBeNull();
    expect(body).toMatchObject({
      status: 'succeeded',
      final: true,
      agent: 'bot',
      flow: 'f',
      result: { item: id, amount: 5 },
      guarantee: 'provider_key',
      decision: { effect: 'allow', rules: ['open'], decided_by: [] },
      attempts: [{ kind: 'send', outcome: 'succeeded', detail: '201' }],
      next: { do: 'continue' },
      replayed: false,
    });
    expect(effectsOn(it.sandbox, id)).toMatchObject([{ key: body.ref }]);
  });

  test('four wordings at once, each under a new flow, are one effect', async () => {
    const id = fresh();
    const send = (note) => it.bot.run('things.bare', { id, amount: 1, note }, { flow: note });
    const replies = await Promise.all(['a', 'b', 'c', 'd'].map(send));
    const replays = replies.filter(({ body }) => body.replayed);
    expect(replays.map(({ body }) => body.ignored)).toEqual(Array(3).fill(['/params/note']));
    expect(replays[0].headers.get('idempotent-replayed')).toBe('true');
    expect(new Set(replies.map(({ body }) => `${body.id} ${body.status}`)).size).toBe(1);
    expect(effectsOn(it.sandbox, id)).toHaveLength(1);
  });

  test('member order, 1.0, NFD and a sorted list are the same intent', async () => {
    const id = fresh();
    const first = await it.bot.run('things.plain', { id: `${id}é`, amount: 1, tags: ['a', 'b'] });
    const text = `{"params":{"tags":["b","a"],"amount":1.0,"id":"${id}e\\u0301"},"action":"things.plain"}`;
    expect((await it.bot.post('/v1/intents', text)).body).toMatchObject({ id: first.body.id, replayed: true });
  });

  test('another material value under the key is a conflict with its diff', async () => {
    const [id, second] = [fresh(), fresh()];
    const first = await it.bot.run('things.plain', { id, amount: 500 });
    await it.bot.run('things.plain', { id: second, amount: 500 });
    const { status, headers, body } = await it.bot.run('things.plain', { id, amount: 700, note: 'n' });
    expect([status, headers.get('content-type')]).toEqual([409, 'application/problem+json']);
    expect(body).toMatchObject({ code: 'intent_conflict', status: 409, receipt: { id: first.body.id } });
    expect(body.diff).toEqual([{ pointer: '/params/amount', recorded: 500, submitted: 700 }]);
    expect([id, second].map((one) => effectsOn(it.sandbox, one).length)).toEqual([1, 1]);
  });

  test('another tool of the same key space is a conflict', async () => {
    const id = fresh();
    await it.bot.run('things.card', { id, amount: 1 });
    const { body } = await it.bot.run('things.wallet', { id, amount: 1 });
    expect(body.diff).toEqual([{ pointer: '/action', recorded: 'things.card', submitted: 'things.wallet' }]);
    expect(effectsOn(it.sandbox, id)).toHaveLength(1);
  });

  test('a decline is replayed, and retry_of tries once more under a new ref', async () => {
    const params = { id: fresh(), amount: 1 };
    decline(it.sandbox, params.id);
    const failed = (await it.bot.run('things.plain', params)).body;
    expect(failed).toMatchObject({ status: 'failed', error: { response: { status: 402 } }, next: { do: 'revise' } });
    expect((await it.bot.run('things.plain', params)).body).toMatchObject({ id: failed.id, replayed: true });

    const retries = await Promise.all([1, 2, 3].map(() => it.bot.run('things.plain', params, failed.next.with)));
    const retried = retries[0].body;
    expect(retries.map(({ body }) => body.id)).toEqual(Array(3).fill(retried.id));
    expect(retried).toMatchObject({ status: 'succeeded', follows: failed.id });
    expect(retried.ref).not.toBe(failed.ref);
    expect((await it.bot.get(`/v1/receipts/${failed.id}`)).body.followed_by).toBe(retried.id);
    expect((await it.bot.run('things.plain', params)).body.id).toBe(retried.id);
    expect(effectsOn(it.sandbox, params.id)).toHaveLength(1);
  });

  test('a reference to an intent of another key is refused', async () => {
    const elsewhere = (await it.bot.run('things.again', { id: fresh(), amount: 1 })).body;
    const { status, body } = await it.bot.run('things.again', { id: fresh(), amount: 1 }, { repeat_of: elsewhere.id });
    expect([status, body.code, body.errors[0].pointer]).toEqual([422, 'invalid_reference', '/repeat_of']);
  });

  test('repeat_of is denied by default, and otherwise gives one more effect for each reference', async () => {
    const once = { id: fresh(), amount: 1 };
    const done = (await it.bot.run('things.plain', once)).body;
    const denied = await it.bot.run('things.plain', once, { repeat_of: done.id });
    expect([denied.status, denied.body.code, denied.body.receipt.status]).toEqual([403, 'repeat_denied', 'denied']);
    expect((await it.bot.run('things.plain', once)).body.id).toBe(done.id);

    const params = { id: fresh(), amount: 1 };
    const ids = [(await it.bot.run('things.again', params)).body.id];
    for (let n = 0; n < 3; n++) ids.push((await it.bot.run('things.again', params, { repeat_of: ids[n] })).body.id);
    expect((await it.bot.run('things.again', params, { repeat_of: ids[0] })).body).toMatchObject({
      id: ids[1],
      replayed: true,
    });
    expect([once, params].map(({ id }) => effectsOn(it.sandbox, id).length)).toEqual([1, 4]);
  });

  test('once remember has passed, the key is free, under a new ref', async () => {
    const params = { id: fresh(), amount: 1 };
    const first = (await it.bot.run('things.brief', params)).body;
    const second = await until(async () => {
      const { body } = await it.bot.run('things.brief', params);
      return !body.replayed && body;
    });
    expect(Date.parse(second.created_at) - Date.parse(first.updated_at)).toBeGreaterThanOrEqual(300);
    expect(effectsOn(it.sandbox, params.id).map(({ key }) => key)).toEqual([first.ref, second.ref]);
  });

  test('scope and key: all say how far a key reaches', async () => {
    const params = { id: fresh(), amount: 1 };
    const replayed = async (agent, action, changed = {}, more = {}) =>
      (await agent.run(action, { ...params, ...changed }, more)).body.replayed;
    expect([await replayed(it.bot, 'things.plain'), await replayed(it.other, 'things.plain')]).toEqual([false, true]);
    expect(await replayed(it.as('foreign'), 'things.plain')).toBe(false);
    expect([await replayed(it.bot, 'things.mine'), await replayed(it.other, 'things.mine')]).toEqual([false, false]);
    for (const [flow, expected] of [
      ['a', false],
      ['b', false],
      ['a', true],
    ]) {
      expect(await replayed(it.bot, 'things.flowing', {}, { flow })).toBe(expected);
    }
    expect((await it.bot.run('things.flowing', params)).body.errors).toMatchObject([{ pointer: '/flow' }]);
    for (const [changed, expected] of [
      [{}, false],
      [{ note: 'n' }, true],
      [{ amount: 2 }, false],
    ]) {
      expect(await replayed(it.bot, 'things.whole', changed)).toBe(expected);
    }
    expect(effectsOn(it.sandbox, params.id)).toHaveLength(8);
  });

  test('an Idempotency-Key always gets its first receipt, and never replaces the key', async () => {
    const params = { id: fresh(), amount: 1 };
    const send = (key, more = {}, agent = it.bot) =>
      agent.post('/v1/intents?wait=30', { action: 'things.again', params, ...more }, { 'idempotency-key': key });
    const first = (await send(params.id)).body;
    expect((await send(`${params.id}2`)).body.id).toBe(first.id);
    const repeat = (await it.bot.run('things.again', params, { repeat_of: first.id })).body;

    expect((await send(`"${params.id}"`)).body.id).toBe(first.id);
    expect((await send(`${params.id}2`)).body.id).toBe(first.id);
    expect((await send(params.id, {}, it.other)).body.id).toBe(repeat.id);
    for (const more of [
      { params: { ...params, amount: 2 } },
      { params: { ...params, id: fresh() } },
      { repeat_of: repeat.id },
    ]) {
      const { status, body } = await send(params.id, more);
      expect([status, body.code]).toEqual([422, 'idempotency_key_reused']);
    }
    expect(effectsOn(it.sandbox, params.id)).toHaveLength(2);
  });

  test('a dry run tells what would happen, and starts nothing', async () => {
    const params = { id: fresh(), amount: 1 };
    const would = async (action, sent) => {
      const { status, body } = await it.bot.run(action, sent, { dry_run: true });
      expect([status, body.dry_run]).toEqual([200, true]);
      return body.would;
    };
    const foreseen = await would('things.plain', params);
    expect(foreseen).toMatchObject({ status: 'queued', replayed: false });
    expect((await would('things.plain', { id: params.id })).code).toBe('invalid_params');
    expect((await would('things.guarded', { ...params, amount: 666 })).code).toBe('policy_denied');
    expect((await it.boss.get(`/v1/receipts?about=${params.id}`)).body.data).toEqual([]);

    const real = (await it.bot.run('things.plain', params)).body;
    expect(real).toMatchObject({ replayed: false, ref: foreseen.ref });
    expect(await would('things.plain', params)).toMatchObject({ id: real.id, replayed: true });
    expect(effectsOn(it.sandbox, params.id)).toHaveLength(1);
  });

  test('the eleventh fruitless try in an hour is refused, and a replay never is', async () => {
    const id = fresh();
    decline(it.sandbox, id, 10);
    for (let amount = 1; amount <= 10; amount++) await it.bot.run('things.plain', { id, amount });
    const { status, headers, body } = await it.bot.run('things.plain', { id, amount: 11 });
    expect([status, body.code]).toEqual([429, 'too_many_tries']);
    expect(Number(headers.get('retry-after'))).toBeGreaterThan(3000);
    expect((await it.bot.run('things.plain', { id, amount: 3 })).body).toMatchObject({
      status: 'failed',
      replayed: true,
    });
    expect((await it.other.run('things.plain', { id, amount: 11 })).body.status).toBe('succeeded');
  });

  test('a lost reply is resent under the provider key, or else ends unknown', async () => {
    const [keyed, bare] = [fresh(), fresh()];
    for (const id of [keyed, bare]) it.sandbox.fault({ do: 'drop', when: 'after', body: id });
    const resent = (await it.bot.run('things.plain', { id: keyed, amount: 1 })).body;
    expect(resent.attempts.map(({ outcome }) => outcome)).toEqual(['uncertain', 'succeeded']);
    const unknown = await it.bot.run('things.bare', { id: bare, amount: 1 });
    expect([unknown.status, unknown.body.status, unknown.body.next.do]).toEqual([202, 'unknown', 'escalate']);
    expect(
      (await it.bot.run('things.bare', { id: bare, amount: 1 }, { retry_of: unknown.body.id })).body.replayed,
    ).toBe(true);
    expect([keyed, bare].map((id) => effectsOn(it.sandbox, id).length)).toEqual([1, 1]);
  });
}
