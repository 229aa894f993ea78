import postgres from 'postgres';
import type { Log } from '../../contract/log.ts';
import { Listener } from './listener.ts';
import { isOutage } from './outage.ts';
import { openSocket } from './socket.ts';
import { StandbyGuard, standbyGuards } from './standby.ts';
import { confirmVisible, plannedPools, statementSettings } from './statement.ts';

export { isOutage };

export interface Database {
  sql: postgres.Sql;
  /** For lists and reports, so that however many are asked for, they take no connection from intents. */
  readSql: postgres.Sql;
  /**
   * Never throws: it keeps trying, and resolves after the first try. Messages are missed while the connection is down,
   * so `onListening` is called each time listening starts, the first time too.
   */
  listen(channel: string, onMessage: (payload: string) => void, onListening: () => void): Promise<void>;
  /**
   * For migrations and other work that may rightly take minutes: one connection, with no limit on a query's time. It
   * resolves only once a synchronous standby has what the work wrote.
   */
  withoutTimeouts<T>(work: (sql: postgres.Sql) => Promise<T>): Promise<T>;
  /** Resolves within two seconds, whatever state the server is in. */
  close(): Promise<void>;
}

/** The database cannot be opened. The message is for the operator, and holds no password. */
export class DatabaseOpenError extends Error {
  override readonly name = 'DatabaseOpenError';
}

/** The server ends a slow statement itself, so its outcome is known and its locks are freed. */
const statementTimeoutMs = 3000;
/** No transaction stays open across outside work, so one that idles this long belongs to a frozen process. */
const idleTransactionTimeoutMs = 5000;
/**
 * A silent server is given up on after this, plus the wait for a cancel request to be answered. The request also ends a
 * commit's wait for a standby, which `statement_timeout` does not cover.
 */
const queryTimeoutSeconds = 4;
const cancelTimeoutSeconds = 1;
/** For a new connection, or a turn on a pooled one: a caller is better served by a quick 503. */
const connectTimeoutSeconds = 3;
/** The pool fails fast between tries, so this is how long an outage can outlast its cause. */
const reconnectSecondsMax = 0.5;
/** Lets queries in flight finish. */
const closeTimeoutSeconds = 1;

const readConnectionsMax = 3;
const readIdleSeconds = 60;

const protocolViolation = '08P01';
const example = 'postgres://user:password@host:5432/database';

type Options = postgres.Options<Record<string, never>>;

interface Target {
  url: string;
  /** True for a service. A tool that only reads may use a standby. */
  needsPrimary: boolean;
}

function checkUrl(url: string): void {
  const refuse = (problem: string) => new DatabaseOpenError(`DATABASE_URL ${problem}`);
  const [, authority, rest = ''] = /^postgres(?:ql)?:\/\/([^/?]*)(.*)$/.exec(url) ?? [];
  if (authority === undefined) throw refuse(`must look like ${example}`);
  // Otherwise part of a password would be taken for the host, and be printed as one.
  const hosts = authority.slice(authority.lastIndexOf('@') + 1).split(',');
  const strayAt = !authority.includes('@') && authority.includes(':') && /^[^=]*@/.test(rest);
  if (strayAt || !hosts.every((host) => /^(\[[^\]]+\]|[^:\s]*)(:\d{1,5})?$/.test(host))) {
    throw refuse(`has no valid host and port. It must look like ${example}, with / and ? in a password as %2F and %3F`);
  }
}

function poolOptions(log: Log): Options {
  return {
    socket: ({ path }, host, port) => openSocket(path ? { path } : { host, port }, connectTimeoutSeconds * 1000),
    connect_timeout: connectTimeoutSeconds,
    queue_timeout: connectTimeoutSeconds,
    query_timeout: queryTimeoutSeconds,
    cancel_timeout: cancelTimeoutSeconds,
    backoff: (tries) => Math.min(0.05 * tries, reconnectSecondsMax),
    onnotice: ({ code, message }) => log.debug({ code }, `Postgres: ${message}`),
    connection: { application_name: 'intentd' },
  };
}

/** Sent as each session starts, so that they outrank the server's, the database's and the role's settings. */
const sessionSettings = {
  client_min_messages: 'notice',
  statement_timeout: statementTimeoutMs,
  idle_in_transaction_session_timeout: idleTransactionTimeoutMs,
};

