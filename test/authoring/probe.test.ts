import { expect, test } from 'vitest';
import { bankDatabase } from '../connectors/counterparts/bank.ts';
import { httpServer, sendJson, started } from '../connectors/harness.ts';
import { recipeEnv, recipeWorkspace } from '../connectors/recipe-book.ts';
import { hasPostgres } from '../support/programs.ts';
import { runCli } from '../support/service.ts';
import { startStripe } from '../support/stripe.ts';
import { writeWorkspace } from '../support/workspace.ts';

const charge = 'payments.charge order_id=probe_1 customer=cus_7 payment_method=pm_card_visa amount=500 currency=usd';

async function probe(files, words, env = {}) {
  const args = ['probe', ...words.split(' '), '--dir', writeWorkspace(files)];
  const { code, stdout: output, stderr } = await runCli(args, { env: { ...recipeEnv, ...env } });
  const checks = words.includes('--json') ? JSON.parse(output).checks : {};
  const results = Object.values(checks)
    .map(({ result }) => result)
    .join(' ');
  return { output, results, exitCode: code, message: stderr };
}

async function withStripe() {
  const stripe = await started(startStripe({ secretKey: recipeEnv.STRIPE_SECRET_KEY }));
  return { stripe, files: recipeWorkspace({ stripe: { url: stripe.url } }) };
}

test('Stripe passes all three checks with one effect, and so does a refund of that', async () => {
  const { stripe, files } = await withStripe();
  const { output, exitCode } = await probe(files, `${charge} --yes`);
  expect(output).toMatch(/request +ok.*\nkey +ok.*\nlookup +ok/);
  expect([exitCode, stripe.effects().length]).toEqual([0, 1]);
  expect(stripe.requests.filter(({ method }) => method === 'POST')).toHaveLength(2);

  const refund = 'payments.refund order_id=probe_1 return_id=r amount=5 --yes --json';
  expect((await probe(files, `${refund} --needs {"charge":{"result":{"id":"pi_1"}}}`)).results).toBe('ok ok ok');
});

test.each([
  [charge, {}, /Nothing was sent.*--yes/],
  [`${charge} --yes`, { STRIPE_SECRET_KEY: 'sk_live_123456789' }, /live Stripe key/],
  ['payments.charge amount=lots --yes', {}, /\/params\/amount/],
  ['payments.charg --yes', {}, /Did you mean/],
  ['payments.refund order_id=o return_id=r amount=5 --yes', {}, /--needs/],
])('%s %j sends nothing', async (words, env, message) => {
  const { stripe, files } = await withStripe();
  expect(await probe(files, words, env)).toMatchObject({ exitCode: 2, message: expect.stringMatching(message) });
  expect(stripe.requests).toEqual([]);
});

test('a refusal is shown without the credentials that it echoes', async () => {
  const { output, exitCode } = await probe((await withStripe()).files, `${charge} --yes`, {
    STRIPE_SECRET_KEY: 'sk_test_revoked',
  });
  expect([exitCode, output.includes('revoked')]).toEqual([1, false]);
  expect(output).toMatch(/request +fault +failed: 401.*Invalid API Key/);
});

const keyed = { idempotency: { window: '24h' } };
const lookup = { request: { method: 'GET', path: '/orders' }, found: 'response.body.count > 0' };

test.each([
  ['honours the key', keyed, () => [201, { id: 'o_77', request_id: `${Math.random()}` }], 'ok ok ok', 2],
  ['ignores the key', keyed, (count) => [201, { id: `o_${count}`, order_id: 'a1' }], 'ok fault ok', 2],
  ['only echoes our id', keyed, () => [201, { id: 'a1', account: { id: 'acct_1' } }], 'ok unproved ok', 2],
  ['refuses a repeat', keyed, (count) => [count === 1 ? 201 : 409, { id: 'o_1' }], 'ok unproved ok', 2],
  ['refuses the shape', keyed, () => [422, {}], 'fault skipped skipped', 1],
  ['has no key', {}, () => [201, {}], 'ok skipped ok', 1],
  ['never lists it', {}, () => [201, {}], 'ok skipped fault', 1, 0],
  ['lists it too early', {}, () => [201, {}], 'skipped skipped fault', 0, 1],
])('a provider that %s', async (_, settings, answer, expected, sends, listed?) => {
  let count = 0;
  const { url } = await httpServer(({ method }, response) =>
    method === 'GET' ? sendJson(response, 200, { count: listed ?? count }) : sendJson(response, ...answer(++count)),
  );
  const params = { type: 'object', required: ['id'], properties: { id: { type: 'string' } } };
  const execute = { connector: 'shop', request: { method: 'POST', path: '/orders', json: '${params}' }, lookup };
  const files = {
    ...recipeWorkspace({ shop: { type: 'http', url, ...settings } }),
    'schemas/order.yaml': { action: 'order', params, key: ['id'], execute },
  };
  const { results, exitCode } = await probe(files, 'order id=a1 --yes --json --wait 0');
  expect([results, exitCode, count]).toEqual([expected, expected.includes('fault') ? 1 : 0, sends]);
});

test.skipIf(!hasPostgres)('SQL applies a sample once', async () => {
  const { url, sql, balance } = await bankDatabase();
  await sql`create table entries (invoice_id text, account text, amount int)`;
  const words = 'accounts.debit invoice_id=i account=acc_1 amount=5 --yes --json';
  expect((await probe(recipeWorkspace(), words, { BOOKS_DATABASE_URL: url })).results).toBe('ok ok skipped');
  expect(await balance()).toBe(95);
});
