import { steadyNow } from '../contract/steady-time.ts';

/** What `byDeadline` gives when time ran out first. */
export const late = Symbol('late');

export function remainingMs(deadline: number): number {
  return deadline - steadyNow();
}

/** For a library's own timeout. It is later than the deadline, so that the deadline always fires first. */
export const libraryTimeoutMs = (deadline: number): number => Math.ceil(remainingMs(deadline)) + 1000;

/**
 * Runs `expire` once the deadline has passed and waiting input has been read. A process that was frozen wakes to its
 * timers first, and would otherwise throw away a reply that is already in its socket.
 */
export function atDeadline(deadline: number, expire: () => void): NodeJS.Timeout {
  return setTimeout(setImmediate, Math.max(0, Math.ceil(remainingMs(deadline))), expire);
}

/** Stops waiting at the deadline. Stopping the work itself is up to the caller. */
export function byDeadline<T>(work: Promise<T>, deadline: number): Promise<T | typeof late> {
  return new Promise((resolve, reject) => {
    const timer = atDeadline(deadline, () => resolve(late));
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** The `detail` of a call that ran out of time. */
export function noReplyIn(timeoutMs: number): string {
  return `no reply in ${timeoutMs % 1000 === 0 ? `${timeoutMs / 1000}s` : `${timeoutMs}ms`}`;
}

export const tooLateToSend = 'the deadline passed before sending';