/** The strongest of `on` and what a session gets by itself, which only a session with none of our settings shows. */
async function commitLevel(url: string, bare: Options): Promise<'on' | 'remote_apply'> {
  const sql = postgres(url, { ...bare, max: 1 });
  try {
    const [row] = await sql`select current_setting('synchronous_commit') as level`;
    return row?.level === 'remote_apply' ? 'remote_apply' : 'on';
  } finally {
    await sql.end({ timeout: 0 });
  }
}

function guardedPool({ url, needsPrimary }: Target, options: Options): postgres.Sql {
  const guard = new StandbyGuard(needsPrimary);
  const sql: postgres.Sql = postgres(url, {
    ...options,
    onnotice(notice) {
      guard.onNotice(notice);
      if (options.onnotice) options.onnotice(notice);
    },
    onclose(_id, error) {
      guard.recheck();
      // When one connection has gone silent the rest most likely have too, and each would cost some caller a timeout.
      if ((error.cause as NodeJS.ErrnoException | undefined)?.code === 'CANCEL_UNANSWERED') void sql.close();
    },
  });
  standbyGuards.set(sql, guard);
  return sql;
}

/** Opens a pool, and checks the settings in force: the URL may override ours, and a pooler may drop them. */
async function openPool(target: Target, options: Options, log: Log): Promise<postgres.Sql> {
  const sql = guardedPool(target, options);
  try {
    const [settings] = await sql`
      select current_setting('synchronous_commit') as commit, current_setting('fsync') as fsync,
             current_setting('idle_in_transaction_session_timeout') as idle, current_setting('jit') as jit,
             current_setting('enable_seqscan') as enable_seqscan, current_setting('plan_cache_mode') as plan_cache_mode,
             current_setting('intentd.format', true) as "intentd.format"`;
    if (Object.entries(statementSettings).every(([name, value]) => settings?.[name] === value)) plannedPools.add(sql);
    if (settings?.commit === 'off') {
      throw new Error('synchronous_commit is off, so a crash could lose accepted intents. Turn it on for this role');
    }
    if (settings?.fsync === 'off') log.warn({}, 'Postgres runs with fsync off: a power cut can lose accepted intents');
    if (!sql.options.prepare) {
      log.info({}, 'A transaction pooler passes on no notifications: behind one, waits and wake-ups rely on polling');
    }
    if (settings?.idle === '0') {
      log.warn({}, 'Set idle_in_transaction_session_timeout for this role, or a frozen process can keep its locks');
    }
    await confirmVisible(sql);
    return sql;
  } catch (error) {
    await sql.end({ timeout: 0 });
    throw error;
  }
}

/** Throws a `DatabaseOpenError` unless the server answers now; `isOutage` tells whether to try again later. */
export async function connectDatabase(url: string, log: Log, { needsPrimary = false } = {}): Promise<Database> {
  checkUrl(url);
  const target = { url, needsPrimary };
  const bare = poolOptions(log);
  const cannotOpen = (cause: NodeJS.ErrnoException): never => {
    throw new DatabaseOpenError(`Cannot use the database at DATABASE_URL: ${cause.message || cause.code}`, { cause });
  };
  const synchronous_commit = await commitLevel(url, bare).catch(cannotOpen);
  const session = { ...bare.connection, ...sessionSettings, synchronous_commit };
  let options: Options = { ...bare, connection: { ...session, ...statementSettings } };
  const sql = await openPool(target, options, log)
    .catch((error) => {
      // This is how PgBouncer refuses settings at the start of a session.
      if (error?.code !== protocolViolation) throw error;
      options = bare;
      return openPool(target, options, log);
    })
    .catch(cannotOpen);

  const listener = new Listener((hooks) => postgres(url, { ...options, ...hooks, max: 1, max_lifetime: null }), log);
  const readSql = guardedPool(target, { ...options, max: readConnectionsMax, idle_timeout: readIdleSeconds });
  if (plannedPools.has(sql)) plannedPools.add(readSql);
  return {
    sql,
    readSql,
    listen: (channel, onMessage, onListening) => listener.listen(channel, onMessage, onListening),
    async withoutTimeouts(work) {
      const connection = options === bare ? bare.connection : { ...session, statement_timeout: '0' };
      const patient = guardedPool(target, { ...options, connection, max: 1, query_timeout: 0 } as Options);
      try {
        const result = await work(patient);
        await confirmVisible(sql);
        return result;
      } finally {
        await patient.end({ timeout: closeTimeoutSeconds });
      }
    },
    async close() {
      await Promise.all([
        listener.close(),
        ...[sql, readSql].map((pool) => pool.end({ timeout: closeTimeoutSeconds })),
      ]);
    },
  };
}
