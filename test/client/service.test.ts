import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../services/client/index.ts';
import { createStack } from '../support/stack.ts';
import { allowAll, effectsOn, thing, workspaceOf } from '../support/things.ts';
import { until } from '../support/until.ts';

const actions = [
  thing('charge'),
  thing('mail', { execute: { connector: 'bare' } }),
  thing('ping', { remember: '1ms' }),
];
const review = { id: 'large', actions: ['things.charge'], when: 'params.amount > 1000', effect: 'review' };
let stack;
let service;
let bot;
let boss;

beforeAll(async () => {
  stack = await createStack(workspaceOf(actions, { rules: [allowAll, review] }));
  service = await stack.start();
  bot = createClient({ url: service.url, token: 'bot-token' });
  boss = createClient({ url: service.url, token: 'boss-token' });
});
afterAll(() => stack.close());

const intent = (kind, id, amount = 5) => ({ action: `things.${kind}`, params: { id, amount } });
const held = async (id) => (await bot.submit(intent('charge', id, 5000))).data.id;

async function unknown(id) {
  stack.sandbox.fault({ when: 'after', do: 'drop', body: id, times: 'always' });
  const { data } = await bot.run(intent('mail', id));
  expect(data.status).toBe('unknown');
  return data.id;
}

/** A client that loses its first change: the request itself, or the reply, once `meanwhile` has run. */
function losing(what, id, meanwhile = async () => {}) {
  let changes = 0;
  const lossy = async (url, init) => {
    if (init.method === 'GET' || ++changes > 1) return fetch(url, init);
    if (what === 'reply') await (await fetch(url, init)).text();
    await meanwhile();
    throw new TypeError('fetch failed');
  };
  return createClient({ url: service.url, token: `${id}-token`, fetch: lossy });
}

test('run waits through a review, and gives a conflict as a value', async () => {
  const running = bot.run(intent('charge', 'reviewed', 5000));
  const { id } = await until(async () => (await boss.receipts({ status: ['held'], about: 'reviewed' })).data.data[0]);
  await boss.approve(id, { note: 'Fine.' });
  expect((await running).data).toMatchObject({ id, status: 'succeeded', replayed: false });
  expect((await bot.run(intent('charge', 'reviewed', 6))).problem).toMatchObject({
    code: 'intent_conflict',
    diff: [{ pointer: '/params/amount', recorded: 5000, submitted: 6 }],
  });
});

test('runPlan waits through a review, and returns when a step is unknown', async () => {
  stack.sandbox.fault({ when: 'after', do: 'drop', body: 'plan-mail' });
  const steps = [
    { id: 'charge', ...intent('charge', 'plan-charge', 5000) },
    { id: 'mail', ...intent('mail', 'plan-mail') },
  ];
  const running = losing('reply', 'bot').runPlan({ key: 'fulfil', steps });
  const { id } = await until(async () => (await bot.plans({ key: 'fulfil' })).data.data[0].steps[0].receipt);
  await boss.approve(id);
  expect((await running).data).toMatchObject({
    status: 'waiting',
    replayed: true,
    steps: [{ status: 'succeeded' }, { status: 'unknown' }],
  });
  expect(effectsOn(stack.sandbox, 'plan-charge')).toHaveLength(1);
});

test('a dry run starts nothing', async () => {
  expect((await bot.dryRun(intent('charge', 'dry', 5000))).data.would.status).toBe('held');
  expect((await bot.receipts({ about: 'dry' })).data.data).toEqual([]);
});

test('a lost reply is safe even when the action has already forgotten the key', async () => {
  const { data } = await losing('reply', 'bot').run(intent('ping', 'forgotten'));
  expect(data).toMatchObject({ status: 'succeeded', replayed: true });
  expect(effectsOn(stack.sandbox, 'forgotten')).toHaveLength(1);
});

test.each(['request', 'reply'])('an operator call whose %s is lost takes effect once, and says so', async (what) => {
  const client = () => losing(what, 'boss');
  expect((await client().approve(await held(`approve-${what}`))).data.decision.decided_by).toEqual(['boss']);
  expect((await client().reject(await held(`reject-${what}`))).data.status).toBe('rejected');
  expect((await losing(what, 'bot').cancel(await held(`cancel-${what}`))).data.status).toBe('canceled');
  const settled = await client().resolve(await unknown(`resolve-${what}`), { outcome: 'succeeded', note: 'Seen.' });
  expect(settled.data.status).toBe('succeeded');
  expect((await bot.proof(settled.data.id)).data.jws.split('.')).toHaveLength(3);
  expect((await client().erase(settled.data.id)).data).toMatchObject({ erased: true, params: null });

  const { data: pause } = await client().pause({ agent: 'other', note: 'Incident.' });
  expect((await boss.pauses()).data.data).toEqual([pause]);
  expect(await client().resume(pause.id)).toEqual({ data: null });
  expect((await boss.pauses()).data.data).toEqual([]);
});

test('an approval that lost to another decision is not reported as won', async () => {
  const id = await held('raced');
  const { problem } = await losing('request', 'boss', () => bot.cancel(id)).approve(id);
  expect(problem).toMatchObject({ code: 'already_decided', receipt: { status: 'canceled' } });
});

test('a resend whose reply is lost is not sent again, though the intent is unknown once more', async () => {
  const id = await unknown('resent');
  const unknownAgain = () => service.as('boss').reach(id, (r) => r.status === 'unknown' && r.attempts.length === 2);
  const { data } = await losing('reply', 'boss', unknownAgain).resolve(id, { outcome: 'resend', note: 'Once more.' });
  expect(data.status).toBe('unknown');
  expect(effectsOn(stack.sandbox, 'resent')).toHaveLength(2);
});

test('a resend that the trail does not show is left to the operator, since it may still be on its way', async () => {
  const id = await unknown('unsent');
  const { problem } = await losing('request', 'boss').resolve(id, { outcome: 'resend', note: 'Once more.' });
  expect(problem).toMatchObject({ code: 'unavailable', next: { do: 'escalate' } });
  expect(effectsOn(stack.sandbox, 'unsent')).toHaveLength(1);
});
