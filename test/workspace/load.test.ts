import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { ActionFile } from '../../services/contract/files/action.ts';
import { InfraFile } from '../../services/contract/files/infra.ts';
import { PolicyFile } from '../../services/contract/files/policy.ts';
import { sourcesOf } from '../../services/workspace/load.ts';
import { catalogOf } from '../support/workspace.ts';
import { CHARGE, edited, env, errorsOf, INFRA, load, POLICY, policy, REFUND, scopeOf, shop } from './shop.ts';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const mapFiles = (change) => Object.fromEntries(Object.entries(shop).map(([file, text]) => change(file, text)));

test('the shop compiles, with the defaults of the manual', async () => {
  const catalog = await catalogOf(shop, env);
  const charge = catalog.actions.get('payments.charge');
  expect(charge).toMatchObject({
    tool: 'payments_charge',
    key: ['order_id'],
    keySpace: 'payments.charge',
    scope: 'tenant',
    rememberMs: null,
    retention: null,
    repeat: 'deny',
    expiresAfterMs: 86_400_000,
    guarantee: 'provider_key',
    source: { file: CHARGE, line: 1 },
    rules: [{ id: 'billing-may-pay', groups: ['billing'], agents: null, when: null }, { reviewers: ['finance'] }],
    limits: [{ id: 'daily-spend', windowMs: 86_400_000, effect: 'deny' }],
    execution: {
      lookup: { absentAfterMs: 90_000, first: false },
      require: [{ reason: 'The order is no longer unpaid.' }],
    },
  });
  expect(charge.prepare({ order_id: 7, customer: 'c', amount: '5', currency: ' USD' })).toMatchObject({
    params: { order_id: '7', amount: 5, currency: 'usd' },
    errors: [],
  });
  expect(catalog.actions.get('payments.refund').rules.map(({ id }) => id)).toEqual(['billing-may-pay']);
  expect([...catalog.principals.values()].map(({ tenant }) => tenant)).toEqual(['default', null]);
  expect(catalog.principalsByToken.get(sha256('bot-s3cret')).id).toBe('billing-bot');
});

describe('secrets', () => {
  test('each role needs only its own variables, and all get one hash', async () => {
    const { BOT_TOKEN, ...executorEnv } = env;
    const check = (await load(shop, { secrets: 'none', env: {} })).catalog;
    const api = (await load(shop, { secrets: 'principals', env: { BOT_TOKEN } })).catalog;
    const executor = (await load(shop, { secrets: 'connectors', env: executorEnv })).catalog;
    const same = (of) => new Set([check, api, executor].map(of)).size === 1;
    expect(same(({ hash }) => hash) && same(({ notify }) => notify[0].id)).toBe(true);
    expect(api.connectors.get('billing')).toMatchObject({ settings: null, secrets: [] });
    expect(api.notify[0].endpoint).toBeNull();
    expect(executor.principalsByToken.has(sha256(BOT_TOKEN))).toBe(false);
    expect(executor.connectors.get('billing').settings.headers).toEqual({ Authorization: 'Bearer billing-s3cret' });
    expect(executor.notify[0].endpoint).toEqual({ url: env.HOOK_URL, secret: env.HOOK_SECRET });
  });

  test('an empty variable is an error, and so is a line break at the end of one', async () => {
    expect(await errorsOf(shop, { env: { ...env, BOT_TOKEN: '', BILLING_TOKEN: 'a\n' } })).toEqual([
      `${INFRA}:5:14: The environment variable BOT_TOKEN is empty.`,
      expect.stringContaining('Does it end in a line break?'),
    ]);
  });

  test('a variable may have a fallback, which is no secret, and its value is never evaluated', async () => {
    const files = edited(INFRA, 'https://billing.example.com/api', "${env.?URL.orValue('http://a.test')}");
    const spec = async (more) => (await catalogOf(files, { ...env, ...more })).connectors.get('billing');
    expect((await spec({})).settings.url).toBe('http://a.test');
    expect((await spec({})).secrets).not.toContain('http://a.test');
    expect((await spec({ URL: 'http://b.test/${env.BOT_TOKEN}' })).secrets).toContain('http://b.test/${env.BOT_TOKEN}');
  });

  test('tokenFor serves only a principal with no token, and a list of digests all count', async () => {
    let files = edited(INFRA, '    token: ${env.BOT_TOKEN}\n', '');
    files = edited(INFRA, 'ab'.repeat(32), `[${sha256('old')}, ${sha256('new').toUpperCase()}]`, files);
    const { principalsByToken } = (await load(files, { tokenFor: (id) => `dev-${id}` })).catalog;
    expect([...principalsByToken.keys()]).toEqual(['dev-billing-bot', 'old', 'new'].map(sha256));
    expect(await errorsOf(files, { secrets: 'connectors' })).toEqual([]);
  });
});

