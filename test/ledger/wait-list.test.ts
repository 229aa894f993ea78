import { expect, test } from 'vitest';
import { WaitList } from '../../services/ledger/wait-list.ts';
import { hasPostgres } from '../support/programs.ts';
import { thing } from '../support/things.ts';
import { catalogFor, ledgerUnder } from './support.ts';

const longMs = 60_000;

test('a waiter gives up its place once, however its wait ends', async () => {
  const list = new WaitList({}, 2);
  const first = list.enter('a', longMs);
  list.tell('a', 'news');
  const [second, other] = [list.enter('a', longMs), list.enter('b', 1)];
  first.leave();
  expect(list.isFull).toBe(true);
  expect([await first.woken, await other.woken, list.isFull]).toEqual(['news', undefined, false]);
  list.tell('a', 'later');
  expect(await second.woken).toBe('later');

  const last = list.enter('a', longMs);
  list.close();
  expect([await last.woken, list.isFull]).toEqual([undefined, true]);
});

test.skipIf(!hasPostgres)('a row at rest is found with no notification', async () => {
  const catalog = await catalogFor([thing('a')]);
  const { ledger, submit } = await ledgerUnder(catalog);
  const { id } = (await submit(catalog, 'x')).record.intent;
  const list = new WaitList(ledger);
  const source = { channel: 'silent', idsIn: () => [], table: 'states', isAtRest: `status = 'queued'` };
  await list.listen(source, (found) => list.tell(found, 'found'));
  expect(await list.enter(id, 10_000).woken).toBe('found');
  list.close();
});
