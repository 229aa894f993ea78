import type { Log } from '../contract/log.ts';
import { connectDatabase } from '../ledger/database.ts';
import { grantRoles, hasGrants } from '../ledger/grant.ts';
import { migrate } from '../ledger/migrate.ts';
import { migrateQueueSchema } from '../queue/postgres-schema.ts';
import { Fault } from './fault.ts';
import { print, warn } from './output.ts';

const tell = (_fields: object, message: string) => warn(message);
const log: Log = { debug() {}, info() {}, warn: tell, error: tell };

export async function runMigrate(databaseUrl: string | undefined, grant: boolean): Promise<void> {
  if (!databaseUrl) throw new Fault('migrate needs DATABASE_URL. The embedded database migrates when it starts.', 2);
  const database = await connectDatabase(databaseUrl, log);
  try {
    await migrate(database);
    // With Redis too, so that dropping REDIS_URL later needs no owner.
    await database.withoutTimeouts(migrateQueueSchema);
    const granting = grant || (await hasGrants(database));
    if (granting) await grantRoles(database);
    print(`The ledger is up to date${granting ? ', and so are the rights of intentd_api and intentd_executor' : ''}.`);
  } finally {
    await database.close();
  }
}
