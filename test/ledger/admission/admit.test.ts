import { describe, expect, test } from 'vitest';
import { rekey } from '../../../services/features/rekey/ledger/run.ts';
import { hasPostgres } from '../../support/programs.ts';
import { allowAll, thing } from '../../support/things.ts';
import { catalogFor, ledgerUnder, lowercase, rekeyOptions, submitter } from '../support.ts';

const outcomeOf = (admission) => admission.problem?.code ?? admission.is;

const rowCounts = async ({ sql }) =>
  (
    await sql`
      select (select count(*) from intentd.intents) as intents, (select count(*) from intentd.states) as states,
        (select count(*) from intentd.request_keys) as request_keys, (select count(*) from intentd.shares) as shares,
        (select count(*) from intentd.notices) as notices, (select sum(used) from intentd.buckets) as used`
  )[0];

describe.skipIf(!hasPostgres)('admission', () => {
  const policy = {
    rules: [allowAll, { id: 'look', actions: ['*'], effect: 'review' }],
    limits: [{ id: 'total', actions: ['*'], sum: 'params.amount', max: 10, window: 'forever' }],
    notify: [{ on: ['held'], url: 'http://127.0.0.1:1' }],
  };

  test('gives one intent when several processes race for one key', async () => {
    const catalog = await catalogFor([thing('a')], policy);
    const { ledger } = await ledgerUnder(catalog);
    for (const id of 'abcde') {
      const admissions = await Promise.all([1, 2, 3, 4].map(() => submitter(ledger)(catalog, id)));
      expect(admissions.map(outcomeOf).sort()).toEqual(['new', 'replayed', 'replayed', 'replayed']);
    }
    expect(await rowCounts(ledger)).toMatchObject({ intents: '5', shares: '5', notices: '5', used: '5000000000' });
  });
});

describe.skipIf(!hasPostgres)('a process that has missed a rekey', () => {
  const needing = thing('b', { needs: { a: { action: 'things.a', key: { id: '${params.id}' } } } });

  test.each([
    ['a retry with its Idempotency-Key', () => ({ idempotencyKey: 'once' })],
    ['a repeat', (id) => ({ repeat_of: id })],
    ['an intent that needs a moved one', () => ({ action: 'things.b' })],
  ])('asks for %s to be sent again, and does not refuse it', async (_what, request) => {
    const before = await catalogFor([thing('a'), needing]);
    const { ledger, submit } = await ledgerUnder(before);
    const { record } = await submit(before, 'X', { idempotencyKey: 'once' });
    await ledger.sql`update intentd.states set status = 'succeeded', finished_at = now(), due_at = null`;

    await rekey(ledger, await catalogFor([thing('a', lowercase), needing]), rekeyOptions);
    expect(outcomeOf(await submit(before, 'X', request(record.intent.id)))).toBe('unavailable');
  });
});
