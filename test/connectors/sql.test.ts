import { describe, expect, test } from 'vitest';
import { hasPostgres } from '../support/programs.ts';
import { until } from '../support/until.ts';
import { bankDatabase, commitMessage, credit } from './counterparts/bank.ts';
import { callOf, opened } from './harness.ts';

const statement = (text, ...values) => ({ text, values, expect_rows: null });

async function arrange(spec = {}) {
  const bank = await bankDatabase();
  const connector = await opened('sql', { url: bank.url }, spec);
  return { ...bank, send: (statements, call = {}) => connector.send({ sql: statements }, callOf(call)) };
}

describe.skipIf(!hasPostgres)('sql', () => {
  test('attempts that race, from connectors that have no table yet, apply once and agree', async () => {
    const { url, balance } = await bankDatabase();
    const connectors = await Promise.all([1, 2, 3].map(() => opened('sql', { url })));
    const call = callOf();
    const sends = connectors.flatMap((connector) => [1, 2, 3].map(() => connector.send({ sql: [credit(5)] }, call)));
    const bodies = (await Promise.all(sends)).map((reply) => reply.response?.body);
    expect(bodies).toEqual(Array(9).fill({ statements: [{ count: 1, rows: [{ balance: 105 }] }] }));
    expect(await balance()).toBe(105);
  });

  test("a resend after a lost commit reply gives the first attempt's result", async () => {
    const { send, proxy } = await arrange();
    proxy.dropReplyTo(commitMessage);
    expect((await send([credit(5)], { ref: 'first' })).outcome).toBe('uncertain');
    await send([credit(1)]);
    const reply = await send([credit(5)], { ref: 'first' });
    expect([reply.detail, reply.response.body.statements[0].rows]).toEqual(['committed earlier', [{ balance: 105 }]]);
  });

  test.each([
    ['unmet expect_rows', credit(1, 'nobody'), 'statement 2 touched 0 rows, not 1'],
    ['a constraint', credit(-500), 'SQLSTATE 23514 in statement 2'],
    ['a wrong name', statement('select $1 from nowhere', 1), 'SQLSTATE 42P01 in statement 2'],
    ['a value of the wrong type', credit('1; drop table accounts'), 'SQLSTATE 22P02 in statement 2'],
    ['a hidden commit', statement('select 1; commit'), 'SQLSTATE 42601 in statement 2'],
    ['a deferred constraint', statement('insert into seats values (1), (1)'), 'SQLSTATE 23505 at commit'],
  ])('%s rolls everything back, with a verdict', async (_, second, detail) => {
    const { send, sql, balance } = await arrange();
    await sql`create table seats (number int unique deferrable initially deferred)`;
    expect(await send([credit(5), second])).toMatchObject({ outcome: 'failed', verdict: true, detail });
    expect([await balance(), (await sql`select from intentd_effects`).length]).toEqual([100, 0]);
  });

  test.each(['commit', ' /* x */ END', '-- x\nrollback and chain'])('%j is refused', async (text) => {
    const { send, balance } = await arrange();
    expect((await send([credit(5), statement(text)])).outcome).toBe('failed');
    expect(await balance()).toBe(100);
  });

  test('values are bound as the types they land in, and come back exact', async () => {
    const { send } = await arrange();
    const text = `select $1::text as text, $2::jsonb as list, $3::jsonb as word, $4::int[] as numbers, $5::bool as flag,
      $6::bigint as big, $7::numeric as price, $8::date as day, $9::text as nothing, '[9007199254740993]'::jsonb as ids`;
    const values = {
      text: "'); --",
      list: [],
      word: '{"a":1}',
      numbers: [1, 2],
      flag: true,
      big: '9007199254740993',
      price: '0.10',
      day: '2026-02-03',
      nothing: null,
    };
    const reply = await send([statement(text, ...Object.values(values))]);
    expect(reply.response.body.statements[0].rows).toEqual([{ ...values, ids: ['9007199254740993'] }]);
  });

  test('a statement may rest on an earlier one, and meet a type of the application', async () => {
    const { send, sql } = await arrange({ concurrency: 1 });
    await sql`create type mood as enum ('calm')`;
    const create = statement('create temporary table notes (body text, moods mood[]) on commit drop');
    const reply = await send([create, statement('insert into notes values ($1, $2) returning *', 'hi', ['calm'])]);
    expect(reply.response?.body.statements[1].rows, reply.detail).toEqual([{ body: 'hi', moods: ['calm'] }]);
  });

  test('a connection cut before the commit is a retry', async () => {
    const { send, proxy, balance } = await arrange();
    proxy.dropReplyTo('update intentd_effects');
    expect((await send([credit(5)])).outcome).toBe('retry');
    expect(await balance()).toBe(100);
  });

  test('the database frees the locks of a sender that has gone silent inside a statement', async () => {
    const { send, proxy, sql, balance } = await arrange({ timeoutMs: 60_000 });
    const locked = () =>
      sql`select from accounts for update nowait`.then(
        () => false,
        () => true,
      );
    const sending = send([credit(5), statement('select pg_sleep(0.2)'), statement('select $1::text as last', 'x')], {
      withinMs: 1500,
    });
    await until(locked);
    await proxy.dropReplyTo('as last', 'silence');
    await until(async () => !(await locked()), { timeoutMs: 10_000 });
    expect((await sending).outcome).toBe('retry');
    expect(await balance()).toBe(100);
  });

  test('a crowd of senders, cut off again and again, applies each ref once', async () => {
    const { send, proxy, balance } = await arrange({ concurrency: 64 });
    let done = 0;
    const outcomes = new Set();
    const sender = async (_, number) => {
      await until(async () => {
        const { outcome } = await send([credit(1)], { ref: `ref-${number}` });
        outcomes.add(outcome);
        return outcome === 'succeeded';
      });
      if (++done % 10 === 0) proxy.cut();
      else if (done % 3 === 0) proxy.dropReplyTo(commitMessage);
    };
    await Promise.all(Array.from({ length: 100 }, sender));
    expect([await balance(), [...outcomes].sort()]).toEqual([200, ['retry', 'succeeded', 'uncertain']]);
  });

  test('work that outlasts its deadline is not committed afterwards', async () => {
    const { send, sql, balance } = await arrange();
    await send([credit(0)]);
    const nap = statement('select pg_sleep(0.4)');
    expect((await send([credit(5), nap, nap], { withinMs: 600 })).outcome).toBe('retry');
    await sql`select from accounts for update`;
    expect(await balance()).toBe(100);
  });

  test('a role that may not create the table is told so, and works once it exists', async () => {
    const { url, sql, balance } = await bankDatabase();
    const role = `teller_${process.pid}`;
    await sql.unsafe(`create role ${role} login password 'secret'; grant all on accounts to ${role};
      revoke create on schema public from public`);
    const connector = await opened('sql', {
      url: Object.assign(new URL(url), { username: role, password: 'secret' }).href,
    });
    const send = () => connector.send({ sql: [credit(5)] }, callOf());
    expect(await send()).toMatchObject({ outcome: 'retry', detail: 'SQLSTATE 42501 outside the statements' });
    await sql.unsafe(`create table intentd_effects (ref text primary key, result json, applied_at timestamptz not null default now());
      grant select, insert, update on intentd_effects to ${role}`);
    expect((await send()).outcome).toBe('succeeded');
    expect(await balance()).toBe(105);
  });
});
