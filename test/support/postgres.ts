import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chownSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import postgres from 'postgres';
import { Daemon } from './daemon.ts';
import { freePort } from './ports.ts';
import { initdbPath, postgresPath } from './programs.ts';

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
}

/** Postgres refuses to run as root. */
function unprivilegedUser(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync('id', [flag, 'postgres'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** Starts a cluster of its own, in a temporary folder and on a free port. */
export async function startPostgres({ fsync = true }: { fsync?: boolean } = {}): Promise<PostgresServer> {
  if (!postgresPath || !initdbPath) throw new Error('Postgres is not installed. On Debian: apt-get install postgresql');
  const program = postgresPath;
  const daemon = new Daemon('postgres', 'SIGQUIT');
  const data = join(daemon.folder, 'data');
  const user = unprivilegedUser();
  if (user) chownSync(daemon.folder, user.uid, user.gid);
  const layout = ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'];
  await promisify(execFile)(initdbPath, layout, { ...user, cwd: daemon.folder });

  const port = await freePort();
  const settings = {
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    max_connections: 300,
    fsync: fsync ? 'on' : 'off',
    // In the data folder, so that a crash leaves nothing behind in /dev/shm.
    dynamic_shared_memory_type: 'mmap',
  };
  const args = ['-D', data, ...Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`])];
  const start = () => daemon.start(program, args, /ready to accept connections/, user);
  await start();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    port,
    start,
    crash: () => daemon.kill(),
    stop: () => daemon.remove(),
  };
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
