import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | null | undefined | 0 | ''>;

/** Polls until `check` gives something truthy, and returns that. A check that throws counts as "not yet". */
export async function until<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 20_000, what = String(check) }: { timeoutMs?: number; what?: string } = {},
): Promise<Truthy<T>> {
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 2, 100)) {
    let cause: unknown;
    try {
      const value = await check();
      if (value) return value as Truthy<T>;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`Waited ${timeoutMs} ms in vain for: ${what}`, { cause });
    await sleep(pauseMs);
  }
}
