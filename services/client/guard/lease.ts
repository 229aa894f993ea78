import { steadyNow } from '../../contract/steady-time.ts';
import { sleep } from '../transport.ts';
import type { GrantCalls } from './grants.ts';

/** Keeps requests that fail at once from following each other without a pause. */
const gapMsMin = 10;
/** A timer stands still while the machine sleeps, so the time is looked at this often. */
const lookMs = 100;

const onSteadyClock = (time: number): number => time - performance.now() + steadyNow();

/** Why a lease's signal is aborted though the lease goes on. */
export class Stopped extends Error {}

export interface Lease {
  /** Aborted once the lease is lost, or the user has stopped a call that waits for it. */
  signal: AbortSignal;
  release(): void;
}

/** Extends a grant until it is released. */
export function keepLease(calls: Pick<GrantCalls, 'extend'>, id: string, grant: string, validUntil: number): Lease {
  const lost = new AbortController();
  const released = new AbortController();
  let until = onSteadyClock(validUntil);
  const left = () => until - steadyNow();
  const release = () => {
    clearTimeout(expiry);
    released.abort();
  };
  const lose = () => {
    release();
    lost.abort(new Error(`The lease on ${id} was lost.`));
  };
  function look(): void {
    if (left() <= 0) lose();
    else expiry = setTimeout(look, Math.min(left(), lookMs));
  }
  let expiry = setTimeout(look, Math.min(left(), lookMs));

  async function renew(): Promise<void> {
    for (;;) {
      await sleep(Math.max(left() / 3, gapMsMin), released.signal);
      // A request that hangs must leave time for another.
      const patience = AbortSignal.timeout(Math.ceil(Math.max(left() * 0.75, gapMsMin)));
      const signal = AbortSignal.any([released.signal, patience]);
      const reply = await calls.extend(id, grant, { signal }).catch(() => undefined);
      if (released.signal.aborted) return;
      if (reply?.problem?.code === 'already_decided') return lose();
      if (!reply?.data) continue;
      if (reply.data.stop) lost.abort(new Stopped(`The user stopped a call that waited for ${id}.`));
      until = onSteadyClock(reply.data.validUntil);
    }
  }
  // Only the sleep can reject, when the lease is released.
  renew().catch(() => {});
  return { signal: lost.signal, release };
}
