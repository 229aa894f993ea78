import { setTimeout as sleep } from 'node:timers/promises';
import { clientFor } from '../../support/service.ts';
import { until } from '../../support/until.ts';
import { Dice } from '../dice.ts';
import { Agents } from './agents.ts';
import { type Backend, type Cluster, queryOnce, startCluster } from './cluster.ts';
import { drawFaults, type Fault } from './faults.ts';
import { judge } from './judge.ts';

/** What 2 cores keep up with while faults take processes away. */
const intentsPerSecond = 280;
const faultGapMsMin = 600;
const tickMs = 100;
/** New errands wait for these, so that a stall does not pile up sockets. */
const busyMax = 1500;
/** With no fault but the providers' own, a backlog that does not shrink for this long is stuck. */
const stallMsMax = 90_000;

export interface RunOptions {
  backend: Backend;
  seed: number;
  intents: number;
  faults: number;
  say(line: string): void;
}

export async function runChaos({ backend, seed, intents, faults: count, say }: RunOptions) {
  const startedAt = performance.now();
  const seconds = () => (performance.now() - startedAt) / 1000;
  const tell = (line: string) => say(`${seconds().toFixed(1).padStart(7)} s  ${line}`);
  const cluster = await startCluster(backend, seed, intents);
  const agents = new Agents(cluster.apis, seed);
  try {
    await Promise.all(cluster.members.map((member) => member.start()));
    const faults = drawFaults(cluster, new Dice(seed), count);
    await storm(agents, intents, faults, tell);
    tell('The faults are over. Waiting for every intent to come to rest.');
    await rest(cluster);

    const boss = clientFor(cluster.apis[0].url, 'boss-token');
    const receipts = await readAll(boss, '/v1/receipts?limit=500');
    const plans = await readAll(boss, '/v1/plans?limit=50');
    await Promise.all(cluster.members.map((member) => member.drain()));
    await cluster.search.searchDatabase(cluster.database.url);
    const effects = await cluster.effects();
    return {
      ...{ faults, receipts, plans, effects, seconds: seconds() },
      intents: agents.told.wanted.size,
      requests: agents.requests,
      providerFaults: cluster.providerFaults(),
      searchedBytes: cluster.search.bytes,
      findings: {
        ...judge(agents.told, effects, receipts, plans),
        secrets: [...cluster.search.found],
        mishaps: [...agents.told.oddities, ...cluster.members.flatMap(({ crashes }) => crashes)],
      },
    };
  } finally {
    await agents.close();
    await cluster.close();
  }
}

/** Each fault strikes in the middle of its share of the intents. Faults overlap, but not at one target. */
async function storm(agents: Agents, intents: number, faults: Fault[], tell: (line: string) => void): Promise<void> {
  const shares = Math.max(faults.length, 1);
  const ticksPerShare = Math.ceil(Math.max(faultGapMsMin, (1000 * intents) / shares / intentsPerSecond) / tickMs);
  const healing = new Map<string, Promise<void>>();
  const errors = [];

  for (let tick = 1; tick <= shares * ticksPerShare && errors.length === 0; tick++) {
    await sleep(tickMs);
    while (agents.busy > busyMax) await sleep(tickMs);
    agents.startUpTo(Math.round((intents * tick) / (shares * ticksPerShare)));
    const fault = tick % ticksPerShare === ticksPerShare >> 1 && faults[Math.floor(tick / ticksPerShare)];
    if (!fault) continue;
    const strike = () => {
      tell(`${fault.kind}: ${fault.target}`);
      return fault.apply().catch((error) => void errors.push(error));
    };
    healing.set(fault.target, (healing.get(fault.target) ?? Promise.resolve()).then(strike));
  }
  await Promise.all(healing.values());
  if (errors.length > 0) throw errors[0];
  while (agents.busy > 0) await sleep(tickMs);
}

/** The ledger only says when to look. It is the judge that finds what is stuck. */
async function rest({ database }: Cluster): Promise<void> {
  const unsettled = `
    select (select count(*) from intentd.states where due_at is not null)
         + (select count(*) from intentd.plans where status = 'running' or due_at is not null) as count`;
  let fewest = Number.POSITIVE_INFINITY;
  for (let shrankAt = performance.now(); fewest > 0 && performance.now() - shrankAt < stallMsMax; await sleep(300)) {
    const count = Number((await queryOnce(database.url, unsettled))[0].count);
    if (count < fewest) [fewest, shrankAt] = [count, performance.now()];
  }
}

async function readAll(client, path: string) {
  const all = [];
  for (let cursor = ''; cursor !== null; ) {
    const read = async () => {
      const { status, body } = await client.get(cursor ? `${path}&cursor=${cursor}` : path);
      if (status !== 200) throw new Error(`${path} answered ${status}: ${body.detail}`);
      return body;
    };
    // An API may still hold connections that a fault left half-open.
    const page = await until(read, { timeoutMs: 60_000, what: path });
    all.push(...page.data);
    cursor = page.next_cursor;
  }
  return all;
}
