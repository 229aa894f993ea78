import { clientFor } from '../../support/service.ts';
import { until } from '../../support/until.ts';
import { isAccepted, load } from '../load.ts';
import { counted, order, printTable, using, whole } from '../measure.ts';
import { startIntentd } from '../systems.ts';

const backlog = 100_000;
const waiters = 5000;
const soakMinutes = 10;

/** Holds the provider until `count` intents are in the ledger, then lets all of them finish. */
function peakWith(bench, count, loadOf) {
  const { provider } = bench;
  return using(startIntentd(bench), async (system) => {
    const unfinished = async () => {
      const { queued, running } = (await clientFor(system.url, 'boss-token').get('/v1/status')).body.backlog;
      await new Promise((resolve) => setTimeout(resolve, 1000));
      return queued + running;
    };
    await provider.tell('reset');
    await provider.tell('hold');
    const loading = load({ port: system.port, count, ...loadOf(system) });
    await Promise.race([loading, until(async () => (await unfinished()) === count, { timeoutMs: 300_000 })]);
    await provider.tell('release');
    await loading;
    await until(async () => (await unfinished()) === 0, { timeoutMs: 300_000 });
    const { calls, twice } = await provider.tell('count');
    if (calls !== count || twice > 0)
      throw new Error(`${count} intents gave ${calls} calls, ${twice} of them repeats.`);
    return `${whole(system.peakMegabytes())} MB`;
  });
}

export async function memory(bench) {
  const queueing = (system) => ({
    clients: 64,
    check: isAccepted,
    request: () => system.request(order(), undefined, '/v1/intents'),
  });
  const waiting = (system) => ({ clients: waiters, request: () => system.request(order()) });
  printTable(
    'Peak resident memory of one process with both roles',
    ['', 'peak'],
    [
      [`A backlog of ${whole(backlog)}, built up and worked off`, await peakWith(bench, backlog, queueing)],
      [`${whole(waiters)} waiting callers`, await peakWith(bench, waiters, waiting)],
    ],
  );
}

export function soak(bench) {
  return using(startIntentd(bench), async (system) => {
    const rows = [];
    for (let minute = 1; minute <= soakMinutes; minute++) {
      const { rate } = await counted(bench, system, { clients: 64, seconds: 60 });
      rows.push([minute, whole(rate), whole(system.megabytes())]);
      console.error(`  minute ${rows.at(-1).join(', ')}`);
    }
    printTable('A soak at 64 clients', ['minute', 'intents a second', 'resident MB'], rows);
  });
}
