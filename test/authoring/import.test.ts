import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { actionNameOf } from '../../services/contract/action-name.ts';
import { loadWorkspace } from '../../services/workspace/load.ts';
import { runCli } from '../support/service.ts';
import { writeWorkspace } from '../support/workspace.ts';

const spec = resolve('test/authoring/fixtures/shop.openapi.yaml');
const notesServer = [process.execPath, resolve('test/authoring/fixtures/notes-server.mjs')];
const load = (dir) => loadWorkspace(dir, { env: {}, secrets: 'none' });
const read = (dir, file) => readFileSync(join(dir, file), 'utf8');

async function withKeys(dir, report) {
  for (const { file } of report.written) appendFileSync(join(dir, file), 'key: all\n');
  const loaded = await load(dir);
  expect(loaded.errors).toBeUndefined();
  return loaded.catalog;
}

function rendered(action, sent) {
  const { params, errors } = action.prepare(sent);
  expect(errors).toEqual([]);
  return action.execution.render({ params, action: action.name, needs: {}, now: 0, flow: null, ref: 'r' }).value;
}

describe('import openapi', () => {
  const dir = writeWorkspace({ 'infra/intentd.yml': '\uFEFF# Ours.\r\nprincipals: []\r\n' });
  let report;
  let undecided;
  let catalog;

  beforeAll(async () => {
    report = JSON.parse((await runCli(['import', 'openapi', spec, '--dir', dir, '--json'])).stdout);
    undecided = await load(dir);
    catalog = await withKeys(dir, report);
  });

  test('writes what changes state, and lists the rest with the reason', () => {
    expect([...catalog.actions.keys()]).toEqual(['shop.create_charge', 'shop.put_categories', 'shop.refunds.create']);
    expect(report.reads_only).toEqual(['GET /orders/{order-id}/charges']);
    expect(report.skipped).toEqual([
      { origin: 'POST /photos', reason: expect.stringContaining('multipart/form-data') },
      { origin: 'POST /invoices', reason: expect.stringContaining('another file') },
      { origin: 'POST /exports', reason: expect.stringContaining('files.shop.example') },
      { origin: 'POST /coupons', reason: expect.stringMatching(/^At execute\.request\.headers\.X Code: /) },
      { origin: 'POST /gifts', reason: expect.stringMatching(/^The field "card\.owner" refers to another file/) },
    ]);
  });

  test('guesses neither identity nor a guarantee', () => {
    expect(undecided.errors.map(({ message }) => message)).toEqual(
      Array(3).fill(expect.stringContaining('Decide which fields')),
    );
    expect(catalog.actions.get('shop.create_charge').guarantee).toBe('at_most_once');
    expect(read(dir, 'schemas/shop/create_charge.yaml')).toMatch(
      /# The provider's key "Idempotency-Key" is sent as ref/,
    );
  });

  test('adds the connector to the file that is there', () => {
    expect(read(dir, 'infra/intentd.yml')).toMatch(/^# Ours\.\n[\s\S]*url: https:\/\/eu\.shop\.example\/v1\n/);
    expect(read(dir, 'infra/intentd.yml')).toContain('X-Api-Key: ${env.SHOP_TOKEN}');
  });

  test('the actions build the requests that the document describes', () => {
    const charge = catalog.actions.get('shop.create_charge');
    const sent = { 'order-id': 'a/b', amount: true, expand: ['x', 'y'], 'X-Till': '7', body_amount: 5, in: null };
    expect(rendered(charge, { ...sent, metadata: { any: 1 } }).http).toEqual({
      method: 'POST',
      path: '/orders/a%2Fb/charges?amount=true&expand=x,y',
      headers: { 'content-type': 'application/json', 'idempotency-key': 'r', 'x-till': '7' },
      body: '{"amount":5,"in":null,"metadata":{"any":1}}',
    });
    expect(charge.prepare({ ...sent, body_amount: 0 }).errors).toMatchObject([{ pointer: '/params/body_amount' }]);

    const body = [{ children: [{ children: [{ name: 'deep' }] }] }];
    expect(rendered(catalog.actions.get('shop.put_categories'), { body }).http).toMatchObject({
      headers: { 'content-type': 'application/merge-patch+json' },
      body: JSON.stringify(body),
    });
    expect(rendered(catalog.actions.get('shop.refunds.create'), { amount: 5 }).http.body).toBe('amount=5');
  });

  test('a second import changes nothing', async () => {
    const again = await runCli(['import', 'openapi', spec, '--dir', dir]);
    expect(again.stdout).toMatch(/Wrote 0 .*\nKept 3 /);
    expect(again.stdout).not.toContain('has changed');
    expect((await load(dir)).catalog.hash).toBe(catalog.hash);
  });
});

test.each([
  ['Swagger 1.2', '{"swaggerVersion": "1.2"}', [], 1, 'is not an OpenAPI document'],
  ['broken JSON', '{"openapi": ', [], 1, 'neither JSON nor YAML'],
  ['a pattern that matches nothing', readFileSync(spec, 'utf8'), ['--only', 'nope*'], 2, 'matches nothing'],
  ['a name that is a path', readFileSync(spec, 'utf8'), ['--name', '../x'], 2, 'Give a --name'],
])('%s is refused, and nothing is written', async (_name, text, options, code, message) => {
  const dir = writeWorkspace({ spec: text });
  const result = await runCli(['import', 'openapi', join(dir, 'spec'), '--dir', dir, ...options]);
  expect(result).toMatchObject({ code, stderr: expect.stringContaining(message) });
  expect(existsSync(join(dir, 'infra'))).toBe(false);
});

test("a document's text cannot become a template or a setting", async () => {
  const paths = { '/a\nkey: all': { post: { operationId: '../../x' } }, '/b': { post: { summary: '\nkey: all' } } };
  const document = {
    openapi: '3.1.0',
    info: { title: 'x' },
    servers: [{ url: 'https://a.example/${env.HOME}' }],
    paths,
  };
  const dir = writeWorkspace({ spec: JSON.stringify(document) });
  await runCli(['import', 'openapi', join(dir, 'spec'), '--dir', dir]);
  expect(read(dir, 'infra/intentd.yaml')).toContain('url: ${env.X_URL}');
  expect((await load(dir)).errors.map(({ file }) => file)).toEqual(['schemas/x/post_b.yaml', 'schemas/x/x.yaml']);
});

test('names fit a tool, and stay apart', () => {
  const long = (origin) => actionNameOf('shop', { id: 'x'.repeat(80), origin }, false);
  expect(long('POST /a')).toHaveLength(64);
  expect(long('POST /a')).not.toBe(long('POST /b'));
});

test('import mcp writes the tools that are not read-only, and names secrets without writing them', async () => {
  const dir = join(writeWorkspace({}), 'new');
  const args = ['import', 'mcp', '--dir', dir, '--json', '--env', 'NOTES_KEY', '--', ...notesServer];
  expect(await runCli(args, { env: { NOTES_KEY: 'wrong' } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('did not list its tools'),
  });

  const report = JSON.parse((await runCli(args, { env: { NOTES_KEY: 'open-sesame' } })).stdout);
  expect((await runCli(['check', '--dir', dir])).code).toBe(1);
  const { actions } = await withKeys(dir, report);
  expect((await runCli(['check', '--dir', dir])).code).toBe(0);
  expect([...actions.keys()]).toEqual(['notes.empty_bin', 'notes.save_note']);
  const save = actions.get('notes.save_note');
  expect(rendered(save, { title: 'a' })).toEqual({ tool: { name: 'saveNote', arguments: { title: 'a' } } });
  expect(save.guarantee).toBe('at_most_once');
  expect(actions.get('notes.empty_bin').prepare({ stray: 1 }).errors).toHaveLength(1);
  expect(read(dir, 'infra/intentd.yaml')).toContain('NOTES_KEY: ${env.NOTES_KEY}');
});

test('an import sends each value as it is spelled, and takes an int64 id in a path', async () => {
  const text = (more) => ({ type: 'string', ...more });
  const properties = {
    at: text({ format: 'date-time', nullable: true }),
    to: { type: 'array', items: text({ format: 'email' }) },
    phoneNumber: text(),
    order: text({ format: 'uuid' }),
    capitals: text({ format: 'uuid', pattern: '^[0-9A-F-]+$' }),
    either: { oneOf: [text({ format: 'uuid' }), text({ maxLength: 5 })] },
  };
  const post = {
    operationId: 'book',
    parameters: [{ name: 'id', in: 'path', required: true, schema: { type: 'integer', format: 'int64' } }],
    requestBody: { content: { 'application/json': { schema: { type: 'object', properties } } } },
  };
  const document = { openapi: '3.0.3', info: { title: 'Desk' }, servers: [{ url: 'https://desk.test' }] };
  const dir = writeWorkspace({ 'desk.yaml': { ...document, paths: { '/rooms/{id}': { post } } } });
  const { stdout } = await runCli(['import', 'openapi', join(dir, 'desk.yaml'), '--dir', dir, '--json']);
  const action = (await withKeys(dir, JSON.parse(stdout))).actions.get('desk.book');
  const uuid = '123E4567-E89B-42D3-A456-426614174000';
  const kept = { capitals: uuid, either: uuid };
  const sent = { at: '2027-03-01T10:00:00+01:00', to: ['A@B.test'], phoneNumber: '+1 202 555 0100', order: uuid };
  const { path, body } = rendered(action, { id: '1234567890123456789', ...sent, ...kept }).http;
  expect(path).toBe('/rooms/1234567890123456789');
  expect(JSON.parse(body)).toEqual({ ...sent, ...kept });
  expect(rendered(action, { id: 7 }).http.path).toBe('/rooms/7');
});
