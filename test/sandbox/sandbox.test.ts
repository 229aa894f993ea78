import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { startSandbox } from '../../services/sandbox/sandbox.ts';
import { until } from '../support/until.ts';

let sandbox;
beforeEach(async () => {
  sandbox = await startSandbox();
});
afterEach(() => sandbox.close());

async function call(method, path, body, headers = {}, signal = undefined) {
  const response = await fetch(sandbox.url + path, { method, headers, signal, body: body && JSON.stringify(body) });
  return { status: response.status, headers: Object.fromEntries(response.headers), body: await response.json() };
}
const get = async (path) => (await call('GET', path)).body;
const order = { order_id: 'ord_1', customer: 'cus_7', amount: 84700, currency: 'usd', reference: 'ref_1' };
const charge = (key, changes = {}, signal = undefined) =>
  call('POST', '/charges', { ...order, ...changes }, key ? { 'idempotency-key': key } : {}, signal);
const outcomes = () => sandbox.requests().map(({ outcome }) => outcome);

describe('the shop', () => {
  test('each call without a key is a new effect, recorded in full', async () => {
    const first = await call('POST', '/charges', order, { traceparent: '00-ab-cd-01' });
    await charge(null);
    expect(first).toMatchObject({ status: 201, body: { ...order, id: 'ch_1', status: 'succeeded' } });
    expect(sandbox.effects()).toMatchObject([
      {
        kind: 'charge',
        path: '/charges',
        body: order,
        key: null,
        reference: 'ref_1',
        headers: { traceparent: '00-ab-cd-01' },
      },
      { id: 'ch_2', at: expect.any(Number) },
    ]);
  });

  test('a key replays its answer, and refuses other bytes', async () => {
    const first = await charge('k');
    expect(await charge('k')).toMatchObject({
      status: 201,
      body: first.body,
      headers: { 'idempotent-replayed': 'true' },
    });
    expect((await charge('k', { amount: 1 })).status).toBe(422);
    expect(sandbox.effects()).toHaveLength(1);
    expect(outcomes()).toEqual(['effect', 'replayed', 'refused']);
  });

  test('a decline is stored under its key, and a malformed request is not', async () => {
    const declined = { customer: 'cus_declined' };
    expect((await charge('a', declined)).status).toBe(402);
    await call('POST', '/customers/cus_declined/top_up');
    expect((await charge('a', declined)).status).toBe(402);
    expect((await charge('b', { amount: -1 })).status).toBe(400);
    expect(sandbox.effects()).toEqual([]);
    expect((await charge('b', declined)).status).toBe(201);
  });

  test('charges are found by reference and id, and move their order', async () => {
    expect(await get('/orders/a%2Fb')).toMatchObject({ id: 'a/b', status: 'unpaid' });
    const { body } = await call('POST', '/orders/a%2Fb/charges', { amount: 500, reference: 'r' });
    expect((await get('/charges?reference=r')).data).toEqual([body]);
    expect((await get('/charges?reference=other')).data).toEqual([]);
    expect((await get('/refunds?reference=r')).data).toEqual([]);
    expect(await get(`/charges/${body.id}`)).toEqual(body);
    expect((await call('GET', '/charges/ch_9')).status).toBe(404);
    expect((await get('/orders/a%2Fb')).status).toBe('paid');
    await call('POST', '/refunds', { order_id: 'a/b', amount: 500 });
    expect((await get('/orders/a%2Fb')).status).toBe('refunded');
  });

  test('a payout is accepted, and later paid or failed', async () => {
    const payout = (reference, more) => call('POST', '/payouts', { amount: 5, reference, settle_ms: 20, ...more });
    const status = async (reference) => (await get(`/payouts?reference=${reference}`)).data[0].status;
    expect(await payout('good')).toMatchObject({ status: 202, body: { status: 'pending' } });
    await payout('bad', { destination: 'acct_closed' });
    await payout('slow', { settle_ms: 3_600_000 });
    await until(async () => (await status('bad')) !== 'pending');
    expect([await status('good'), await status('bad'), await status('slow')]).toEqual(['paid', 'failed', 'pending']);
    expect(sandbox.effects({ reference: 'bad' })).toEqual([]);
  });

  test('things take any body, and effects are filtered and counted', async () => {
    await call('POST', '/things/booking', { seat: '4A', reference: 'r' });
    await fetch(`${sandbox.url}/things/form?reference=f`, { method: 'POST', body: new URLSearchParams({ a: 'b c' }) });
    await call('POST', '/emails', { to: 'a@example.com' });
    expect((await get('/things/booking?reference=r')).data).toMatchObject([{ seat: '4A' }]);
    expect(sandbox.effects({ reference: 'f' })).toMatchObject([{ kind: 'form', body: { a: 'b c' } }]);
    expect(sandbox.effects({ body: '4A' })).toMatchObject([{ kind: 'booking' }]);
    expect(await get('/_effects?kind=email')).toMatchObject({
      count: 1,
      data: [{ kind: 'email' }],
      totals: { effects: 3, requests: 4, kinds: { booking: 1, form: 1, email: 1 } },
    });
    expect(await get('/_requests?outcome=read&limit=0')).toMatchObject({ count: 1, data: [] });
  });

  test('it forgets the oldest, and still counts them', async () => {
    await sandbox.close();
    sandbox = await startSandbox({ keep: 2 });
    for (const name of 'abcdefg') await charge(name, { reference: name });
    expect(sandbox.effects().map(({ key }) => key)).toEqual(['f', 'g']);
    expect((await get('/charges?reference=a')).data).toEqual([]);
    expect(sandbox.totals().effects).toBe(7);
  });
});

