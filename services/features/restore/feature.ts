import { gauge } from '../../api/metrics/family.ts';
import type { Feature, Host } from '../feature.ts';
import { readRestored } from './ledger/restores.ts';
import { OutsideMarks } from './noticing/outside-marks.ts';
import { watchForRestores } from './noticing/watch.ts';

/** A process notices a restore. Recovering from one is a command, in `recover/`. */
export function restore({ ledger, queue, catalog, settings }: Host): Feature {
  let watch: { close(): Promise<void> } | undefined;
  return {
    async prepare() {
      const isAlone = settings.databaseUrl === undefined;
      watch = await watchForRestores(ledger, new OutsideMarks(ledger, queue, settings), catalog, isAlone);
    },
    close: () => watch?.close(),
    status: async (reader) => ({ restored: await readRestored(reader) }),
    async ledgerMetrics(reader) {
      const isRestored = (await readRestored(reader)) !== null;
      return [gauge('restored', '1 while a restored ledger waits for "intentd recover".', Number(isRestored))];
    },
  };
}
