import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { rekey } from '../../../services/features/rekey/ledger/run.ts';
import { connectDatabase } from '../../../services/ledger/db/database.ts';
import { openLedger } from '../../../services/ledger/ledger.ts';
import { loadOrFail } from '../../../services/server/live-workspace.ts';
import { doneTo, reader, runner, strike } from '../../api/undo/workspace.ts';
import { log, lowercase, rekeyOptions } from '../../ledger/support.ts';
import { hasPostgres } from '../../support/programs.ts';
import { createStack } from '../../support/stack.ts';
import { allowAll, connectors, thing, undoneBy, workspaceOf } from '../../support/things.ts';
import { until } from '../../support/until.ts';

const setter = (kind, more = {}) => thing(kind, { replaces: [`things.${kind}`], ...more });
const pairs = { book: 'cancel', rent: 'return', lend: 'recall', hire: 'fire' };
const actions = [
  ...Object.entries(pairs).flatMap(([kind, undo]) => [thing(kind, undoneBy(undo)), thing(undo)]),
  setter('write'),
  setter('set'),
];
const rules = [allowAll, { id: 'large', actions: ['*'], when: 'params.amount == 500', effect: 'review' }];

describe.skipIf(!hasPostgres)('a rekey of what is undone or replaced', () => {
  const it = {};
  const [run, read] = [runner(it), reader(it)];
  let stack;
  let service;
  let database;
  let ledger;

  beforeAll(async () => {
    stack = await createStack(workspaceOf(actions, { rules, connectors: connectors({ timeout: '60s' }) }));
    service = await stack.start();
    Object.assign(it, { bot: service.as('bot'), boss: service.as('boss') });
    database = await connectDatabase(stack.databaseUrl, log);
    ledger = await openLedger(database, log);
  });
  afterAll(() => Promise.all([database?.close(), stack?.close()]));

  const undo = async ({ id }) => (await it.bot.post(`/v1/receipts/${id}/undo?wait=30`, {})).body;
  const erase = ({ id }) => it.boss.post(`/v1/receipts/${id}/erase`);
  const status = async () => (await it.boss.get('/v1/status')).body;
  function edit(changed, gone = []) {
    for (const kind of gone) rmSync(join(stack.dir, `schemas/things.${kind}.yaml`));
    stack.edit(Object.fromEntries(changed.map((action) => [`schemas/${action.action}.yaml`, action])));
  }
  const edited = () => loadOrFail(stack.dir, { env: {}, secrets: 'none' });
  const move = async (more = {}) => rekey(ledger, await edited(), { ...rekeyOptions, listedMax: 9, ...more });
  async function takenUp() {
    const { hash } = await edited();
    service.signal('SIGHUP');
    await until(async () => (await status()).policy === hash);
  }

  test('links stay, late retries do nothing, and what stands can be undone under the new keys', async () => {
    const booked = await run('book', 'Trip');
    const canceled = await undo(booked);
    const rebooked = await run('book', 'Trip', 1, { repeat_of: booked.id });
    const [a, b] = [await run('write', 'File', 1), await run('write', 'File', 2)];
    // Under the new keys these turn out to be about one thing.
    const [twin, twinCanceled] = [await run('book', 'Twin'), await run('cancel', 'twin')];
    const [first, second] = [await run('write', 'Same', 1), await run('write', 'same', 2)];
    const [early, late] = [await run('write', 'Late', 500), await run('write', 'late', 2)];
    const held = await run('book', 'Held', 500);
    const gate = strike(stack.sandbox, 'cancel', 'Slow', { do: 'gate', when: 'after' });
    const slow = await run('book', 'Slow');
    const { body: slowCancel } = await it.bot.submit('things.cancel', { id: 'Slow', amount: 1 });
    await gate.arrived();

    edit([
      thing('book', { ...undoneBy('cancel'), ...lowercase }),
      thing('cancel', lowercase),
      setter('write', lowercase),
    ]);
    expect((await move()).outcome).toBe('done');
    expect([(await read(twin)).superseded_by, (await read(first)).superseded_by]).toEqual([twinCanceled.id, second.id]);
    await takenUp();

    const sent = stack.sandbox.effects().length;
    for (const [request, receipt] of [
      [['cancel', 'TRIP'], canceled],
      [['book', 'Twin'], twin],
      [['write', 'FILE', 1], a],
      [['write', 'Same', 1], first],
    ]) {
      expect(await run(...request)).toMatchObject({ code: 'intent_superseded', receipt: { id: receipt.id } });
    }
    expect(await run('book', 'Trip', 1, { repeat_of: booked.id })).toMatchObject({ id: rebooked.id, replayed: true });
    expect(await run('write', 'File', 2)).toMatchObject({ id: b.id, replayed: true });
    expect((await undo(booked)).code).toBe('intent_superseded');
    expect(stack.sandbox.effects()).toHaveLength(sent);

    expect((await undo(rebooked)).supersedes).toBe(rebooked.id);
    expect((await run('write', 'file', 1, { repeat_of: b.id })).supersedes).toBe(b.id);

    gate.release();
    expect((await it.bot.reach(slowCancel.id, 'succeeded')).supersedes).toBe(slow.id);
    await it.boss.post(`/v1/receipts/${held.id}/approve?wait=30`);
    expect((await run('cancel', 'HELD', 500).then(approve)).supersedes).toBe(held.id);

    // The write that was admitted first is carried out last.
    expect((await approve(early)).supersedes).toBe(late.id);
    const last = await run('write', 'late', 3, (await run('write', 'late', 3)).next.with);
    expect((await read(early)).superseded_by).toBe(last.id);
  });

  const approve = async ({ id }) => (await it.boss.post(`/v1/receipts/${id}/approve?wait=30`)).body;

  test("when only the undo's key changes, an erased receipt is at risk, and the others follow", async () => {
    const [kept, erased] = [await run('rent', 'kept'), await run('rent', 'erased')];
    await erase(erased);
    edit([thing('return', { key: ['id', 'amount'] })]);
    service.signal('SIGHUP');
    await until(async () => (await status()).load_error?.[0].message.includes('to undo an erased intent'));
    expect(await move()).toMatchObject({
      outcome: 'refused',
      survey: { at_risk: { first: [{ id: erased.id, reason: expect.stringContaining('things.return undoes it') }] } },
    });
    await move({ acceptRisk: true });
    await takenUp();
    expect((await run('return', 'kept')).supersedes).toBe(kept.id);
    expect((await run('rent', 'kept')).code).toBe('intent_superseded');
  });

  test('links follow renamed actions, that of an erased receipt and of a send under way too', async () => {
    const [lent, erased] = [await run('lend', 'lent'), await run('lend', 'gone')];
    await Promise.all([undo(lent), erase(erased)]);
    const old = await run('set', 'value', 1);
    const gate = strike(stack.sandbox, 'set', 'value', { do: 'gate', when: 'after' });
    const { body: sending } = await it.bot.submit('things.set', { id: 'value', amount: 2 });
    await gate.arrived();

    const renamed = [
      thing('lend', undoneBy('reclaim')),
      thing('reclaim', { key_space: 'things.recall' }),
      setter('put'),
    ];
    edit(renamed, ['recall', 'set']);
    const renames = new Map([
      ['things.recall', 'things.reclaim'],
      ['things.set', 'things.put'],
    ]);
    expect((await move({ renames })).outcome).toBe('done');
    await takenUp();

    expect((await read(lent)).supersession.action).toBe('things.reclaim');
    expect((await undo(lent)).replayed).toBe(true);
    expect((await run('reclaim', 'gone')).supersedes).toBe(erased.id);
    gate.release();
    await it.bot.reach(old.id, ({ superseded_by }) => superseded_by === sending.id);
    expect(['lent', 'value'].map((id) => doneTo(stack.sandbox, id))).toEqual([
      ['lend', 'recall'],
      ['set', 'set'],
    ]);
  });

  test('an undo is still known after an edit of a param that it names, which needs no rekey', async () => {
    const withDesk = (more) => thing('fire', { properties: { desk: { type: 'string', ...more } } });
    edit([thing('hire', undoneBy('fire', { desk: 'North' })), withDesk({})]);
    await takenUp();
    const hired = await run('hire', 'hand');
    edit([withDesk({ normalize: ['lowercase'] })]);
    await takenUp();
    expect((await undo(hired)).supersedes).toBe(hired.id);
  });
});
