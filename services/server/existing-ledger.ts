import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Fault } from '../contract/fault.ts';
import type { Log } from '../contract/log.ts';
import { expectMigrated } from '../ledger/db/migrate.ts';
import { type Ledger, openLedger } from '../ledger/ledger.ts';
import type { Settings } from './settings.ts';
import { openStorage } from './storage.ts';

/** The advice for a command that changes the ledger. */
export const stopFirst =
  "With the embedded database, stop the service, run this in the service's workspace (or set INTENTD_DATA), and start it again.";

/**
 * Opens a ledger without creating or migrating it. `advice` is added to the error when an embedded one cannot be
 * opened.
 */
export async function withExistingLedger<T>(
  { databaseUrl, dataDir }: Settings,
  advice: string,
  log: Log,
  work: (ledger: Ledger) => Promise<T>,
): Promise<T> {
  const isEmbedded = databaseUrl === undefined;
  if (isEmbedded && !existsSync(join(dataDir, 'ledger'))) {
    throw new Fault(`There is no ledger in ${dataDir}, and DATABASE_URL is not set.\n${advice}`);
  }
  const storage = await openStorage({ databaseUrl, dataDir, log }).catch((error: Error) => {
    throw isEmbedded ? new Fault(`${error.message}\n${advice}`) : error;
  });
  try {
    const ledger = await openLedger(storage.database, log, expectMigrated);
    return await work(ledger).finally(() => ledger.clock.close());
  } finally {
    await storage.close();
  }
}
