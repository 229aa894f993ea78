import { Fault } from '../../../contract/fault.ts';
import type { Catalog } from '../../../kernel/catalog.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import { readBacklog } from '../../../ledger/queries/backlog.ts';
import { openRedisQueue } from '../../../queue/redis.ts';
import type { StorageSettings } from '../../feature.ts';
import { noticeRestore, type Recovery, type Restore, readRestore, recordRecovery } from '../ledger/restores.ts';
import { checkForRestore } from '../noticing/check.ts';
import { OutsideMarks } from '../noticing/outside-marks.ts';
import { type Reinstated, reinstate } from './reinstate.ts';

export interface RecoverOptions extends Recovery {
  /** The path of a copy of the feed. */
  from: string | undefined;
}

export interface Recovered {
  restore: Restore;
  unfinished: number;
  /** Null: no copy was given. */
  reinstated: Reinstated | null;
}

const noRedis = { keep: async () => {}, kept: async () => [] };

/** No service may have run since the restore, so this looks for one as a service would. */
async function lookForRestore(
  ledger: Ledger,
  catalog: Catalog,
  settings: StorageSettings,
): Promise<Restore | undefined> {
  const queue = settings.redisUrl ? await openRedisQueue(settings.redisUrl, ledger.id, ledger.log) : null;
  try {
    await checkForRestore(ledger, new OutsideMarks(ledger, queue ?? noRedis, settings), catalog);
  } finally {
    await queue?.close();
  }
  return readRestore(ledger);
}

/** Puts the ledger in the restored state on an operator's word. */
export async function declareRestore(
  ledger: Ledger,
  catalog: Catalog,
  settings: StorageSettings,
  backupAt: number | null,
): Promise<Restore> {
  await lookForRestore(ledger, catalog, settings);
  await noticeRestore(ledger, catalog, 'operator');
  if (backupAt !== null) await noticeRestore(ledger, catalog, 'operator', backupAt);
  return (await readRestore(ledger)) as Restore;
}

export async function recover(
  ledger: Ledger,
  catalog: Catalog,
  settings: StorageSettings,
  options: RecoverOptions,
): Promise<Recovered> {
  const restore = await lookForRestore(ledger, catalog, settings);
  if (!restore) {
    throw new Fault('No restore has been noticed. If the ledger was restored, run "intentd recover --declare" first.');
  }
  if (options.untilMs === null && ['process', 'file', 'redis'].includes(restore.noticedBy)) {
    throw new Fault(`Something was lost: a mark (${restore.noticedBy}) names a commit that the ledger lacks.`);
  }
  const reinstated = options.from === undefined ? null : await reinstate(ledger, catalog, options.from);
  await recordRecovery(ledger, options);
  const { held, queued, running, unknown } = await readBacklog(ledger, null);
  const backupAt = Math.min(restore.backupAt, options.backupAt ?? restore.backupAt);
  return { restore: { ...restore, backupAt }, unfinished: held + queued + running + unknown, reinstated };
}