describe('files as people save them', () => {
  test.each([
    ['a BOM and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['UTF-16BE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
    ['UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
  ])('%s gives the same hash', async (_, save) => {
    const saved = await catalogOf(
      mapFiles((file, text) => [file, save(text)]),
      env,
    );
    expect(saved.hash).toBe((await catalogOf(shop, env)).hash);
  });

  test.each([
    [
      '.yml in subfolders',
      (file, text) => [file.replace(/(schemas|policies)\//, '$1/a/b/').replace('.yaml', '.yml'), text],
    ],
    ['JSON with tabs', (file, text) => [file.replace('.yaml', '.JSON'), JSON.stringify(parse(text), null, '\t')]],
    ['document markers', (file, text) => [file, `%YAML 1.1\n---\n${text}...\n`]],
  ])('%s load alike', async (_, change) => {
    const { actions, limits, notify } = await catalogOf(mapFiles(change), env);
    expect([actions.size, limits.length, notify[0].on]).toEqual([2, 2, ['held', 'unknown']]);
  });

  test('anchors and merges work', async () => {
    const rules = 'rules:\n  - &a { id: a, actions: ["*"], effect: allow }\n  - { <<: *a, id: b }\n';
    const catalog = await catalogOf({ ...shop, [POLICY]: rules }, env);
    expect(catalog.actions.get('payments.refund').rules).toMatchObject([{ id: 'a' }, { id: 'b', effect: 'allow' }]);
  });
});

test('policy tests and hidden files are neither loaded nor hashed; an edit is', async () => {
  const { hash } = await catalogOf(shop, env);
  const extras = { 'policies/a.test.yaml': '[', 'policies/b/c.test.json': '[', 'policies/.#main.yaml': '[' };
  const catalog = await catalogOf({ ...shop, ...extras }, env);
  expect(catalog.hash).toBe(hash);
  expect(sourcesOf(catalog).snapshot.testFiles).toEqual(['policies/a.test.yaml', 'policies/b/c.test.json']);
  expect((await catalogOf({ ...shop, [POLICY]: policy.replace('50000', '50001') }, env)).hash).not.toBe(hash);
});

test('expressions stay reachable with their trees and nodes', async () => {
  const { expressions } = sourcesOf(await catalogOf(shop, env));
  const found = expressions.find(({ source }) => source === 'params.amount > 50000');
  expect([found.tree.op, found.actions, `${found.node}`]).toEqual(['>', ['payments.charge'], `${POLICY}:8`]);
});

test.each([
  ['max: 200000', 'max: 5\n    effect: review\n    reviewers: [finance]\n    reason: Why.', true],
  ['window: 24h', 'window: 1d', true],
  ['[params.customer]', '["(params . customer)"]', true],
  ['window: 24h', 'window: 25h', false],
  ['[params.customer]', '[params.order_id]', false],
  ['sum: params.amount\n    window', 'sum: params.amount * 2\n    window', false],
  ['max: 200000', 'max: 200000\n    when: params.amount > 1', false],
  ['max: 200000', 'max: 200000\n    groups: [billing]', false],
])("a limit's signature: %j to %j keeps it: %s", async (from, to, kept) => {
  const signature = async (files) => (await catalogOf(files, env)).limits[0].signature;
  expect((await signature(edited(POLICY, from, to))) === (await signature(shop))).toBe(kept);
});

test('a needs key is shaped like the params of the other action, whether written dotted or nested', async () => {
  const order = 'order: { type: object, required: [id], properties: { id: { type: string } } }';
  let files = edited(CHARGE, 'note: { type: string }', `note: { type: string }\n    ${order}`);
  files = edited(
    CHARGE,
    'key: [order_id]',
    'key: [order.id]',
    edited(CHARGE, 'required: [', 'required: [order, ', files),
  );
  for (const key of ['order.id: "${params.order_id}"', 'order: { id: "${params.order_id}" }']) {
    const catalog = await catalogOf(edited(REFUND, 'order_id: "${params.order_id}"', key, files), env);
    const [need] = catalog.actions.get('payments.refund').needs;
    expect(need.key(scopeOf({ order_id: 'o1' }))).toEqual({ ok: true, value: { order: { id: 'o1' } } });
    expect(need.key(scopeOf({}))).toMatchObject({ ok: false, pointer: '/params/order_id' });
  }
});

test.each([
  [ActionFile, ['action', 'params', 'key', 'execute']],
  [PolicyFile, undefined],
  [InfraFile, ['principals']],
])('file shape %# gives a closed JSON Schema', (shape, required) => {
  const schema = z.toJSONSchema(shape, { io: 'input' });
  expect([schema.additionalProperties, schema.required]).toEqual([false, required]);
});
