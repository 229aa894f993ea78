import type { Worker } from 'node:cluster';
import type { Family } from '../../api/metrics/family.ts';
import { waitAtMost } from '../../queue/deadline.ts';
import type { FromPrimary, FromWorker } from './messages.ts';

/** After this, a worker's last answer stands in for it. */
const answerMsMax = 2000;

const send = (worker: Worker, message: FromPrimary) => worker.send(message, () => {});

/** Answers a worker's scrape with the metrics of all. What a dead worker last told is kept, so that no counter falls. */
export function metricsGatherer(): (worker: Worker) => void {
  /** For each worker that has served, its last answer for each tenant. */
  const told = new Map<Worker, Map<string | null, Family[]>>();
  const waiting = new Map<number, (families: Family[]) => void>();
  let questions = 0;

  async function ask(worker: Worker, tenant: string | null): Promise<void> {
    const n = ++questions;
    const answer = new Promise<Family[]>((resolve) => waiting.set(n, resolve));
    send(worker, { is: 'count', n, tenant });
    const families = await waitAtMost(answerMsMax, answer);
    waiting.delete(n);
    if (families) told.get(worker)?.set(tenant, families);
  }

  async function gather(tenant: string | null): Promise<Family[]> {
    await Promise.all([...told.keys()].map((worker) => worker.isConnected() && ask(worker, tenant)));
    return [...told].flatMap(([worker, byTenant]) =>
      (byTenant.get(tenant) ?? []).filter(({ type }) => type !== 'gauge' || worker.isConnected()),
    );
  }

  return (worker) =>
    void worker.on('message', async (message: FromWorker) => {
      if (!told.has(worker)) told.set(worker, new Map());
      if (message.is === 'counted') waiting.get(message.n)?.(message.families);
      if (message.is === 'scraped') send(worker, { is: 'all', n: message.n, families: await gather(message.tenant) });
    });
}
