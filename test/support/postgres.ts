import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync, chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import postgres from 'postgres';
import { statedFormat } from '../../services/ledger/db/format.ts';
import { Daemon } from './daemon.ts';
import { freePort } from './ports.ts';
import { basebackupPath, initdbPath, pgbouncerPath, postgresPath } from './programs.ts';
import { until } from './until.ts';

interface Standby {
  crash(): Promise<void>;
  /** Resolves once commits wait for it again. */
  start(): Promise<void>;
  /** From now on, commits do not wait for it. */
  stopWaiting(): Promise<void>;
  /** Resolves once it has all that is committed now. */
  catchUp(): Promise<void>;
  /**
   * Destroys the primary and promotes the standby, on the primary's port and with no standby of its own. `examine` gets
   * a last look at the old primary, at a URL that nobody else knows.
   */
  failOver<Seen>(
    examine?: (url: string) => Promise<Seen>,
    beforePromotion?: () => Promise<void>,
  ): Promise<Seen | undefined>;
}

interface PostgresServer {
  /** Reaches the `postgres` database as a superuser. */
  url: string;
  port: number;
  /** Ends the server for good and removes its data. */
  stop(): Promise<void>;
  /** Ends every server process at once, with no checkpoint: the next start replays the log. */
  crash(): Promise<void>;
  /** Starts it again, on the same port and data. */
  start(): Promise<void>;
  /** Starts a streaming copy, and names it in `synchronous_standby_names`. */
  addStandby(options?: { synchronous: boolean }): Promise<Standby>;
  /** Each makes a backup, and gives the function that destroys the server and starts the backup in its place. */
  coldCopy(): Promise<() => Promise<void>>;
  pointInTime(): Promise<() => Promise<void>>;
}

