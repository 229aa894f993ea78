import Stripe from 'stripe';
import { describe, expect, test } from 'vitest';
import { startStripe } from '../support/stripe.ts';
import { until } from '../support/until.ts';
import { callOf, formPost, opened, started } from './harness.ts';

const payment = { amount: 500, currency: 'usd', customer: 'cus_7', confirm: true, payment_method: 'pm_card_visa' };
const pay = (more = {}) => formPost('/v1/payment_intents', { ...payment, ...more });

async function arrange(settings = {}) {
  const stripe = await started(startStripe());
  const connector = await opened('stripe', { url: stripe.url, secret_key: stripe.secretKey, ...settings });
  const { ref } = callOf();
  const firstSentAt = Date.now();
  const send = (request) => connector.send(request, callOf({ ref }));
  const lookUp = (request, more = {}) =>
    connector.lookup(request, callOf({ ref, firstSentAt, accepted: null, ...more }));
  return { stripe, ref, send, lookUp };
}

test('the official client gets the documented key behaviour from the stand-in', async () => {
  const stripe = await started(startStripe());
  const client = new Stripe(stripe.secretKey, { host: '127.0.0.1', port: stripe.port, protocol: 'http' });
  const create = (params, idempotencyKey) => client.paymentIntents.create(params, { idempotencyKey });
  const first = await create(payment, 'one');
  const again = await create(payment, 'one');
  expect([again.id, again.lastResponse.headers['idempotent-replayed']]).toEqual([first.id, 'true']);
  await expect(create({ ...payment, amount: 1 }, 'one')).rejects.toBeInstanceOf(Stripe.errors.StripeIdempotencyError);
  const declined = create({ ...payment, payment_method: 'pm_card_chargeDeclined' }, 'two');
  await expect(declined).rejects.toBeInstanceOf(Stripe.errors.StripeCardError);
  expect(await client.paymentIntents.list({ limit: 1 }).autoPagingToArray({ limit: 9 })).toHaveLength(2);
  expect(stripe.effects()).toHaveLength(1);
});

describe('a send', () => {
  test("carries the ref as key and as metadata, the client's API version, and keeps no client secret", async () => {
    const { stripe, ref, send } = await arrange({ account: 'acct_1' });
    const reply = await send(pay({ 'metadata[order]': 'a&b', 'metadata[intentd_ref]': 'another' }));
    const [{ headers, body }] = stripe.requests;
    expect(headers).toMatchObject({
      'idempotency-key': ref,
      'stripe-version': Stripe.API_VERSION,
      'stripe-account': 'acct_1',
    });
    expect(body).not.toContain('another');
    expect(reply.response.body).toMatchObject({
      metadata: { order: 'a&b', intentd_ref: ref },
      client_secret: '[redacted]',
    });
  });

  test.each(['', '/cancel', '/capture', '/confirm'])('to an object%s leaves its mark alone', async (verb) => {
    const { stripe, send } = await arrange();
    const made = stripe.seed('payment_intents', { metadata: { intentd_ref: 'maker' } });
    expect((await send(formPost(`/v1/payment_intents/${made.id}${verb}`))).outcome).toBe('succeeded');
    expect(made.metadata).toEqual({ intentd_ref: 'maker' });
  });

  test.each([
    [{ confirm: false }, 'succeeded', '200', undefined],
    [{ capture_method: 'manual' }, 'succeeded', '200', undefined],
    [{ payment_method: 'pm_Processing' }, 'pending', '200 processing', undefined],
    [{ payment_method: 'pm_Declined' }, 'failed', '402 card_declined', true],
    [{ currency: '' }, 'failed', '400 parameter_missing', undefined],
  ])('with %j is %s', async (fields, outcome, detail, verdict) => {
    const reply = await (await arrange()).send(pay(fields));
    expect([reply.outcome, reply.detail, reply.verdict]).toEqual([outcome, detail, verdict]);
    expect(JSON.stringify(reply)).not.toContain('_secret_');
  });

  test('gets a verdict from a refusal that is replayed', async () => {
    const { stripe, send } = await arrange();
    const refund = formPost('/v1/refunds', { payment_intent: 'pi_none' });
    stripe.failNext('drop_after');
    expect((await send(refund)).outcome).toBe('uncertain');
    expect(await send(refund)).toMatchObject({ outcome: 'failed', verdict: true });
  });

  test('is uncertain under a key in use, and spends a key that was used otherwise', async () => {
    const { stripe, send } = await arrange();
    const release = stripe.keys.hold();
    const first = send(pay());
    await until(() => stripe.requests.length === 1);
    const second = await send(pay());
    expect([second.outcome, second.keySpent]).toEqual(['uncertain', undefined]);
    release();
    expect((await first).outcome).toBe('succeeded');
    expect(await send(pay({ amount: 1 }))).toMatchObject({ outcome: 'uncertain', keySpent: true });
    expect(stripe.effects()).toHaveLength(1);
  });

  test('spends its key on a 500 that is replayed, and not on one from in front of the key store', async () => {
    const { stripe, send } = await arrange();
    stripe.failNext('unavailable', 'stored_500_after');
    const replies = [await send(pay()), await send(pay()), await send(pay())];
    expect(replies.map(({ outcome }) => outcome)).toEqual(Array(3).fill('uncertain'));
    expect(replies.map(({ keySpent }) => keySpent)).toEqual([undefined, undefined, true]);
  });
});

