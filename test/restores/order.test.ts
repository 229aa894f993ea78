import { expect, onTestFinished, test } from 'vitest';
import { freshDatabase } from '../support/database.ts';
import { copyDatabase } from '../support/dump.ts';
import { hasPostgres } from '../support/programs.ts';
import { createStack } from '../support/stack.ts';
import { lookupOf, thing, undoneBy } from '../support/things.ts';
import { until } from '../support/until.ts';
import { counts, recover, restoredOf, run, workspace } from './scene.ts';

const lookup = lookupOf('rent', { absent: 'size(response.body.data) == 0', absent_after: '0s' });
const actions = [
  thing('book', undoneBy('cancel')),
  thing('cancel'),
  thing('rent', { ...undoneBy('return'), execute: { connector: 'quick', lookup } }),
  thing('return'),
  thing('lease', undoneBy('unlease', { id: '${result.id}' })),
  thing('unlease'),
  thing('put', { replaces: ['things.put'] }),
  thing('write', { replaces: ['things.write'], execute: { connector: 'bare', idempotent: true } }),
];

/** A service on a ledger that has lost all that `inGap` did. */
async function recoveredFrom(inGap, { before = async (_first) => {}, flags = [] } = {}) {
  const stack = await createStack(workspace({}, actions));
  onTestFinished(() => stack.close());
  const first = await stack.start();
  await before(first);
  const env = { DATABASE_URL: await freshDatabase() };
  await copyDatabase(stack.databaseUrl, env.DATABASE_URL);
  await inGap(first);
  await first.kill();

  const service = await stack.start({ env });
  await restoredOf(service);
  await recover(stack, flags, env);
  const ended = async (kind, id, more = {}) => {
    const { body } = await until(async () => {
      const answer = await run(service, kind, id, 1, more);
      return answer.status !== 503 && answer.status !== 202 && answer;
    });
    return body.receipt ?? body;
  };
  return { stack, service, ended };
}

test.runIf(hasPostgres)('a late retry of a write from the gap does not overwrite the next', async () => {
  const { stack, service } = await recoveredFrom(async (first) => {
    for (const amount of [1, 2]) await run(first, 'write', 'lost', amount);
  });
  const { id } = await until(async () => {
    const { status, body } = await run(service, 'write', 'lost', 1);
    return status < 300 && body;
  });
  const { status } = await service.as('bot').reach(id, ({ status }) => /succeeded|unknown/.test(status));
  expect([status, ...counts(stack, ['lost'])]).toEqual(['unknown', 2]);
});

test.runIf(hasPostgres)("a gap's effect that is learned of after its undo is not said to stand", async () => {
  const { stack, ended } = await recoveredFrom(async (first) => {
    for (const kind of ['book', 'rent']) await run(first, kind, `lost-${kind}`);
  });

  // The provider replays the one, and a lookup finds the other.
  for (const [kind, undo] of Object.entries({ book: 'cancel', rent: 'return' })) {
    await ended(undo, `lost-${kind}`);
    expect(await ended(kind, `lost-${kind}`)).toMatchObject({
      supersession: { kind: 'unordered' },
      next: { do: 'escalate' },
    });
    expect(counts(stack, [`lost-${kind}`])).toEqual([2]);
  }

  // The order is known where a lookup has proved that the gap had no effect.
  await ended('return', 'new');
  expect(await ended('rent', 'new')).toMatchObject({ status: 'succeeded', supersession: null });
});

test.runIf(hasPostgres).each([
  ['in', '24h'],
  ['after', '0s'],
])("a provider's replay is not taken for a fresh undo or write, %s the period of doubt", async (_, period) => {
  const was = {};
  const before = async (first) => {
    for (const kind of ['book', 'lease', 'put']) was[kind] = (await run(first, kind, kind)).body;
  };
  const undo = async (service, { id }) => (await service.as('bot').post(`/v1/receipts/${id}/undo?wait=30`, {})).body;
  const inGap = async (first) => {
    for (const kind of ['book', 'lease']) await undo(first, was[kind]);
    await run(first, 'book', 'book', 1, { repeat_of: was.book.id });
    for (const amount of [2, 3]) await run(first, 'put', 'put', amount);
  };
  const { stack, service } = await recoveredFrom(inGap, { before, flags: ['--until', period] });
  const read = async ({ id }) => (await service.as('bot').get(`/v1/receipts/${id}`)).body;

  const written = await until(async () => {
    const { status, body } = await run(service, 'put', 'put', 2);
    return status !== 503 && body;
  });
  const [canceled, returned] = await Promise.all([undo(service, was.book), undo(service, was.lease)]);
  // Each kept the lost intent's ref, so the provider did nothing: it is still booked, and the last write stands.
  expect(counts(stack, ['book', 'put', was.lease.result.id])).toEqual([3, 3, 1]);
  for (const receipt of [canceled, written]) {
    expect(receipt).toMatchObject({ after_restore: true, supersedes: null, next: { do: 'escalate' } });
  }
  for (const kind of ['book', 'put']) expect((await read(was[kind])).supersession.kind).toBe('unordered');
  // This one names its lease, so it holds whenever it was done.
  expect(returned).toMatchObject({ after_restore: true, supersedes: was.lease.id, next: { do: 'continue' } });

  await run(service, 'cancel', 'book', 1, canceled.next.with);
  expect(counts(stack, ['book'])).toEqual([4]);
});
