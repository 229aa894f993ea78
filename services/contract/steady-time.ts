// `performance.now()` may stand still while the machine sleeps. The wall clock does not, but it can be stepped. A process
// cannot tell a sleep from a step: either is a jump of the wall clock against the monotonic one.

/** Less than this between two readings is the clocks' own drift. */
const jumpMsMin = 100;
/** A longer reading was interrupted, and would look like a jump. */
const readingMsMax = 10;

let wallAheadMs: number | undefined;
let sleptMs = 0;
let jumps = 0;

/**
 * The time for deadlines: `performance.now()`, plus every jump forward. It never goes back and never misses a sleep, so
 * a deadline may come early, but not late.
 */
export function steadyNow(): number {
  const before = performance.now();
  const wall = Date.now();
  const now = performance.now();
  if (now - before > readingMsMax) return steadyNow();

  const jumpMs = wall - now - (wallAheadMs ?? wall - now);
  wallAheadMs = wall - now;
  if (Math.abs(jumpMs) >= jumpMsMin) {
    jumps++;
    sleptMs += Math.max(jumpMs, 0);
  }
  return now + sleptMs;
}

/** How many jumps, either way, `steadyNow` had seen at its last reading. */
export const jumpsSeen = (): number => jumps;
