import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { initdbPath } from './programs.ts';

/** Every row of every table, the queue's included, as `pg_dump` writes them. */
export async function dumpOf(databaseUrl: string): Promise<string> {
  const program = join(dirname(initdbPath as string), 'pg_dump');
  const { stdout } = await promisify(execFile)(program, ['--data-only', databaseUrl], { maxBuffer: 2 ** 28 });
  return stdout;
}