/** Postgres refuses to run as root. */
function unprivilegedUser(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync('id', [flag, 'postgres'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** A server's process and data, which `program` makes: `cp`, or one of Postgres's own. */
async function createNode(program: string, args: string[], fsync: boolean, parent?: string) {
  const daemon = new Daemon('postgres', 'SIGQUIT');
  const data = join(parent ?? daemon.folder, 'data');
  const user = unprivilegedUser();
  if (user) chownSync(parent ?? daemon.folder, user.uid, user.gid);
  if (user && parent) chownSync(daemon.folder, user.uid, user.gid);
  const all = program === 'cp' ? [...args, data] : ['-D', data, '--no-sync', ...args];
  await promisify(execFile)(program, all, { ...user, cwd: daemon.folder });

  function start(port: number) {
    const settings = {
      port,
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
      max_connections: 300,
      fsync: fsync ? 'on' : 'off',
      // In the data folder, so that a crash leaves nothing behind in /dev/shm.
      dynamic_shared_memory_type: 'mmap',
      wal_retrieve_retry_interval: '100ms',
    };
    const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    return daemon.start(postgresPath, ['-D', data, ...flags], /ready to accept (read-only )?connections/, user);
  }
  return { daemon, data, start };
}

/** A connection that may write to a ledger by hand, as a person does who names its format. */
export const connectByHand = (url: string, options = {}) => postgres(url, { ...options, connection: statedFormat });

/** Runs statements in turn, on a connection of their own, and gives the last one's rows. */
export async function queryOnce(url: string, ...texts: string[]) {
  const sql = connectByHand(url, { max: 1 });
  try {
    let rows: postgres.Row[];
    for (const text of texts) rows = await sql.unsafe(text);
    return rows;
  } finally {
    await sql.end();
  }
}

/** Starts a cluster of its own on a free port, with its data in `folder` or in a temporary one. */
export async function startPostgres({ fsync = true, folder = undefined } = {}): Promise<PostgresServer> {
  if (!postgresPath || !initdbPath) throw new Error('Postgres is not installed. On Debian: apt-get install postgresql');
  let primary = await createNode(
    initdbPath,
    ['-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C'],
    fsync,
    folder,
  );
  const nodes = [primary];
  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  await primary.start(port);

  const configure = (setting: string) => queryOnce(url, `alter system set ${setting}`, 'select pg_reload_conf()');

  async function replaceWith(node: typeof primary) {
    const old = primary;
    await old.daemon.kill();
    primary = node;
    await primary.start(port);
    const hasRecovered = async () => !(await queryOnce(url, 'select pg_is_in_recovery() as is'))[0].is;
    await until(hasRecovered, { timeoutMs: 60_000, what: 'the backup to be restored' });
    await old.daemon.remove();
  }

  async function coldCopy() {
    await primary.daemon.kill();
    const copy = await createNode('cp', ['-a', primary.data], fsync);
    nodes.push(copy);
    await primary.start(port);
    return () => replaceWith(copy);
  }

  async function pointInTime() {
    await configure(`wal_keep_size = '1GB'`);
    const backup = await createNode(basebackupPath, ['-d', url, '--checkpoint=fast'], fsync);
    nodes.push(backup);
    const name = `point_${nodes.length}`;
    await queryOnce(url, `select pg_create_restore_point('${name}')`);
    const settings = [
      `restore_command = 'cp ${primary.data}/pg_wal/%f %p'`,
      `recovery_target_name = '${name}'`,
      `recovery_target_action = 'promote'`,
    ];
    appendFileSync(join(backup.data, 'postgresql.auto.conf'), `${settings.join('\n')}\n`);
    writeFileSync(join(backup.data, 'recovery.signal'), '', { mode: 0o666 });
    return () => replaceWith(backup);
  }

  async function addStandby({ synchronous } = { synchronous: true }): Promise<Standby> {
    await configure(`wal_keep_size = '1GB'`);
    const standby = await createNode(basebackupPath, ['-d', url, '-R', '--checkpoint=fast'], fsync);
    nodes.push(standby);
    async function start() {
      await standby.start(await freePort());
      if (!synchronous) return;
      const isSync = async () =>
        (await queryOnce(url, `select from pg_stat_replication where sync_state = 'sync'`)).length;
      await until(isSync, { timeoutMs: 60_000, what: 'the standby to be synchronous' });
    }
    if (synchronous) await configure(`synchronous_standby_names = 'walreceiver'`);
    await start();
    return {
      start,
      crash: () => standby.daemon.kill(),
      stopWaiting: async () => void (await configure(`synchronous_standby_names = ''`)),
      async catchUp() {
        const [{ lsn }] = await queryOnce(url, 'select pg_current_wal_lsn() as lsn');
        const hasIt = async () =>
          (await queryOnce(url, `select from pg_stat_replication where flush_lsn >= '${lsn}'`)).length;
        await until(hasIt, { timeoutMs: 120_000, what: 'the standby to catch up' });
      },
      async failOver(examine, beforePromotion = async () => {}) {
        const old = primary;
        await Promise.all([old.daemon.kill(), standby.daemon.kill()]);
        primary = standby;
        async function promote() {
          await standby.start(port);
          await beforePromotion();
          // A query that waited for the promotion would hold up the replay that comes before it.
          await queryOnce(url, 'select pg_promote(false)');
          const isPromoted = async () => (await queryOnce(url, 'select where not pg_is_in_recovery()')).length;
          await until(isPromoted, { timeoutMs: 600_000, what: 'the promotion' });
        }
        async function examineOld() {
          const aside = await freePort();
          await old.start(aside);
          return examine(url.replace(`:${port}`, `:${aside}`));
        }
        const [seen] = await Promise.all([examine && examineOld(), promote()]);
        await old.daemon.remove();
        return seen;
      },
    };
  }

  return {
    url,
    port,
    addStandby,
    coldCopy,
    pointInTime,
    start: () => primary.start(port),
    crash: () => primary.daemon.kill(),
    stop: async () => void (await Promise.all(nodes.map(({ daemon }) => daemon.remove()))),
  };
}

/** Starts PgBouncer in transaction mode, and gives the URL that reaches the same database through it. */
export async function startPgBouncer(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const daemon = new Daemon('pgbouncer', 'SIGKILL');
  const user = unprivilegedUser();
  if (user) chownSync(daemon.folder, user.uid, user.gid);
  const port = await freePort();
  const settings = [
    '[databases]',
    `* = host=127.0.0.1 port=${url.port} user=${url.username}`,
    '[pgbouncer]',
    ...['listen_addr = 127.0.0.1', `listen_port = ${port}`, 'unix_socket_dir =', 'auth_type = any'],
    ...['pool_mode = transaction', 'server_login_retry = 0'],
  ];
  writeFileSync(join(daemon.folder, 'pgbouncer.ini'), `${settings.join('\n')}\n`);
  await daemon.start(pgbouncerPath, ['pgbouncer.ini'], /process up/, user);
  url.port = String(port);
  url.searchParams.set('prepare', 'false');
  return { url: url.href, stop: () => daemon.remove() };
}

/** Creates an empty database on that server, and gives its URL. */
export async function createDatabase(serverUrl: string): Promise<string> {
  const name = `test_${randomBytes(6).toString('hex')}`;
  const sql = postgres(serverUrl, { max: 1 });
  try {
    await sql`create database ${sql(name)} template template0`;
  } finally {
    await sql.end();
  }
  const url = new URL(serverUrl);
  url.pathname = name;
  return url.href;
}
