import type postgres from 'postgres';
import { steadyNow } from '../../contract/steady-time.ts';
import { statedFormat } from './format.ts';
import { standbyGuards, waitForStandby } from './standby.ts';

/** Not sent until it is handed to `transact`. */
export type Statement<Row extends object = object> = PromiseLike<Row[]>;

const typeIds = { boolean: 16, bigint: 20, text: 25, float8: 701 };
const prepared = { prepare: true, simple: false };

type Value = string | number | boolean | null;

/**
 * With a value of no stated type, postgres.js stops in the middle of a batch to ask for it. A process frozen just then
 * would keep the batch's locks, and no timeout of the server's ends that wait.
 */
function typeOf(value: Value): number {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? typeIds.bigint : typeIds.float8;
  return typeof value === 'boolean' ? typeIds.boolean : typeIds.text;
}

/** `text` is always a constant of ours. Values go in `values`, lists of rows as JSON text. A string or null is text until cast. */
export function statement<Row extends object>(sql: postgres.Sql, text: string, ...values: Value[]): Statement<Row> {
  return sql.unsafe<Row[]>(
    text,
    values.map((value) => sql.typed(value, typeOf(value))),
    prepared,
  );
}

/**
 * A plan made while a table was empty would go on scanning it as it grows. For the same reason joins are written
 * `a = any(array[b])`: that can only be an index probe for each row, never a hash or merge over a whole table.
 */
const planOnIndexes = { enable_seqscan: 'off', jit: 'off', plan_cache_mode: 'force_generic_plan' };
const planOnValues = { enable_seqscan: 'on', plan_cache_mode: 'force_custom_plan' };

export const statementSettings = { ...planOnIndexes, ...statedFormat };

/** Pools whose sessions start with `statementSettings`. On any other, such as a pooler's, each transaction sets them. */
export const plannedPools = new WeakSet<postgres.Sql>();

const forTransaction = (settings: Record<string, string>): string =>
  `select ${Object.entries(settings).map(([name, value]) => `set_config('${name}', '${value}', true)`)}`;
const setStatementSettings = forTransaction(statementSettings);
const setPlanOnValues = forTransaction(planOnValues);

/** Gives the statements' results only once a synchronous standby, if one is named, has all that they wrote or read. */
async function commit(sql: postgres.Sql, statements: Statement[]): Promise<object[][]> {
  const send = (all: Statement[]): PromiseLike<object[][]> => sql.batch(all as postgres.PendingQuery<[]>[]);
  const guard = standbyGuards.get(sql);
  if (!guard) return send(statements);
  // A pooler's sessions do not start with our `synchronous_commit`.
  if (!guard.isNeeded && plannedPools.has(sql)) return guard.confirm(send(statements));

  const askedAt = steadyNow();
  const [asked, ...results] = await guard.confirm(send([statement(sql, waitForStandby), ...statements]));
  guard.heard(asked?.[0] as Parameters<typeof guard.heard>[0], askedAt);
  return results;
}

/** One round trip and one transaction. Nothing waits on this process in between, so freezing it holds no lock. */
export async function transact<Statements extends Statement[]>(
  sql: postgres.Sql,
  ...statements: Statements
): Promise<{ [At in keyof Statements]: Awaited<Statements[At]> }> {
  const setup = plannedPools.has(sql) ? [] : [statement(sql, setStatementSettings)];
  const results = await commit(sql, [...setup, ...statements]);
  return results.slice(setup.length) as unknown as { [At in keyof Statements]: Awaited<Statements[At]> };
}

/** For work that decides between its statements. Unlike `transact`, it holds its locks while this process runs. */
export function inTransaction<T>(sql: postgres.Sql, work: (transaction: postgres.TransactionSql) => Promise<T>) {
  return sql.begin('isolation level read committed', async (transaction) => {
    await transaction.unsafe(forTransaction(statedFormat));
    return work(transaction);
  }) as Promise<T>;
}

/** For what was read or written outside `transact`: resolves once a synchronous standby has all that is visible now. */
export async function confirmVisible(sql: postgres.Sql): Promise<void> {
  await commit(sql, []);
}

export async function query<Row extends object>(sql: postgres.Sql, text: string, ...values: Value[]): Promise<Row[]> {
  const [rows] = await transact(sql, statement<Row>(sql, text, ...values));
  return rows;
}

/** For a query whose best plan depends on its values, such as a list with filters. It is planned anew each time. */
export async function search<Row extends object>(sql: postgres.Sql, text: string, values: string[]): Promise<Row[]> {
  const [, rows] = await commit(sql, [
    sql.unsafe(setPlanOnValues, [], prepared),
    sql.unsafe<Row[]>(text, values, { simple: false }),
  ]);
  return rows as Row[];
}

/** SQL for a timestamp as milliseconds since the epoch, and back. */
export const toMs = (time: string): string => `round(date_part('epoch', ${time}) * 1000)`;
export const fromMs = (ms: string): string => `to_timestamp(${ms} / 1000)`;

/** A pattern such as `payments.*`, for LIKE. */
export const likePattern = (pattern: string): string => pattern.replace(/[\\%_]/g, '\\$&').replaceAll('*', '%');

const contention = new Set(['23505', '40001', '40P01']);

/** Another transaction got there first. Nothing was written, and deciding again will do. */
export function isContention(error: unknown): boolean {
  const { code, constraint_name } = (error ?? {}) as { code?: string; constraint_name?: string };
  return contention.has(code ?? '') || constraint_name === 'bucket_has_room';
}

export const hasTimedOut = (error: unknown): boolean => (error as { code?: string })?.code === '57014';
