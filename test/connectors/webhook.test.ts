import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { postNotice } from '../../services/features/notices/webhook.ts';
import { callOf, httpServer, opened, webhookSecret } from './harness.ts';

const event = { type: 'order.paid', data: { note: 'é "quoted"' } };
const verify = ({ body, headers }) => new Webhook(webhookSecret).verify(body, headers);

test('a resend keeps its id and bytes, and is signed anew', async () => {
  const receiver = await httpServer((_, response) => response.end());
  const connector = await opened('webhook', { url: `${receiver.url}/hooks/?team=1`, secret: webhookSecret });
  const call = callOf();
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  for (const laterMs of [0, 3_600_000]) {
    vi.setSystemTime(Date.now() + laterMs);
    await connector.send({ event }, { ...call, deadline: callOf().deadline });
    expect(receiver.requests.at(-1)).toMatchObject({ url: '/hooks/?team=1', headers: { 'webhook-id': call.ref } });
    expect(verify(receiver.requests.at(-1))).toEqual(event);
  }
  expect(receiver.requests[1].body).toBe(receiver.requests[0].body);
});

test.each([
  [null, 'failed'],
  [60_000, 'uncertain'],
])('with a key window of %s a 409 is %s', async (keyWindowMs, outcome) => {
  const { url } = await httpServer((_, response) => response.writeHead(409).end());
  const connector = await opened('webhook', { url, secret: webhookSecret }, { keyWindowMs });
  expect((await connector.send({ event }, callOf())).outcome).toBe(outcome);
});

test('a notice is signed when there is a secret', async () => {
  const { url, requests } = await httpServer((_, response) => response.end('ok'));
  for (const secret of [webhookSecret, null]) {
    expect((await postNotice({ url, secret }, 'ntc_1', { text: 'Held.' }, 5000)).outcome).toBe('succeeded');
  }
  expect(verify(requests[0])).toEqual({ text: 'Held.' });
  expect(requests[1].headers['webhook-signature']).toBeUndefined();
});

test('a bad secret or URL is refused, and nothing goes unsigned', async () => {
  const { url, requests } = await httpServer((_, response) => response.end());
  await expect(opened('webhook', { url, secret: 'not base64!' })).rejects.toThrow(/secret: must be base64/);
  expect((await postNotice({ url, secret: 'not base64!' }, 'ntc_1', {}, 5000)).outcome).toBe('failed');
  expect((await postNotice({ url: 'ops', secret: null }, 'ntc_1', {}, 5000)).outcome).toBe('failed');
  expect(requests).toEqual([]);
});
