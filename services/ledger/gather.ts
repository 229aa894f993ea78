import { isOutage } from './outage.ts';

/** Batches past this size gain nothing, and would hold their locks for longer. */
const batchSizeMax = 512;
const batchBytesMax = 4 * 1024 * 1024;

export interface Job<Item, Result> {
  item: Item;
  done: boolean;
  resolve(result: Result): void;
}

interface Waiting<Item, Result> extends Job<Item, Result> {
  bytes: number;
  reject(error: unknown): void;
}

/**
 * Group commit, with no timer: while one batch is in flight the next one gathers. `run` resolves each job.
 * If it throws, the batch is halved until the job at fault is alone, so that it fails nobody else.
 */
export function gather<Item, Result>(
  run: (jobs: Job<Item, Result>[]) => Promise<void>,
): (item: Item, bytes?: number) => Promise<Result> {
  const waiting: Waiting<Item, Result>[] = [];
  let running = false;
  /** Shrinks after an outage, in case it was the batch's own size that made it time out. */
  let sizeMax = batchSizeMax;

  async function attempt(batch: Waiting<Item, Result>[]): Promise<void> {
    try {
      await run(batch);
    } catch (error) {
      if (isOutage(error)) throw error;
      const open = batch.filter((job) => !job.done);
      if (batch.length === 1) open[0]?.reject(error);
      else for (const half of [open.splice(0, open.length >> 1), open]) if (half.length > 0) await attempt(half);
    }
  }

  async function drain(): Promise<void> {
    while (waiting.length > 0) {
      let size = 0;
      let bytes = 0;
      while (size < waiting.length && size < sizeMax && bytes < batchBytesMax) bytes += waiting[size++]?.bytes ?? 0;
      const batch = waiting.splice(0, size);
      sizeMax = Math.min(2 * sizeMax, batchSizeMax);
      await attempt(batch).catch((error) => {
        sizeMax = Math.ceil(batch.length / 4);
        // Those behind it would each wait out a timeout of their own to learn of the same outage.
        for (const job of [...batch, ...waiting.splice(0)]) if (!job.done) job.reject(error);
      });
    }
    running = false;
  }

  return (item, bytes = 0) =>
    new Promise((resolve, reject) => {
      const job: Waiting<Item, Result> = {
        item,
        bytes,
        done: false,
        resolve(result) {
          job.done = true;
          resolve(result);
        },
        reject(error) {
          job.done = true;
          reject(error);
        },
      };
      waiting.push(job);
      if (running) return;
      running = true;
      // Lets the other requests of this turn of the event loop join.
      setImmediate(drain);
    });
}
