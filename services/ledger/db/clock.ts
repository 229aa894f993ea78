import type postgres from 'postgres';
import { jumpsSeen, steadyNow } from '../../contract/steady-time.ts';

const resyncMs = 10_000;
/** A slow answer says little about the time, and neither does one that a frozen process read late. */
const roundTripMsMax = 500;
const firstSyncTries = 5;

/** The database's time, without asking it each time. It never runs ahead, so no lease is ended early. */
export interface Clock {
  /** After a sleep or a step of this machine's clock, it throws an outage until the database has been asked again. */
  now(): number;
  /** Asks the database, but only if `now` would throw. */
  ready(): Promise<void>;
  close(): void;
}

export const isTimeUnknown = (error: unknown): boolean => (error as { code?: string })?.code === 'TIME_UNKNOWN';

export async function openClock(sql: postgres.Sql): Promise<Clock> {
  let offset = 0;
  /** The offset holds only until the next jump. */
  let knownAfterJumps: number | undefined;
  let finding: Promise<void> | undefined;

  async function sync(takesSlow: boolean): Promise<void> {
    const [askedAt, jumps] = [steadyNow(), jumpsSeen()];
    const [row] = await sql<{ now: number }[]>`select date_part('epoch', clock_timestamp()) * 1000 as now`;
    const answeredAt = steadyNow();
    const [least, roundTripMs] = [(row?.now as number) - answeredAt, answeredAt - askedAt];
    if (jumps !== jumpsSeen() || (roundTripMs > roundTripMsMax && !takesSlow)) return;
    // The true offset lies within one round trip above a sample, so an estimate in that range is kept.
    if (knownAfterJumps !== jumps || offset < least || offset > least + roundTripMs) offset = least;
    knownAfterJumps = jumps;
  }

  const isKnown = () => knownAfterJumps === jumpsSeen();
  async function find(): Promise<void> {
    for (let tries = 1; !isKnown(); tries++) await sync(tries >= firstSyncTries);
  }

  function now(): number {
    const steady = steadyNow();
    if (isKnown()) return Math.floor(steady + offset);
    throw Object.assign(new Error('The machine has slept, or its clock has been set'), { code: 'TIME_UNKNOWN' });
  }

  async function ready(): Promise<void> {
    steadyNow();
    if (isKnown()) return;
    finding ??= find().finally(() => (finding = undefined));
    await finding;
  }

  await ready();
  // A second sample, since the first may have been slowed by preparing its statement.
  await sync(false);
  const timer = setInterval(() => sync(false).catch(() => undefined), resyncMs).unref();
  return { now, ready, close: () => clearInterval(timer) };
}