describe('the lookup', () => {
  test.each([
    ['payment_intents', payment],
    ['charges', { amount: 5, currency: 'usd', customer: 'cus_7' }],
    ['refunds', { payment_intent: 'pi_1', amount: 1 }],
    ['transfers', { amount: 5, currency: 'usd', destination: 'acct_2' }],
    ['customers', { name: 'Ada' }],
  ])('pages through %s after a stored 500', async (resource, fields) => {
    const { stripe, send, lookUp } = await arrange();
    stripe.seed('payment_intents', { ...payment, confirm: 'true' });
    const request = formPost(`/v1/${resource}`, fields);
    stripe.failNext('stored_500_after');
    await send(request);
    const made = stripe.objects.at(-1);
    for (let newer = 0; newer < 250; newer++) stripe.seed(resource, { ...fields, confirm: 'true' });
    expect(await lookUp(request)).toMatchObject({ outcome: 'found', result: { id: made.id } });
    expect(stripe.requests.filter(({ method }) => method === 'GET')).toHaveLength(3);
  });

  test.each([
    [0, 1],
    [3600, 4],
  ])('finds an effect made %i s after a send of yesterday in %i pages', async (delaySeconds, pages) => {
    const { stripe, ref, lookUp } = await arrange();
    const firstSentAt = Date.now() - 86_400_000;
    const made = stripe.seed('customers', { metadata: { intentd_ref: ref } });
    made.created = Math.floor(firstSentAt / 1000) + delaySeconds;
    for (let newer = 0; newer < 250; newer++) stripe.seed('customers', {});
    expect((await lookUp(formPost('/v1/customers'), { firstSentAt })).outcome).toBe('found');
    expect(stripe.requests).toHaveLength(pages);
  });

  test('never proves absence, and tells a decline behind a 500 from a payment that is half made', async () => {
    const { stripe, ref, lookUp } = await arrange();
    expect(await lookUp(pay())).toMatchObject({ outcome: 'inconclusive', answered: true });
    const made = stripe.seed('payment_intents', { customer: 'cus_7', metadata: { intentd_ref: ref } });
    expect(await lookUp(pay())).toEqual({ outcome: 'pending', detail: 'found requires_payment_method' });
    stripe.settle(made.id, 'failed');
    expect((await lookUp(pay())).outcome).toBe('failed');
  });

  test.each([
    ['succeeded', 'found'],
    ['failed', 'failed'],
  ])('follows a processing payment until it has %s', async (ending, outcome) => {
    const { stripe, send, lookUp } = await arrange();
    const request = pay({ payment_method: 'pm_Processing' });
    const { response: accepted } = await send(request);
    expect((await lookUp(request, { accepted })).outcome).toBe('pending');
    stripe.settle(accepted.body.id, ending);
    expect((await lookUp(request, { accepted })).outcome).toBe(outcome);
    expect(stripe.requests.at(-1).url.pathname).toBe(`/v1/payment_intents/${accepted.body.id}`);
  });

  test('learns nothing from a refusal', async () => {
    const { lookUp } = await arrange({ secret_key: 'sk_test_revoked' });
    expect(await lookUp(pay())).toEqual({ outcome: 'inconclusive', detail: '401', answered: false });
  });
});
