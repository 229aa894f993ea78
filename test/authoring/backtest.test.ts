import { existsSync } from 'node:fs';
import { join } from 'node:path';
import postgres from 'postgres';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { hasPostgres } from '../support/programs.ts';
import { runCli } from '../support/service.ts';
import { createStack } from '../support/stack.ts';
import { allowAll, connectors, localThing, thing, undoneBy, workspaceOf } from '../support/things.ts';
import { writeWorkspace } from '../support/workspace.ts';

const { undo } = undoneBy('cancel');
const needing = (kind) => ({ needs: { it: { action: `things.${kind}`, key: { id: '${params.id}' } } } });
const setter = (kind, more = {}) => thing(kind, { replaces: [`things.${kind}`], ...more });
const actions = {
  pay: thing('pay', { repeat: 'review' }),
  back: thing('back', { needs: { paid: { action: 'things.pay', key: { id: '${params.id}' } } } }),
  bulk: thing('bulk'),
  book: thing('book', { undo }),
  cancel: thing('cancel'),
  checkin: thing('checkin', needing('book')),
  rent: thing('rent'),
  drive: thing('drive', needing('rent')),
  write: setter('write'),
  read: thing('read', { key: 'none' }),
  tool: localThing('tool', { retry_after_error: true }),
  wide: localThing('wide', { retry_after_error: true, key: 'all' }),
};
const cap = (max) => ({ id: 'cap', actions: ['things.pay'], sum: 'params.amount', max, window: '1h' });
const withinPaid = { ...cap('needs.paid.params.amount'), id: 'within', actions: ['things.back'], per: ['params.id'] };
const workspace = ({ rules = [], limits = [cap(100), withinPaid], ...changed } = {}) =>
  workspaceOf(Object.values({ ...actions, ...changed }), {
    rules: [allowAll, ...rules],
    limits,
    connectors: { ...connectors(), local: { type: 'caller' } },
  });

/** More than two pages. */
const bulkCount = 1100;
const supersedingCount = 26;
const ids = {};
let stack;
let throughApi;
let midway;

beforeAll(async () => {
  stack = await createStack(workspace());
  const service = await stack.start();
  throughApi = { INTENTD_URL: service.url, INTENTD_TOKEN: 'viewer-token' };
  const bot = service.as('bot');
  async function run(name, kind, id, amount, more = {}) {
    const { body } = await bot.run(`things.${kind}`, { id, amount }, more);
    ids[name] = body.id ?? body.receipt.id;
    return body;
  }

  await run('booked', 'book', 'trip', 2);
  await run('canceled', 'cancel', 'trip', 2);
  await run('rebooked', 'book', 'trip', 2, { repeat_of: ids.booked });
  await run('checkin', 'checkin', 'trip', 1);
  ids.canceledAgain = (await bot.post(`/v1/receipts/${ids.rebooked}/undo?wait=30`, {})).body.id;
  await run('gone', 'book', 'gone', 2);
  await run('goneCanceled', 'cancel', 'gone', 2);
  await service.as('boss').post(`/v1/receipts/${ids.gone}/erase`, {});
  await run('goneAgain', 'book', 'gone', 2, { repeat_of: ids.gone });
  for (const [id, amount] of [
    ['whole', 2],
    ['part', 1],
  ]) {
    await run(`rent ${id}`, 'rent', id, 2);
    await run(`cancel ${id}`, 'cancel', id, amount);
    await run(`drive ${id}`, 'drive', id, 1);
  }
  await run('writeA', 'write', 'file', 1);
  await run('writeB', 'write', 'file', 2);
  await run('writeAAgain', 'write', 'file', 1, { repeat_of: ids.writeB });
  for (const [at, amount] of [1, 1, 2, 1].entries()) await run(`read${at}`, 'read', 'r', amount);
  async function call(name, kind, id, amount, outcome) {
    const { grant } = await run(name, kind, id, amount, { claim_id: name });
    await bot.post(`/v1/receipts/${ids[name]}/report`, { grant: grant.id, outcome, answered: outcome === 'uncertain' });
  }
  for (const [kind, id] of [
    ['tool', 'open'],
    ['tool', 'settled'],
    ['wide', 'wide'],
  ]) {
    await call(`${id} erred`, kind, id, 1, 'uncertain');
    await call(`${id} corrected`, kind, id, 2, 'succeeded');
    if (id === 'settled')
      await service
        .as('boss')
        .post(`/v1/receipts/${ids['settled erred']}/resolve`, { outcome: 'succeeded', note: 'Seen.' });
  }

  stack.sandbox.fault({ do: 'status', when: 'before', status: 402, body: 'declined' });
  await run('declined', 'pay', 'declined', 90);
  await run('first', 'pay', 'A', 40);
  for (let at = 0; at < bulkCount; at += 100) {
    await Promise.all(
      Array.from({ length: 100 }, (_, n) => bot.submit('things.bulk', { id: `b${at + n}`, amount: 1 })),
    );
  }
  await run('erased', 'bulk', 'erased', 1);
  await service.as('boss').post(`/v1/receipts/${ids.erased}/erase`, {});
  midway = (await run('second', 'pay', 'a', 50)).created_at;
  await run('over', 'pay', 'over', 30);
  await run('overAgain', 'pay', 'over', 30);
  await run('repeat', 'pay', 'A', 5, { repeat_of: ids.first });
  await run('back', 'back', 'A', 40);
  await run('backTooMuch', 'back', 'a', 51);
});
afterAll(() => stack?.close());

