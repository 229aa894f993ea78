import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Overview } from '../../services/contract/overview.ts';
import { connectByHand } from '../support/postgres.ts';
import { createStack, modes } from '../support/stack.ts';
import { allowAll, principal, thing, workspaceOf } from '../support/things.ts';
import { until } from '../support/until.ts';

const properties = { to: { type: 'string' }, cap: { type: 'integer' } };
const spend = { actions: ['things.pay'], per: ['params.to'], sum: 'params.amount' };
const files = workspaceOf([thing('pay', { properties }), thing('tick')], {
  principals: [
    principal('bot'),
    principal('acme-bot', 'agent', { tenant: 'acme' }),
    principal('boss', 'operator'),
    principal('acme-viewer', 'viewer', { tenant: 'acme' }),
    principal('default-viewer', 'viewer', { tenant: 'default' }),
  ],
  rules: [allowAll, { id: 'large', actions: ['things.pay'], when: 'params.amount > 100', effect: 'review' }],
  limits: [
    { id: 'spend', ...spend, max: 'params.cap', window: 'forever' },
    { id: 'brief', actions: ['things.tick'], max: 5, window: '1s' },
  ],
});

describe.each(modes.filter(({ mode, available }) => available && mode !== 'postgres+redis'))('$mode', ({ mode }) => {
  let stack;
  let service;
  let executor;
  beforeAll(async () => {
    stack = await createStack(files, { mode });
    const roles = mode === 'embedded' ? ['all'] : ['api', 'executor'];
    [service, executor] = await Promise.all(roles.map((role) => stack.start({ role })));
  });
  afterAll(() => stack.close());

  const read = async (who, range = '24h') =>
    Overview.parse((await service.as(who).get(`/v1/overview?range=${range}`)).body);
  const pay = async (who, id, to, amount) =>
    (await service.as(who).run('things.pay', { id, to, amount, cap: 1000 })).body;
  const bucketsOf = async (who, id) => (await read(who)).limits.find((limit) => limit.id === id).buckets;
  async function totals(who, range = undefined) {
    const sums = {};
    for (const { at: _at, ...counts } of (await read(who, range)).series) {
      for (const [kind, count] of Object.entries(counts)) if (count > 0) sums[kind] = (sums[kind] ?? 0) + count;
    }
    return sums;
  }

  test('counts outcomes and duplicates, and shows limits in use, within the tenant', async () => {
    const first = await pay('bot', 'a', 'ann', 60);
    for (const amount of [60, 60, 61]) await pay('bot', 'a', 'ann', amount);
    await pay('bot', 'b', 'bob', 900);
    await pay('bot', 'c', 'bob', 900);
    await service.as('boss').post(`/v1/receipts/${(await pay('bot', 'd', 'ann', 500)).id}/reject`);
    await pay('acme-bot', 'a', 'ann', 7);

    const own = { succeeded: 1, replayed: 2, conflict: 1, held: 2, denied: 1, rejected: 1 };
    await expect.poll(() => totals('boss'), { timeout: 20_000 }).toEqual({ ...own, succeeded: 2 });
    for (const range of ['1h', '7d']) expect(await totals('default-viewer', range)).toEqual(own);
    expect(await totals('acme-viewer')).toEqual({ succeeded: 1 });

    const acme = { tenant: 'acme', per: ['ann'], used: 7, max: 1000 };
    expect(await bucketsOf('acme-viewer', 'spend')).toMatchObject([acme]);
    expect(await bucketsOf('default-viewer', 'spend')).toMatchObject([{ used: 900 }, { per: ['ann'], used: 60 }]);
    expect(await bucketsOf('boss', 'spend')).toMatchObject([{ per: ['bob'], used: 900 }, { used: 60 }, acme]);

    const { receipt } = (await bucketsOf('boss', 'spend'))[1];
    for (const id of new Set([receipt, first.id])) await service.as('boss').post(`/v1/receipts/${id}/erase`);
    expect(await bucketsOf('boss', 'spend')).toMatchObject([{ used: 900 }, acme]);
  });

  test('is for operators and viewers, and refuses a range that it does not keep', async () => {
    expect((await service.as('bot').get('/v1/overview')).status).toBe(403);
    expect((await service.as('boss').get('/v1/overview?range=1y')).body.code).toBe('malformed_request');
  });

  // The rest reaches into the ledger, which the embedded database does not allow.
  if (mode === 'embedded') return;

  test('a stop writes the last counts, and what is spent or old is left out', async () => {
    const sql = connectByHand(stack.databaseUrl);
    onTestFinished(() => sql.end());
    await service.as('bot').run('things.tick', { id: 't', amount: 1 });
    await executor.stop();
    expect(await totals('boss')).toMatchObject({ succeeded: 3 });
    await until(async () => (await bucketsOf('boss', 'brief')).length === 0);

    await sql`update intentd.tallies set at = at - interval '2 days'`;
    await stack.start({ role: 'executor' });
    const steps = async () =>
      (await sql`select distinct step_seconds from intentd.tallies`).map((row) => row.step_seconds);
    await expect.poll(steps, { timeout: 20_000 }).toEqual([14_400]);
    expect(await totals('boss', '7d')).toMatchObject({ succeeded: 3 });
  });
});
