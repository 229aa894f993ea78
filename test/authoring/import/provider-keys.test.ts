import { expect, test } from 'vitest';
import { withKeysFromRef } from '../../../services/authoring/import/provider-keys.ts';
import { documentOf, imported, json, object, ref, requestOf, text } from './support.ts';

const amount = { type: 'integer' };
const post = (schema, ...parameters) => ({ post: { parameters, requestBody: { required: true, ...json(schema) } } });
const header = (name, schema = text, more = {}) => ({ name, in: 'header', schema, ...more });

async function importOne(pathItem, path = '/pay') {
  const result = await imported(documentOf({ [path]: pathItem }));
  const [action] = result.report.written.length > 0 ? (await result.load()).values() : [];
  return { ...result, action };
}

test.each([
  [
    "Square's, in the body",
    post(object({ idempotency_key: { ...text, minLength: 1, maxLength: 45 }, amount }, ['idempotency_key'])),
    { amount: 1 },
    { body: { idempotency_key: ref, amount: 1 } },
  ],
  [
    "PayPal's, in a header",
    post(object({ amount }), header('PayPal-Request-Id', text, { required: true })),
    { amount: 1 },
    { headers: { 'paypal-request-id': ref } },
  ],
  [
    'one that only its description tells, in the query',
    post(object({ amount }), {
      name: 'requestId',
      in: 'query',
      schema: text,
      description: 'Makes the call idempotent.',
    }),
    { amount: 1 },
    { path: `/pay?requestId=${ref}` },
  ],
  [
    'one that is too short for a UUID',
    post(object({ idempotencyKey: { ...text, maxLength: 25 }, amount })),
    { amount: 1 },
    { body: { idempotencyKey: ref.replaceAll('-', '').slice(0, 25), amount: 1 } },
  ],
  [
    'one within a member',
    post(object({ payment: object({ idempotency_key: text, amount, note: text }, ['idempotency_key']) }, ['payment'])),
    { payment: { amount: 1 } },
    { body: { payment: { idempotency_key: ref, amount: 1 } } },
  ],
  [
    'one in an open body',
    post({ ...object({ idempotency_key: text, amount }), additionalProperties: true }),
    { body: { amount: 1 } },
    { body: { idempotency_key: ref, amount: 1 } },
  ],
  [
    'one in each shape of a body',
    post({
      oneOf: ['card', 'bank'].map((name) => object({ idempotency_key: text, [name]: text }, ['idempotency_key', name])),
    }),
    { body: { bank: 'b' } },
    { body: { idempotency_key: ref, bank: 'b' } },
  ],
])("a provider's key is sent as ref, and no model is asked for it: %s", async (_name, pathItem, params, expected) => {
  const { action } = await importOne(pathItem);
  const request = requestOf(action, params);
  expect({ ...request, body: JSON.parse(request.body) }).toMatchObject(expected);
  expect(JSON.stringify(action.schema)).not.toMatch(/idempotency|request.?id/i);
  expect(action.guarantee).toBe('at_most_once');
});

test('a field that names another request stays a param', async () => {
  const key = { ...text, description: 'The `idempotency_key` identifying the payment to be canceled.' };
  const { action } = await importOne(
    post(object({ idempotency_key: key, request_id: text })),
    '/pay/{idempotency_token}',
  );
  const request = requestOf(action, { idempotency_token: 'a', idempotency_key: 'b', request_id: 'c' });
  expect(request).toMatchObject({ path: '/pay/a', body: '{"idempotency_key":"b","request_id":"c"}' });
});

test('a key that ref cannot fill is left out, or its operation is if it is required', async () => {
  const items = (required) =>
    post(object({ items: { type: 'array', items: object({ idempotency_key: text, amount }, required) } }));
  const { action } = await importOne(items([]));
  expect(action.prepare({ items: [{ idempotency_key: 'k' }] }).errors).toHaveLength(1);
  expect((await importOne(items(['idempotency_key']))).report.skipped[0].reason).toMatch(/ref cannot fill/);
  const numbered = await importOne(post(object({ idempotency_key: amount, amount })));
  expect(requestOf(numbered.action, { amount: 1 }).body).toBe('{"amount":1}');
});

test('the action still loads once its connector declares the same header', async () => {
  const { edit, load } = await importOne(post(object({ amount }), header('Idempotency-Key')));
  edit('infra/intentd.yaml', (infra) => infra.replace('type: http', 'type: http\n    idempotency: { window: 24h }'));
  expect([...(await load()).values()][0].guarantee).toBe('provider_key');
});

test("a tool's arguments get ref too", () => {
  const params = object({ idempotency_key: text, amount }, ['idempotency_key']);
  const draft = withKeysFromRef({ params, execute: { tool: { name: 'pay', arguments: '${params}' } }, notes: [] });
  expect(draft.execute.tool.arguments).toEqual({ idempotency_key: '${ref}', amount: '${params.amount}' });
  expect(draft.params).toEqual(object({ amount }));
});
