import { startSandbox } from '../../services/sandbox/sandbox.ts';
import { freshDatabase } from './database.ts';
import { hasPostgres, hasRedis } from './programs.ts';
import { startRedis } from './redis.ts';
import { startService } from './service.ts';
import { writeWorkspace } from './workspace.ts';

export const modes = [
  { mode: 'embedded', available: true },
  { mode: 'postgres', available: hasPostgres },
  { mode: 'postgres+redis', available: hasPostgres && hasRedis },
];

/** For tests that hold in any mode: Postgres starts a ledger fastest. */
const quickestMode = hasPostgres ? 'postgres' : 'embedded';

/**
 * A workspace, a sandbox provider (`${env.SANDBOX_URL}`) and an empty ledger. `start` runs a process on them, as often
 * as wanted, and `close` ends everything.
 */
export async function createStack(files, { mode = quickestMode, env: more = {} } = {}) {
  const dir = writeWorkspace(files);
  const sandbox = await startSandbox();
  const redis = mode === 'postgres+redis' ? await startRedis() : undefined;
  const databaseUrl = mode === 'embedded' ? undefined : await freshDatabase();
  const env = { SANDBOX_URL: sandbox.url, DATABASE_URL: databaseUrl, REDIS_URL: redis?.url, ...more };
  const services = [];
  return {
    dir,
    env,
    sandbox,
    redis,
    databaseUrl,
    async start({ role = 'all', env: own = {}, ...options } = {}) {
      const service = await startService({ dir, role, env: { ...env, ...own }, ...options });
      services.push(service);
      return service;
    },
    /** Overwrites or adds files. */
    edit: (changed) => writeWorkspace(changed, dir),
    async close() {
      await Promise.all(services.map((service) => service.kill()));
      await Promise.all([sandbox.close(), redis?.stop()]);
    },
  };
}
