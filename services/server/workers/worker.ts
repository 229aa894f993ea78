import type { Vitals } from '../../api/context.ts';
import type { Family } from '../../api/metrics/family.ts';
import type { FromPrimary, FromWorker } from './messages.ts';

/** If the primary has gone, Node ends this process. */
const send = (message: FromWorker) => process.send?.(message, undefined, {}, () => {});

export const tellServing = (fields: object): void => void send({ is: 'serving', fields });

/** Gives this worker's metrics whenever any worker is scraped, and lets a scrape here have them all. */
export function shareMetrics(vitals: Vitals): void {
  const waiting = new Map<number, (families: Family[]) => void>();
  let scrapes = 0;
  process.on('message', async (message: FromPrimary) => {
    if (message.is === 'all') {
      waiting.get(message.n)?.(message.families);
      waiting.delete(message.n);
      return;
    }
    const { ownFamilies } = await import('../../api/metrics/scrape.ts');
    send({ is: 'counted', n: message.n, families: ownFamilies(vitals, message.tenant) });
  });
  vitals.familiesOfWorkers = (tenant) =>
    new Promise((resolve) => {
      waiting.set(++scrapes, resolve);
      send({ is: 'scraped', n: scrapes, tenant });
    });
}
