import { setTimeout as sleep } from 'node:timers/promises';

/** Settles as `work` does, or rejects after `limitMs`. BullMQ's calls can wait for ever on a backend that is gone. */
export async function within<T>(limitMs: number, work: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer within ${limitMs} ms`)), limitMs);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Stops waiting for `work` after `ms`, and gives undefined then. The wait keeps no process alive. */
export const waitAtMost = <Value>(ms: number, work: Promise<Value>): Promise<Value | undefined> =>
  Promise.race([work, sleep(ms, undefined, { ref: false })]);
