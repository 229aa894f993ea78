import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasPostgres } from '../support/programs.ts';
import { createStack } from '../support/stack.ts';
import { thing } from '../support/things.ts';
import { until } from '../support/until.ts';
import { anId, done, files, run, spellingsOf } from './scene.ts';

describe('with nothing declared', () => {
  let [stack, service] = [];
  beforeAll(async () => {
    stack = await createStack({ ...files, 'schemas/things.edited.yaml': thing('edited') });
    service = await stack.start();
  });
  afterAll(() => stack.close());

  test.each([
    ['time', spellingsOf(1).toReversed()],
    ['uuid', [anId.toUpperCase(), anId, `urn:uuid:${anId}`]],
    ['email', ['Ann@EXAMPLE.com', 'Ann@example.com']],
    ['name', ['Zoe\u0308', 'Zo\u00eb']],
    ['verbatim', ['Zoe\u0308', 'Zo\u00eb']],
  ])(
    'the spellings of one %s are one intent, which is recorded and sent as it was first written',
    async (kind, ids) => {
      const first = await run(service, kind, ids[0]);
      expect(first).toMatchObject({ status: 'succeeded', params: { id: ids[0] } });
      for (const id of ids) {
        expect(await run(service, kind, id)).toMatchObject({ id: first.id, replayed: true });
        const { data } = (await service.as('bot').get(`/v1/receipts?about=${encodeURIComponent(id)}`)).body;
        expect(data.map((receipt) => receipt.id)).toContain(first.id);
      }
      expect(done(stack, kind, ids)).toEqual([ids[0]]);
    },
  );

  test.runIf(hasPostgres)('requests that race in three spellings, through two processes, make one intent', async () => {
    const other = await stack.start();
    const ids = spellingsOf(2);
    const answers = await Promise.all([service, other].flatMap((on) => ids.map((id) => run(on, 'time', id))));
    await other.stop();
    expect(new Set(answers.map(({ id }) => id)).size).toBe(1);
    expect(done(stack, 'time', ids)).toHaveLength(1);
  });

  test('exact and normalize keep their meaning, and the part before an @ keeps its case', async () => {
    for (const id of spellingsOf(3)) await run(service, 'exact', id);
    expect(done(stack, 'exact', spellingsOf(3))).toEqual(spellingsOf(3));
    const ids = [anId, anId.toUpperCase(), `urn:uuid:${anId}`];
    for (const id of ids) await run(service, 'upper', id);
    expect(done(stack, 'upper', ids)).toEqual([anId.toUpperCase()]);
    for (const id of ['Bo@x.example', 'bo@x.example']) expect((await run(service, 'email', id)).replayed).toBe(false);
  });

  test('no spelling gets past a rule or a limit', async () => {
    expect((await run(service, 'mail', 'r', { to: 'a@RIVAL.example' })).code).toBe('policy_denied');
    for (const kind of ['name', 'verbatim'])
      expect((await run(service, kind, 'Jose\u0301')).code).toBe('policy_denied');
    expect((await run(service, 'mail', 'a', { to: 'a@Example.com' })).status).toBe('succeeded');
    expect((await run(service, 'mail', 'b', { to: 'a@example.COM' })).code).toBe('limit_exceeded');
    expect(done(stack, 'mail', ['r', 'a', 'b'])).toEqual(['a']);
  });

  test('a need and an undo find their intent in any spelling', async () => {
    const [utc, local, padded] = spellingsOf(4);
    const booked = await run(service, 'book', local);
    expect((await run(service, 'remind', padded)).status).toBe('succeeded');
    expect((await run(service, 'cancel', utc)).supersedes).toBe(booked.id);
    expect((await run(service, 'book', padded)).code).toBe('intent_superseded');
  });

  test('a late retry of a replaced write, spelled otherwise, overwrites nothing', async () => {
    const [utc, local] = spellingsOf(5);
    for (const at of [local, spellingsOf(6)[0], spellingsOf(7)[0]]) await run(service, 'set', 'slot', { at });
    expect((await run(service, 'set', 'slot', { at: utc })).code).toBe('intent_superseded');
    expect(done(stack, 'set', ['slot'])).toHaveLength(3);
  });

  test("one action's format holds for its whole key space", async () => {
    const opened = await run(service, 'open', anId);
    expect((await run(service, 'shut', anId.toUpperCase())).supersedes).toBe(opened.id);
  });

  test('a format can be added to a key field and taken away again with no rekey, unless an intent is erased', async () => {
    const status = async () => (await service.as('boss').get('/v1/status')).body;
    async function edit(id) {
      const { policy } = await status();
      stack.edit({ 'schemas/things.edited.yaml': thing('edited', { properties: { id } }) });
      return until(async () => {
        const now = await status();
        return (now.policy !== policy || now.load_error) && now;
      });
    }
    const [[utc, local], [laterUtc, laterLocal]] = [spellingsOf(8), spellingsOf(9)];
    const first = await run(service, 'edited', local);
    await edit({ type: 'string', format: 'date-time' });
    expect((await run(service, 'edited', utc)).id).toBe(first.id);
    const later = await run(service, 'edited', laterLocal);

    await edit({ type: 'string' });
    expect((await run(service, 'edited', laterLocal)).id).toBe(later.id);
    // It takes the key that the other has left, and must not take its ref.
    await run(service, 'edited', laterUtc);
    expect(done(stack, 'edited', [utc, local, laterUtc, laterLocal])).toEqual([local, laterLocal, laterUtc]);

    await edit({ type: 'string', format: 'date-time' });
    await service.as('boss').post(`/v1/receipts/${first.id}/erase`);
    expect((await edit({ type: 'string' })).load_error[0].message).toMatch(/formats.*intentd rekey/);
  });
});
