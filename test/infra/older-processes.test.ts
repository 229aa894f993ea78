import { cpSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import postgres from 'postgres';
import { describe, expect, onTestFinished, test } from 'vitest';
import { root } from '../../infra/build.mjs';
import { format } from '../../services/ledger/db/format.ts';
import { runClient } from '../support/dump.ts';
import { queryOnce, startPgBouncer, startPostgres } from '../support/postgres.ts';
import { hasPostgres, hasRedis, pgbouncerPath } from '../support/programs.ts';
import { hasRelease, releasedCli } from '../support/released.ts';
import { runCli } from '../support/service.ts';
import { createStack } from '../support/stack.ts';
import { connectors, effectsOn, thing, undoneBy, workspaceOf } from '../support/things.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';

const quick = connectors({ timeout: '2s' });
const sentOn = (connector) => thing(connector, { execute: { connector } });
const files = workspaceOf([thing('book'), thing('cancel'), sentOn('bare'), sentOn('busy')], {
  connectors: { ...quick, busy: quick.bare },
});

const submit = (on, kind, id) => on.as('bot').submit(`things.${kind}`, { id, amount: 1 });
const run = async (on, kind, id) => (await on.as('bot').run(`things.${kind}`, { id, amount: 1 })).body;

async function stackOf(options = {}) {
  const stack = await createStack(files, options);
  onTestFinished(() => stack.close());
  return stack;
}

async function migrate(DATABASE_URL, { cli = undefined, args = [] } = {}) {
  expect(await runCli(['migrate', ...args], { env: { DATABASE_URL }, cli })).toMatchObject({ code: 0 });
}

/** Every row of the ledger. The queue is not part of it. */
const rowsOf = (url) =>
  queryOnce(
    url,
    `select tablename, query_to_xml(format('select t::text from intentd.%I t order by 1', tablename), false, true, '')
     from pg_tables where schemaname = 'intentd' order by 1`,
  );

/** Each gives the URLs at which the owner and the two kinds of process reach one ledger. */
const ways = {
  async directly({ databaseUrl }) {
    return { owner: databaseUrl, all: `${databaseUrl}?application_name=psql` };
  },
  async 'through a transaction pooler'({ databaseUrl }) {
    const pooler = await startPgBouncer(databaseUrl);
    onTestFinished(() => pooler.stop());
    return { owner: databaseUrl, all: pooler.url };
  },
  async 'under separate roles'(_stack, cli) {
    const server = await startPostgres({ fsync: false });
    onTestFinished(() => server.stop());
    const env = { OWNER_PASSWORD: 'o', API_PASSWORD: 'a', EXECUTOR_PASSWORD: 'e' };
    await runClient('psql', [server.url, '-X', '-f', join(root, 'infra/roles.sql')], { env });
    const urlOf = (role) => `postgres://intentd_${role}@127.0.0.1:${server.port}/intentd`;
    await migrate(urlOf('owner'), { cli, args: ['--grant'] });
    return { owner: urlOf('owner'), api: urlOf('api'), executor: urlOf('executor') };
  },
};

describe.runIf(hasPostgres && hasRelease)('after a migration', () => {
  for (const [release, way, mode, available] of [
    ['6ddb9c4', 'under separate roles', 'postgres', true],
    ['725e7a3', 'directly', 'postgres+redis', hasRedis],
    ['725e7a3', 'through a transaction pooler', 'postgres', pgbouncerPath],
  ]) {
    test.runIf(available)(`a process of ${release} that was frozen, connected ${way}, writes nothing`, async () => {
      const cli = releasedCli(release);
      const stack = await stackOf({ mode });
      const { owner, ...urls } = await ways[way](stack, cli);
      const start = (options) =>
        Promise.all(
          Object.entries(urls).map(([role, DATABASE_URL]) => stack.start({ role, env: { DATABASE_URL }, ...options })),
        );
      const counts = (...ids) => ids.map((id) => effectsOn(stack.sandbox, id).length);

      const olds = await start({ cli });
      const [old] = olds;
      const booked = await run(old, 'book', 'booked');
      const pause = (await old.as('boss').post('/v1/pauses', { agent: 'other', note: 'Wait.' })).body;
      // Its job comes due while the executor is frozen, or just after.
      stack.sandbox.fault({ do: 'status', when: 'before', status: 429, headers: { 'retry-after': '4' } });
      const due = (await submit(old, 'busy', 'due')).body;
      await old.as('bot').reach(due.id, ({ status, attempts }) => status === 'queued' && attempts.length > 0);
      const isDue = sleep(4000);
      const gate = stack.sandbox.fault({ do: 'gate', when: 'after', body: 'flying', times: 2 });
      const keyed = (await submit(old, 'book', 'flying-keyed')).body;
      const bare = (await submit(old, 'bare', 'flying-bare')).body;
      await gate.arrived(2);
      for (const each of olds) each.signal('SIGSTOP');
      gate.release();

      await migrate(owner);
      const before = await rowsOf(owner);
      const admin = owner.replace('intentd_owner', 'postgres');
      const others = 'datname = current_database() and pid <> pg_backend_pid()';
      if (way === 'directly')
        await queryOnce(admin, `select pg_terminate_backend(pid) from pg_stat_activity where ${others}`);
      for (const each of olds) each.signal('SIGCONT');

      async function expectRefused() {
        await until(async () => (await old.as('bot').get(`/v1/receipts/${booked.id}`)).status === 200);
        expect((await submit(old, 'bare', 'refused')).status).toBe(503);
        expect((await old.as('boss').call('DELETE', `/v1/pauses/${pause.id}`)).status).toBe(503);
      }
      await expectRefused();
      await isDue;
      // Time enough for a job, a sweep and a heartbeat.
      await sleep(2500);
      expect(await rowsOf(owner)).toEqual(before);
      expect(counts('refused', 'due')).toEqual([0, 0]);

      // The old processes go on running, and now share the queue and the pooler's sessions with the new ones.
      stack.edit({ 'schemas/things.book.yaml': thing('book', undoneBy('cancel')) });
      const [service] = await start();
      expect((await service.as('bot').post(`/v1/receipts/${booked.id}/undo?wait=30`)).body.supersedes).toBe(booked.id);
      await expectRefused();
      await service.as('bot').reach(due.id, 'succeeded');
      await service.as('bot').reach(keyed.id, 'succeeded');
      await service.as('bot').reach(bare.id, 'unknown');
      expect(counts('refused', 'due', 'flying-keyed', 'flying-bare')).toEqual([0, 1, 1, 1]);
    });
  }

  test('under load, no transaction has deadlocked, and no accepted intent is lost or sent twice', async () => {
    const stack = await stackOf();
    const old = await stack.start({ cli: releasedCli('725e7a3') });
    const accepted = new Map();
    let sent = 0;
    const clients = Array.from({ length: 16 }, async () => {
      for (;;) {
        const id = `load-${sent++}`;
        const { status, body } = await submit(old, 'book', id);
        if (status >= 300) return status;
        accepted.set(id, body.id);
        await old.as('boss').get(`/v1/receipts?status=running&limit=5`);
      }
    });
    await until(() => accepted.size >= 50);
    await migrate(stack.databaseUrl);
    expect(new Set(await Promise.all(clients))).toEqual(new Set([503]));
    await old.kill();

    const service = await stack.start();
    for (const [id, receipt] of accepted) {
      await service.as('bot').reach(receipt, 'succeeded');
      expect(effectsOn(stack.sandbox, id)).toHaveLength(1);
    }
    const stats = 'select deadlocks::integer from pg_stat_database where datname = current_database()';
    expect([...(await queryOnce(stack.databaseUrl, stats))]).toEqual([{ deadlocks: 0 }]);
  });
});

/** This build, with one more migration. */
function nextRelease() {
  const folder = writeWorkspace({});
  for (const name of ['dist', 'package.json']) cpSync(join(root, name), join(folder, name), { recursive: true });
  symlinkSync(realpathSync(join(root, 'node_modules')), join(folder, 'node_modules'));
  const migration = join(folder, 'dist/ledger/migrations', String(format + 1).padStart(3, '0'));
  mkdirSync(migration);
  const text = `alter table intentd.intents add later text; alter table intentd.states add later text;
    create table intentd.later (n integer); update intentd.states set later = 'yes';`;
  writeFileSync(join(migration, '01-later.sql'), text);
  return join(folder, 'dist/cli/main.js');
}

test.runIf(hasPostgres)('the next migration waits out any order of locks, and shuts out this release', async () => {
  const stack = await stackOf();
  const service = await stack.start();
  const booked = await run(service, 'book', 'booked');
  const person = postgres(stack.databaseUrl, { max: 2 });
  onTestFinished(() => person.end());

  // Each holds one table until the migration waits for it, and then wants the other.
  const holding = Promise.all(
    [
      ['intents', 'states'],
      ['states', 'intents'],
    ].map(([first, second]) =>
      person.begin(async (sql) => {
        await sql.unsafe(`lock table intentd.${first} in row exclusive mode`);
        const isWanted = `select from pg_locks where relation = 'intentd.${first}'::regclass and mode = 'AccessExclusiveLock'`;
        await until(async () => (await sql.unsafe(isWanted)).length > 0, { timeoutMs: 60_000 });
        await sql.unsafe(`lock table intentd.${second} in row exclusive mode`);
      }),
    ),
  );
  const cli = nextRelease();
  await Promise.all([holding, migrate(stack.databaseUrl, { cli })]);

  expect((await submit(service, 'book', 'refused')).status).toBe(503);
  expect((await service.as().get('/readyz')).status).toBe(503);
  await until(() => service.output().includes(`The ledger now has format ${format + 1}`));
  expect(await run(await stack.start({ cli }), 'book', 'booked')).toMatchObject({ id: booked.id, replayed: true });
  expect(effectsOn(stack.sandbox, 'refused')).toEqual([]);

  const byHand = 'insert into intentd.later values (1);';
  const { hint } = await person.unsafe(byHand).catch((error) => error);
  const input = `${/"(.*)"/.exec(hint)[1]} ${byHand} commit; select count(*) from intentd.later;`;
  expect(await runClient('psql', ['-XqAt', stack.databaseUrl], { input })).toBe('1\n');
});
