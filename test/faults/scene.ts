import postgres from 'postgres';
import { effectsOn, lookupOf, thing } from '../support/things.ts';
import { until } from '../support/until.ts';

// What the fault tests share: actions of each guarantee class, aimed faults, and locks in the ledger.

/** The sandbox commits a request as it arrives, so the 2 s by which a deadline outlasts its timeout are enough. */
export const absence = { absent: 'size(response.body.data) == 0', absent_after: '500ms' };

export const classes = {
  provider_key: thing('provider_key'),
  idempotent: thing('idempotent', { execute: { connector: 'bare', idempotent: true } }),
  lookup: thing('lookup', { execute: { connector: 'bare', lookup: lookupOf('lookup', absence) } }),
  at_most_once: thing('at_most_once', { execute: { connector: 'bare' } }),
  transaction: {
    ...thing('transaction'),
    execute: {
      connector: 'books',
      sql: [{ text: 'insert into things (item, reference) values ($1, $2)', values: ['${params.id}', '${ref}'] }],
    },
  },
};

/** No constraint: whatever keeps a second row out is intentd. */
export const createThings = 'create table things (item text, reference text)';

/** A read before the send, at which a test can hold an intent that is loaded and not yet claimed. */
export const checkpoint = [
  { request: { method: 'GET', path: '/orders/${params.id}' }, expect: 'response.status == 200' },
];

/** One `id` at the sandbox, so that concurrent tests keep out of each other's way. */
export function itemAt(sandbox, id) {
  return {
    id,
    params: { id, amount: 1 },
    /** Strikes the next send. */
    fault: (spec) => sandbox.fault({ method: 'POST', body: `"item":"${id}"`, ...spec }),
    holdAtCheckpoint: () => sandbox.fault({ do: 'gate', when: 'after', method: 'GET', path: `/orders/${id}` }),
    effects: () => effectsOn(sandbox, id),
  };
}

export const outcomes = ({ attempts }) => attempts.map(({ kind, outcome }) => `${kind} ${outcome}`);

export const isAtRest = ({ status }) => status !== 'queued' && status !== 'running';

export async function eventOf(client, id, type) {
  const find = async () => (await client.get(`/v1/receipts/${id}/events`)).body.data.find((e) => e.type === type);
  return until(find, { timeoutMs: 40_000, what: `the event ${type} of ${id}` });
}

/** Runs a statement in a transaction that stays open, and so keeps its locks. */
export async function holdLock(url, statement) {
  const [holder, watcher] = [postgres(url, { max: 1 }), postgres(url, { max: 1 })];
  const [{ pid }] = await holder`select pg_backend_pid() as pid`;
  await holder.unsafe(`begin; ${statement}`);
  const waiting = () => watcher`select pid from pg_stat_activity where ${pid} = any(pg_blocking_pids(pid))`;
  return {
    /** Resolves once that many statements wait for it. */
    blocks: (count = 1) => until(async () => (await waiting()).length >= count, { what: `a wait for: ${statement}` }),
    /** Ends the waiting backends, in the middle of their transactions. */
    async endWaiters() {
      for (const waiter of await waiting()) await watcher`select pg_terminate_backend(${waiter.pid}, 10000)`;
    },
    release: () => Promise.all([holder.end(), watcher.end()]),
  };
}

export const lockStates = (url, ids) =>
  holdLock(url, `select from intentd.states where id in (${ids.map((id) => `'${id}'`)}) for update`);