async function backtest(files, flags = [], env = throughApi) {
  const { code, stdout, stderr } = await runCli(['backtest', '--dir', writeWorkspace(files), '--json', ...flags], {
    env,
  });
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

const changesOf = ({ changes }) =>
  changes.first.map(({ id, was, would }) => {
    const name = Object.keys(ids).find((name) => ids[name] === id);
    return `${name}: ${was.effect} to ${would.effect} ${would.rules.join() || (would.code ?? '')}`.trim();
  });

test('the workspace that made the decisions changes none', async () => {
  expect(await backtest(workspace())).toMatchObject({
    source: 'api',
    tested: bulkCount + supersedingCount + 8,
    not_testable: 2,
    new_keys: 0,
    changes: { count: 0 },
    merges: { count: 0 },
    splits: { count: 0 },
  });
});

test('a denial frees room in a limit, and takes away what needed it', async () => {
  const rules = [{ id: 'no-forty', actions: ['things.pay'], when: 'params.amount == 40', effect: 'deny' }];
  expect(changesOf(await backtest(workspace({ rules })))).toEqual([
    'first: allow to deny no-forty',
    'over: deny to allow',
    'overAgain: deny to duplicate',
    'repeat: review to allow',
    'back: allow to refuse prerequisite_missing',
  ]);
});

test('with --since, earlier intents count as they happened, and are not listed', async () => {
  const report = await backtest(workspace({ limits: [cap(80), withinPaid] }), ['--since', midway]);
  expect(report.tested).toBe(6);
  expect(changesOf(report)).toEqual([
    'second: allow to deny cap',
    'over: deny to allow',
    'overAgain: deny to duplicate',
    'backTooMuch: deny to refuse prerequisite_missing',
  ]);
});

test('it lists the keys that would merge and split', async () => {
  const properties = { id: { type: 'string', normalize: ['lowercase'] } };
  const merging = await backtest(workspace({ pay: thing('pay', { repeat: 'review', properties }) }));
  expect(merging).toMatchObject({ new_keys: 2, merges: { count: 1, first: [[ids.first, ids.second]] } });
  expect(changesOf(merging)).toContain('second: allow to duplicate');

  const pay = thing('pay', { key: ['id', 'amount'] });
  const splitting = await backtest(workspace({ pay, back: thing('back'), limits: [cap(100)] }));
  expect(splitting).toMatchObject({ merges: { count: 0 }, splits: { count: 1, first: [[ids.first, ids.repeat]] } });
});

test('a new undo takes away what needed the success, unless it covered only a part', async () => {
  expect(changesOf(await backtest(workspace({ rent: thing('rent', { undo }) })))).toEqual([
    'drive whole: allow to refuse prerequisite_missing',
  ]);
});

test('without undo, replaces and retry_after_error, what they let through is a repeat or a duplicate', async () => {
  const files = workspace({ book: thing('book'), write: thing('write'), tool: localThing('tool') });
  expect(changesOf(await backtest(files))).toEqual([
    'rebooked: allow to deny repeat_denied',
    'canceledAgain: allow to deny repeat_denied',
    'goneAgain: allow to deny repeat_denied',
    'writeB: allow to duplicate',
    'writeAAgain: allow to duplicate',
    'open corrected: allow to duplicate',
  ]);
});

test('under keys that merge, a write or a corrected try that differs is no duplicate', async () => {
  const wide = localThing('wide', { retry_after_error: true });
  expect(changesOf(await backtest(workspace({ read: setter('read'), wide })))).toEqual([
    'read1: allow to duplicate',
    'read3: allow to refuse intent_superseded',
  ]);
  expect(changesOf(await backtest(workspace({ read: setter('read', { superseded: 'run' }) })))).toEqual([
    'read1: allow to duplicate',
  ]);
});

test('it counts every change, and lists the first for a person', async () => {
  const dir = writeWorkspace(workspace({ rules: [{ id: 'look', actions: ['things.bulk'], effect: 'review' }] }));
  const { stdout } = await runCli(['backtest', '--dir', dir, '--limit', '2'], { env: throughApi });
  expect(stdout).toMatch(/1100 +things\.bulk +allow +review \(look\)/);
  expect(stdout).toContain('and 1098 more');
  expect(stdout).toContain('1100 of 1134 decisions would change. Not testable, being erased: 2.');
});

test.skipIf(!hasPostgres)('a session that may only read the database gets the same report', async () => {
  const url = `${stack.databaseUrl}?default_transaction_read_only=on`;
  const sql = postgres(url);
  await expect(sql`delete from intentd.pauses`).rejects.toThrow('read-only');
  await sql.end();
  const files = workspace({ limits: [cap(45)], bulk: thing('bulk', { scope: 'agent' }) });
  const direct = await backtest(files, [], { DATABASE_URL: url });
  expect(direct.changes.count).toBeGreaterThan(0);
  expect(direct).toEqual({ ...(await backtest(files)), source: 'ledger' });
});

test("it makes no ledger, and refuses an agent's partial view", async () => {
  const dir = writeWorkspace(workspace());
  expect(await runCli(['backtest', '--dir', dir])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('INTENTD_TOKEN'),
  });
  expect(existsSync(join(dir, '.intentd'))).toBe(false);
  const asAgent = await runCli(['backtest', '--dir', dir], { env: { ...throughApi, INTENTD_TOKEN: 'bot-token' } });
  expect(asAgent).toMatchObject({ code: 2, stderr: expect.stringContaining("an agent's") });
});
