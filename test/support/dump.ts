import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { initdbPath } from './programs.ts';

/** Runs one of Postgres's client programs, of the server's own version. */
export async function runClient(name: string, args: string[], { input = '', env = {} } = {}): Promise<string> {
  const running = promisify(execFile)(join(dirname(initdbPath as string), name), args, { env, maxBuffer: 2 ** 28 });
  running.child.stdin?.on('error', () => {}).end(input);
  return (await running).stdout;
}

/** Every row of every table, the queue's included. */
export const dumpOf = (databaseUrl: string): Promise<string> => runClient('pg_dump', ['--data-only', databaseUrl]);

/** A backup of one database, restored into an empty one. */
export async function copyDatabase(from: string, to: string): Promise<void> {
  await runClient('psql', ['-X', '--set', 'ON_ERROR_STOP=on', to], { input: await runClient('pg_dump', [from]) });
}
