import type { Catalog } from '../../../kernel/catalog.ts';
import { restoredAdvice } from '../../../kernel/gap/doubt.ts';
import { every } from '../../../ledger/every.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import { mayHaveGoneBack } from '../../../ledger/marks.ts';
import { readRestored } from '../ledger/restores.ts';
import { checkForRestore, heartbeatMs } from './check.ts';
import type { OutsideMarks } from './outside-marks.ts';

/** A mark this old belongs to a process that has gone, and this process's own mark now says as much. */
const markLifeMs = 60_000;

/**
 * Checks for a restore before the process does anything else, and again whenever the ledger refuses a mark. With
 * `isAlone`, no other process can have the ledger, so an idle one needs no heartbeat.
 */
export async function watchForRestores(
  ledger: Ledger,
  outside: OutsideMarks,
  catalog: () => Catalog,
  isAlone: boolean,
): Promise<{ close(): Promise<void> }> {
  const { marks, log } = ledger;
  let mustCheck = true;
  let beaten = marks.latest;
  let toldOf: string | null = null;

  async function checkAndBeat(): Promise<void> {
    const compared = await checkForRestore(ledger, outside, catalog());
    await marks.beat();
    await outside.flush();
    mustCheck = !compared.isAll;
    for (const mark of compared.marks) if (mark.at < ledger.clock.now() - markLifeMs) outside.forget(mark);
  }

  async function pass(): Promise<void> {
    if (mustCheck) await checkAndBeat();
    else if (isAlone && marks.latest === beaten && !marks.gap) return;
    else {
      await marks.beat().catch((error) => (mayHaveGoneBack(error) ? checkAndBeat() : Promise.reject(error)));
      await outside.flush();
    }
    beaten = marks.latest;

    const pause = marks.gap?.pause ?? null;
    if (pause && pause !== toldOf) log.error({ ...(await readRestored(ledger)) }, restoredAdvice);
    if (toldOf && !pause) log.info({}, 'The ledger has been recovered, and sending resumes');
    toldOf = pause;
  }

  marks.on('moved', (mark) => outside.keep(mark));
  await pass();
  const loop = every(heartbeatMs, 'marks', log, pass);
  marks.on('refused', () => loop.nudge());
  return {
    async close() {
      await loop.stop();
      await marks.beat(true).catch(() => undefined);
      if (marks.latest) await outside.keepLast(marks.latest);
    },
  };
}