describe('faults', () => {
  const effectsBy = [
    ['before', 0],
    ['after', 1],
  ];

  test.each(effectsBy)('a connection that is dropped or broken %s the commit', async (when, effects) => {
    for (const kind of ['drop', 'broken']) {
      sandbox.fault({ do: kind, when });
      await expect(charge(kind)).rejects.toThrow();
      expect(sandbox.effects({ key: kind })).toHaveLength(effects);
      expect((await charge(kind)).status).toBe(201);
      expect(sandbox.effects({ key: kind })).toHaveLength(1);
    }
  });

  test.each(effectsBy)('a hang %s the commit lasts until the caller leaves', async (when, effects) => {
    const fault = sandbox.fault({ do: 'hang', when });
    const caller = new AbortController();
    const reply = charge('k', {}, caller.signal).catch((error) => error.name);
    await fault.arrived();
    caller.abort();
    expect(await reply).toBe('AbortError');
    await until(() => fault.held === 0);
    expect(sandbox.effects()).toHaveLength(effects);
  });

  test.each(effectsBy)('a status %s the commit', async (when, effects) => {
    const answer = { status: 429, headers: { 'retry-after': '2' } };
    sandbox.fault({ do: 'status', when, ...answer, reply: { slow: true } });
    expect(await charge('k')).toMatchObject({ ...answer, body: { slow: true } });
    expect(sandbox.effects()).toHaveLength(effects);
  });

  test('a gate before the commit holds the key, and the effect happens even if the caller has left', async () => {
    const gate = sandbox.fault({ do: 'gate', when: 'before' });
    const caller = new AbortController();
    const first = charge('k', {}, caller.signal).catch(() => {});
    await gate.arrived();
    caller.abort();
    await first;
    expect((await charge('k')).status).toBe(409);
    expect(sandbox.effects()).toEqual([]);
    gate.release();
    expect((await charge('k')).status).toBe(201);
    expect(outcomes()).toEqual(['effect', 'refused', 'replayed']);
  });

  test('a gate after the commit, worked over HTTP', async () => {
    const { body: gate } = await call('POST', '/_faults', { do: 'gate', when: 'after' });
    const reply = charge('k');
    await until(async () => (await get(`/_faults/${gate.id}`)).held === 1);
    expect(sandbox.effects()).toHaveLength(1);
    await call('DELETE', `/_faults/${gate.id}`);
    expect((await reply).status).toBe(201);
  });

  test('a delay ends by itself, or when faults are cleared', async () => {
    const short = sandbox.fault({ do: 'delay', when: 'before', ms: 5 });
    const long = sandbox.fault({ do: 'delay', when: 'before', ms: 3_600_000 });
    expect([(await charge('a')).status, short.hits]).toEqual([201, 1]);
    const reply = charge('b');
    await long.arrived();
    expect(sandbox.effects({ key: 'b' })).toEqual([]);
    await call('DELETE', '/_faults');
    expect((await reply).status).toBe(201);
  });

  test('huge and unstorable replies still carry the charge', async () => {
    sandbox.fault({ do: 'huge', when: 'after', bytes: 200_000 });
    sandbox.fault({ do: 'unstorable', when: 'after' });
    const { body } = await charge(null);
    expect([body.id, body.padding.length]).toEqual(['ch_1', 200_000]);
    expect((await charge(null)).body).toMatchObject({ id: 'ch_2', memo: expect.stringMatching(/\0.*\p{Cs}/u) });
  });

  test('a fault strikes only what it matches, as often as it says', async () => {
    sandbox.fault({
      do: 'status',
      status: 503,
      when: 'before',
      method: 'POST',
      path: '/char*',
      body: 'cus_9',
      times: 2,
    });
    const match = () => charge(null, { customer: 'cus_9' });
    const others = [
      () => charge(null),
      () => call('PUT', '/charges', ['cus_9']),
      () => call('POST', '/emails', { to: 'cus_9' }),
    ];
    const statuses = [];
    for (const send of [...others, match, match, match]) statuses.push((await send()).status);
    expect(statuses).toEqual([201, 404, 201, 503, 503, 201]);
  });

  test('a probability gives the same run for the same seed', async () => {
    const run = async (seed) => {
      sandbox.clearFaults();
      sandbox.fault({ do: 'status', status: 503, when: 'before', probability: 0.5, seed });
      const statuses = [];
      while (statuses.length < 20) statuses.push((await charge(null)).status);
      return statuses;
    };
    const first = await run(1);
    expect(new Set(first)).toEqual(new Set([201, 503]));
    expect(await run(1)).toEqual(first);
    expect(await run(2)).not.toEqual(first);
  });

  test('a misspelt fault or filter is refused, never ignored', async () => {
    expect(() => sandbox.fault({ do: 'drop', when: 'after', paht: '/x' })).toThrow('paht');
    expect(() => sandbox.effects({ knid: 'charge' })).toThrow('knid');
    expect((await call('POST', '/_faults', { do: 'drop' })).body.error.message).toContain('when');
  });

  test('closing ends the requests that are held', async () => {
    const gate = sandbox.fault({ do: 'gate', when: 'after' });
    const reply = charge('k').catch(() => 'dropped');
    await gate.arrived();
    await sandbox.close();
    expect(await reply).toBe('dropped');
  });
});
