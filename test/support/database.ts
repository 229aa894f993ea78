import { inject } from 'vitest';
import { createDatabase } from './postgres.ts';

/** The URL of a new, empty database on the cluster that all tests share. To crash a server, start one of your own. */
export function freshDatabase(): Promise<string> {
  const serverUrl = inject('postgresUrl');
  if (!serverUrl) throw new Error('Postgres is not installed: guard this test with `hasPostgres`.');
  return createDatabase(serverUrl);
}
