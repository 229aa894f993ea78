import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { effectsOn } from '../../support/things.ts';
import { fresh } from '../suite/workspace.ts';
import { doneTo, reader, runner, strike } from './workspace.ts';

export function order(it) {
  const [run, read] = [runner(it), reader(it)];
  const undo = async ({ id }) => (await it.boss.post(`/v1/receipts/${id}/undo?wait=30`, {})).body;

  test('an undo that was admitted during a send waits until that send can no longer land', async () => {
    const id = fresh();
    // Its executor gives up after 500 ms, and sends again.
    const slow = strike(it.sandbox, 'place', id, { do: 'delay', when: 'before', ms: 1500 });
    const { body: placed } = await it.bot.submit('things.place', { id, amount: 500 });
    await slow.arrived();
    const held = await run('clear', id, 500);
    await it.bot.reach(placed.id, 'succeeded');
    await it.boss.post(`/v1/receipts/${held.id}/approve?wait=30`);

    expect(doneTo(it.sandbox, id)).toEqual(['place', 'place', 'clear']);
    expect((await read(placed)).supersession.kind).toBe('undone');
  });

  test('an idempotent intent is not resent over its undo', async () => {
    const id = fresh();
    const lost = strike(it.sandbox, 'place', id, { do: 'hang', when: 'after' });
    const { body: placed } = await it.bot.submit('things.place', { id, amount: 1 });
    await lost.arrived();
    const { body: pause } = await it.boss.post('/v1/pauses', { action: 'things.place', note: 'No resend yet.' });
    await run('clear', id);
    await it.boss.call('DELETE', `/v1/pauses/${pause.id}`);

    await it.bot.reach(placed.id, 'unknown');
    expect(doneTo(it.sandbox, id)).toEqual(['place', 'clear']);
  });

  test('of two repeats, an undo takes back the one that it names', async () => {
    const id = fresh();
    const first = await run('lease', id);
    const second = await run('lease', id, 1, { repeat_of: first.id });
    expect((await undo(second)).supersedes).toBe(second.id);
    expect(await read(first)).toMatchObject({ superseded_by: null, undoable: true });
    expect((await undo(first)).supersedes).toBe(first.id);
    expect([first, second].map(({ result }) => effectsOn(it.sandbox, result.id).length)).toEqual([1, 1]);
  });

  test('an undo that could be meant for either of two effects is not said to have undone both', async () => {
    const ids = [fresh(), fresh()];
    const older = await Promise.all(ids.map((id) => run('loan', id)));
    await sleep(1100);
    const newer = await Promise.all(ids.map((id) => run('loan', id)));
    await undo(newer[0]);
    await run('repay', ids[1]);

    const kinds = (await Promise.all([...older, ...newer].map(read))).map(({ supersession }) => supersession.kind);
    expect(kinds).toEqual(['unordered', 'unordered', 'undone', 'unordered']);
    for (const id of ids) expect(doneTo(it.sandbox, id)).toEqual(['loan', 'loan', 'repay']);
  });

  test("one user's undo leaves another's effect standing", async () => {
    const id = fresh();
    const [anns, bobs] = [await run('seat', id, 1, { user: 'ann' }), await run('seat', id, 1, { user: 'bob' })];
    expect((await undo(bobs)).supersedes).toBe(bobs.id);
    expect(await read(anns)).toMatchObject({ superseded_by: null, undoable: true });
  });
}
