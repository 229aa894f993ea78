import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { grantCalls } from '../../../services/client/guard/grants.ts';
import { runGranted } from '../../../services/client/guard/run.ts';
import { openClock } from '../../../services/ledger/db/clock.ts';
import { isOutage } from '../../../services/ledger/db/outage.ts';
import { callOf, httpServer, opened } from '../../connectors/harness.ts';
import { hasPostgres } from '../../support/programs.ts';
import { thing } from '../../support/things.ts';
import { until } from '../../support/until.ts';
import { catalogFor, ledgerUnder } from '../support.ts';

const hours = (count) => count * 3_600_000;
const realNow = Date.now;
/** A sleep looks the same to a process as a step forward: only the wall clock moves. */
const moveWallClock = (ms) => vi.spyOn(Date, 'now').mockImplementation(() => realNow() + ms);
afterEach(() => vi.restoreAllMocks());

async function clockOf(database) {
  const clock = await openClock(async () => {
    database.asked++;
    if (database.isDown) throw Object.assign(new Error('down'), { code: 'ECONNREFUSED' });
    return [{ now: realNow() + database.aheadMs }];
  });
  onTestFinished(() => clock.close());
  return clock;
}

function errorOf(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
}

describe("the ledger's clock", () => {
  test.each([
    ['a sleep', hours(2), hours(2)],
    ['a step forward of this machine alone', hours(2), 0],
    ['a step back of this machine alone', hours(-2), 0],
    ["a step back of the database's machine, which is this one", hours(-2), hours(-2)],
  ])('gives no time after %s, until it has asked the database', async (_, wallMs, databaseMs) => {
    const database = { aheadMs: 0, asked: 0, isDown: false };
    const clock = await clockOf(database);
    Object.assign(database, { aheadMs: databaseMs, isDown: true });
    moveWallClock(wallMs);
    expect(isOutage(errorOf(clock.now))).toBe(true);
    await expect(clock.ready()).rejects.toThrow('down');
    expect(isOutage(errorOf(clock.now))).toBe(true);

    database.isDown = false;
    await clock.ready();
    const { asked } = database;
    for (let reads = 0; reads < 100; reads++) {
      await clock.ready();
      expect(Math.abs(clock.now() - realNow() - databaseMs)).toBeLessThan(2000);
    }
    expect(database.asked).toBe(asked);
  });

  test.skipIf(!hasPostgres)(
    "admits on the database's time, though the wall clock moves during the decision",
    async () => {
      const catalog = await catalogFor([thing('a')]);
      const { ledger, submit } = await ledgerUnder(catalog);
      onTestFinished(() => ledger.clock.close());
      const { now } = ledger.clock;
      vi.spyOn(ledger.clock, 'now').mockImplementationOnce(() => moveWallClock(hours(2)) && now());
      const { record } = await submit(catalog, 'one');
      expect(Math.abs(record.intent.createdAt - realNow())).toBeLessThan(30_000);
    },
  );
});

describe('a deadline that passes during a sleep', () => {
  test("stops a connector's send", async () => {
    const provider = await httpServer((_, response) => response.end());
    const connector = await opened('http', { url: provider.url });
    const sending = connector.send({ http: { method: 'POST', path: '/charges', headers: {}, body: '' } }, callOf());
    moveWallClock(hours(2));
    expect([(await sending).outcome, provider.requests]).toEqual(['retry', []]);
  });

  function guard(work, whileAsking = () => {}) {
    const reports = [];
    const calls = grantCalls(async ({ path, body, onSend }) => {
      onSend?.();
      if (path.endsWith('/report')) return { data: { status: 'queued', reports: reports.push(body.outcome) } };
      whileAsking();
      return { data: { id: 'rcpt_1', params: {}, grant: { id: 'grant_1', ref: 'ref', deadline_ms: hours(1) } } };
    });
    return runGranted(calls, { action: 'pay', params: {} }, work, { waitMs: 0 }).then(() => reports);
  }

  test("starts no guard's function", async () => {
    const work = vi.fn(async () => ({ outcome: 'succeeded' }));
    expect(await guard(work, () => moveWallClock(hours(2)))).toEqual(['retry']);
    expect(work).not.toHaveBeenCalled();
  });

  test("ends a guard's lease", async () => {
    const work = async (_, { signal }) => {
      moveWallClock(hours(2));
      await until(() => signal.aborted, { timeoutMs: 5000 });
      return { outcome: 'uncertain' };
    };
    expect(await guard(work)).toEqual(['uncertain']);
  });
});
