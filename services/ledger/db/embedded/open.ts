import { mkdirSync, statfsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import postgres from 'postgres';
import { displacedLedger, LedgerPlace } from '../../../contract/ledger-place.ts';
import { causeOf, type Log } from '../../../contract/log.ts';
import { Subscriptions } from '../../execution/subscriptions.ts';
import { type Database, DatabaseOpenError } from '../database.ts';
import { abandonEngine, startEngine } from './engine.ts';
import { type Lock, lockFolder, lockPath } from './lock.ts';
import { upkeep } from './upkeep.ts';
import { Wire } from './wire.ts';

/** Short, so that each pass has little to do: it blocks the event loop. */
const upkeepIntervalMs = 15_000;
/** For a turn on the one connection. It also ends the deadlock of a transaction that awaits a query outside itself. */
const queueTimeoutSeconds = 10;
/** Lets queries in flight finish. */
const closeTimeoutSeconds = 1;
/** Recovery may need a new log segment of 16 MiB, and room for the tables that the log extends. */
const restartFreeBytesMin = 32 * 1024 * 1024;
/** The pause doubles after each restart that fails, since a try blocks the event loop. */
const restartPauseMsMin = 500;
const restartPauseMsMax = 30_000;

async function open(folder: string, unlock: () => void, log: Log): Promise<Database> {
  const data = join(folder, 'ledger');
  const closed = new AbortController();
  let restarting: Promise<void> | undefined;
  const onFatal = (reason: string) => {
    log.error(
      { reason },
      'The embedded database has stopped, and will restart once it is in its place and its disk has room',
    );
    restarting = restart();
  };
  let engine = await startEngine(data);
  // The engine would go on with the files that it has open, which nobody who comes by their path can see.
  const place = new LedgerPlace(folder);
  const whyUnfit = () => (place.isDisplaced() ? displacedLedger(folder) : undefined);
  let wire = new Wire(engine, whyUnfit, onFatal);
  const subscriptions = new Subscriptions(log);
  // Everything is spelt out, so that PG* variables meant for some other database have no say.
  const sql = postgres({
    socket: () => wire.connect(),
    host: 'embedded',
    user: 'postgres',
    database: 'postgres',
    ssl: false,
    channel_binding: 'disable',
    max: 1,
    max_lifetime: null,
    idle_timeout: 0,
    query_timeout: 0,
    queue_timeout: queueTimeoutSeconds,
    backoff: () => 0.1,
    eager_types: true,
    onnotice: ({ code, message }) => log.debug({ code }, `Postgres: ${message}`),
    onnotify: (channel, payload) => subscriptions.deliver(channel, payload),
  });
  const timer = setInterval(() => {
    upkeep(sql).catch((err) => wire.failed || log.warn({ err }, 'Upkeep of the embedded database failed'));
  }, upkeepIntervalMs).unref();

  /** As a real server does after a PANIC: a new engine recovers from the log. */
  async function restart(): Promise<void> {
    abandonEngine(engine);
    for (let pauseMs = restartPauseMsMin; ; ) {
      await sleep(pauseMs, undefined, { signal: closed.signal }).catch(() => {});
      if (closed.signal.aborted) return;
      if (place.isDisplaced()) continue;
      try {
        const { bavail, bsize } = statfsSync(data);
        if (bavail * bsize < restartFreeBytesMin) continue;
        engine = await startEngine(data);
        break;
      } catch (err) {
        log.warn({ err }, 'The embedded database did not restart');
        pauseMs = Math.min(2 * pauseMs, restartPauseMsMax);
      }
    }
    for (const { channel } of subscriptions.all) await engine.exec(`listen "${channel}"`).catch(() => {});
    wire = new Wire(engine, whyUnfit, onFatal);
    log.info({}, 'The embedded database is back');
    for (const subscription of subscriptions.all) subscriptions.announce(subscription);
  }

  async function close(): Promise<void> {
    clearInterval(timer);
    closed.abort();
    await restarting;
    await sql.end({ timeout: closeTimeoutSeconds });
    // After a failure, the next start recovers from the log instead.
    if (place.isDisplaced()) abandonEngine(engine);
    else if (!wire.failed) await engine.close();
    place.close();
    unlock();
  }

  let closing: Promise<void> | undefined;
  return {
    sql,
    readSql: sql,
    async listen(channel, onMessage, onListening) {
      const subscription = { channel, onMessage, onListening };
      subscriptions.all.push(subscription);
      await sql`listen ${sql.identifier(channel)}`;
      subscriptions.announce(subscription);
    },
    withoutTimeouts: (work) => work(sql),
    close: () => (closing ??= close()),
  };
}

/** Opens the ledger under `dataDir`, in this process and for this process alone, creating it if need be. */
export async function openEmbedded(dataDir: string, log: Log): Promise<Database> {
  const folder = resolve(dataDir);
  const locks: Lock[] = [];
  const unlock = () => {
    for (const lock of locks) lock.release();
  };
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const onFolder = await lockFolder(folder);
    if (onFolder) {
      locks.push(onFolder);
      const onPath = await lockPath(folder).catch((error): Lock => {
        // As in a container whose /tmp is read-only.
        log.warn({ cause: causeOf(error) }, 'If this ledger is moved or deleted, another can start at its path');
        return { release() {} };
      });
      if (!onPath) throw new Error(displacedLedger(folder));
      locks.unshift(onPath);
      return await open(folder, unlock, log);
    }
  } catch (cause) {
    unlock();
    const reason = (cause as Error).message ?? String(cause);
    throw new DatabaseOpenError(`Cannot open the embedded database in ${folder}: ${reason}`, { cause });
  }
  throw new DatabaseOpenError(
    `Another intentd process is using ${folder}. The embedded database serves one process: ` +
      'stop the other, or set DATABASE_URL to share a Postgres between them.',
  );
}
