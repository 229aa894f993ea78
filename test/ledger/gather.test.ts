import { expect, test } from 'vitest';
import { gather } from '../../services/ledger/gather.ts';

const items = Array.from({ length: 40 }, (_, n) => n);

test('one bad item fails nobody else in its batch', async () => {
  const double = gather(async (jobs) => {
    if (jobs.some(({ item }) => item === 13)) throw new Error('unlucky');
    for (const job of jobs) job.resolve(job.item * 2);
  });
  const results = await Promise.all(items.map((n) => double(n).catch((error) => error.message)));
  expect(results).toEqual(items.map((n) => (n === 13 ? 'unlucky' : n * 2)));
});

test('batches shrink after one times out, so that its size cannot stall the work for good', async () => {
  const load = gather(async (jobs) => {
    if (jobs.length > 25) throw Object.assign(new Error('statement timeout'), { code: '57014' });
    for (const job of jobs) job.resolve(true);
  });
  const done = async () => (await Promise.all(items.map((n) => load(n).catch(() => false)))).filter(Boolean).length;
  expect([await done(), await done()]).toEqual([0, 40]);
});
