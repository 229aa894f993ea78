import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectDatabase } from '../../../services/ledger/db/database.ts';
import { openLedger } from '../../../services/ledger/ledger.ts';
import { eraseExpired } from '../../../services/ledger/retention/retain.ts';
import { hasPostgres } from '../../support/programs.ts';
import { createStack } from '../../support/stack.ts';
import { allowAll, localThing, workspaceOf } from '../../support/things.ts';
import { catalogOf } from '../../support/workspace.ts';

const hold = { id: 'large', actions: ['*'], when: 'params.amount == 500', effect: 'review' };
const filesWith = (connector = {}, action = {}) =>
  workspaceOf([localThing('call', { execute: { idempotent: true }, ...action })], {
    rules: [allowAll, hold],
    connectors: { local: { type: 'caller', ...connector } },
  });

test("a connector's retain is no part of where it points", async () => {
  const targetWith = async (more) => (await catalogOf(filesWith(more))).connectors.get('local').target;
  expect(await targetWith({ timeout: '3s', retain: '7d', retain_from: '2030-01-01T00:00:00Z' })).toBe(
    await targetWith(),
  );
});

describe.runIf(hasPostgres)("a caller connector's retain", () => {
  let [stack, service, ledger] = [];

  async function pass(hours, connector, action = {}) {
    const clock = { ...ledger.clock, now: () => ledger.clock.now() + hours * 3_600_000 };
    await eraseExpired({ ...ledger, clock }, await catalogOf(filesWith(connector, action), stack.env));
  }
  const post = async (who, path, body) => (await service.as(who).post(path, body)).body;
  const ask = (id, amount = 1) =>
    post('bot', '/v1/intents?wait=0', {
      action: 'things.call',
      params: { id, amount, note: 'secret' },
      claim_id: crypto.randomUUID(),
    });
  const report = ({ id, grant }, outcome) =>
    post('bot', `/v1/receipts/${id}/report`, { grant: grant.id, outcome, result: 'secret', detail: 'secret' });
  /** The tables in which anything of it can still be read. */
  async function holding({ id }) {
    const rows = await ledger.sql`
      select 'intents' as name, i::text as text from intentd.intents i where id = ${id}
      union all select 'states', s::text from intentd.states s where id = ${id}
      union all select 'events', e::text from intentd.events e where intent_id = ${id}`;
    return [...new Set(rows.filter(({ text }) => text.includes('secret')).map(({ name }) => name))];
  }

  beforeAll(async () => {
    stack = await createStack(filesWith());
    service = await stack.start();
    const log = { debug() {}, info() {}, warn() {}, error() {} };
    ledger = await openLedger(await connectDatabase(stack.databaseUrl, log), log);
  });
  afterAll(async () => {
    ledger.clock.close();
    await Promise.all([ledger.database.close(), stack.close()]);
  });

  test('erases what rests as unknown, which is then never sent again, and waits for what may still be sent', async () => {
    const earlier = await report(await ask('earlier'), 'succeeded');
    const from = { retain: '1h', retain_from: new Date(Date.parse(earlier.created_at) + 1).toISOString() };
    const unknown = await report(await ask('unknown'), 'uncertain');
    const [running, held] = [await ask('running'), await ask('held', 500)];
    await pass(0.9, from);
    await pass(2, from, { retain: 'forever' });
    expect(await holding(unknown)).toEqual(['intents', 'states', 'events']);

    await pass(2, from);
    expect(await holding(unknown)).toEqual([]);
    for (const each of [earlier, running, held]) expect(await holding(each)).toContain('intents');
    // It is idempotent, so until now a retry was granted.
    expect(await ask('unknown')).toMatchObject({ id: unknown.id, status: 'unknown', erased: true, grant: null });
    const resolve = (outcome) => post('boss', `/v1/receipts/${unknown.id}/resolve`, { outcome, note: 'secret' });
    expect((await resolve('resend')).detail).toContain('erased');
    expect((await resolve('failed')).status).toBe('failed');
    expect(await holding(unknown)).toEqual([]);

    await report(running, 'uncertain');
    await post('boss', `/v1/receipts/${held.id}/reject`, {});
    await pass(2.1, from);
    expect([await holding(running), await holding(held)]).toEqual([[], []]);
    await pass(2.1, { retain: '1h' });
    expect(await holding(earlier)).toEqual([]);
  });

  test('an erased intent that is back in the queue, as after a recovery, gets no grant', async () => {
    const { id } = await ask('back', 500);
    await ledger.sql`select intentd.drop_content(${id}, '{}', '{}')`;
    await post('boss', `/v1/receipts/${id}/approve?wait=0`, {});
    expect((await ask('back', 500)).grant).toBeNull();
    expect(await service.as('boss').reach(id, ({ final }) => final)).toMatchObject({ status: 'expired', attempts: [] });
  });

  test("without it, an action's retain leaves an unknown intent to be resolved", async () => {
    const unknown = await report(await ask('open'), 'uncertain');
    await pass(9, {}, { retain: '1h' });
    expect(await holding(unknown)).toContain('intents');
  });
});
