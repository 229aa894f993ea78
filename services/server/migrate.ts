import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Fault } from '../contract/fault.ts';
import type { Log } from '../contract/log.ts';
import { copyLedger } from '../ledger/db/copy.ts';
import { connectDatabase, type Database } from '../ledger/db/database.ts';
import { grantRoles, hasGrants } from '../ledger/db/grant.ts';
import { migrate } from '../ledger/db/migrate.ts';
import { migrateQueueSchema } from '../queue/postgres-schema.ts';
import type { Settings } from './settings.ts';

export interface MigrateOptions {
  grant?: boolean;
  fromEmbedded?: boolean;
}

/** `say` is told of each thing that was done. */
export async function runMigrate(
  { databaseUrl, dataDir }: Settings,
  { grant, fromEmbedded }: MigrateOptions,
  log: Log,
  say: (text: string) => void,
): Promise<void> {
  if (!databaseUrl) throw new Fault('migrate needs DATABASE_URL. The embedded database migrates when it starts.', 2);
  const database = await connectDatabase(databaseUrl, log);
  try {
    await migrate(database);
    // With Redis too, so that dropping REDIS_URL later needs no owner.
    await database.withoutTimeouts(migrateQueueSchema);
    if (fromEmbedded) {
      await copyEmbedded(dataDir, database, log);
      say(`Copied the ledger in ${dataDir}. Never serve from that folder again: it would not know of later intents.`);
    }
    const granting = grant || (await hasGrants(database));
    if (granting) await grantRoles(database);
    say(`The ledger is up to date${granting ? ', and so are the rights of intentd_api and intentd_executor' : ''}.`);
  } finally {
    await database.close();
  }
}

async function copyEmbedded(dataDir: string, target: Database, log: Log): Promise<void> {
  if (!existsSync(join(dataDir, 'ledger'))) throw new Fault(`There is no embedded ledger in ${dataDir}.`);
  const { openEmbedded } = await import('../ledger/db/embedded/open.ts');
  const source = await openEmbedded(dataDir, log);
  try {
    await migrate(source);
    await copyLedger(source, target);
  } finally {
    await source.close();
  }
}
