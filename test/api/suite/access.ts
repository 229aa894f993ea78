import { expect, test } from 'vitest';
import { effectsOn } from '../../support/things.ts';
import { fresh } from './workspace.ts';

export function access(it) {
  test('a call needs a token, and the right role', async () => {
    const intent = { action: 'things.plain', params: { id: fresh(), amount: 1 } };
    for (const caller of [it.as(), it.as('nobody')]) {
      const { status, headers, body } = await caller.post('/v1/intents', intent);
      expect([status, body.code, headers.get('www-authenticate')]).toEqual([401, 'unauthenticated', 'Bearer']);
    }
    const forbidden = [
      it.boss.post('/v1/intents', intent),
      it.as('viewer').post('/v1/intents', intent),
      it.as('viewer').post('/v1/pauses', { note: 'n' }),
      it.bot.post('/v1/pauses', { note: 'n' }),
      it.bot.get('/v1/status'),
    ];
    for (const { status, body } of await Promise.all(forbidden))
      expect([status, body.code]).toEqual([403, 'forbidden']);
    expect(effectsOn(it.sandbox, intent.params.id)).toEqual([]);
  });

  test('a denial is recorded, and takes no place in the history', async () => {
    const id = fresh();
    const unmatched = await it.other.run('things.guarded', { id, amount: 1 });
    const denied = await it.bot.run('things.guarded', { id, amount: 666 });
    const unevaluable = await it.bot.run('things.guarded', { id, amount: 777 });
    for (const { status, body } of [unmatched, denied, unevaluable]) {
      expect([status, body.code, body.next.do, body.receipt.ref]).toEqual([403, 'policy_denied', 'stop', null]);
      expect((await it.boss.get(`/v1/receipts/${body.receipt.id}`)).body).toEqual(body.receipt);
    }
    expect([denied.body.detail, denied.body.receipt.decision.rules]).toEqual(['Not that.', ['never']]);
    expect(effectsOn(it.sandbox, id)).toEqual([]);
    expect((await it.bot.run('things.guarded', { id, amount: 1 })).body).toMatchObject({
      status: 'succeeded',
      follows: null,
    });
  });

  test('another agent sees a receipt only if it could have asked for the same', async () => {
    const [large, small] = [
      { id: fresh(), amount: 50 },
      { id: fresh(), amount: 5 },
    ];
    const hidden = (await it.bot.run('things.guarded', large)).body;
    const shared = (await it.bot.run('things.guarded', small)).body;
    const junior = it.as('junior');

    expect((await junior.run('things.guarded', small)).body).toMatchObject({ id: shared.id, replayed: true });
    const sameButBarred = await junior.run('things.guarded', large);
    const allowedButTaken = await junior.run('things.guarded', { ...large, amount: 5 });
    expect([sameButBarred.status, allowedButTaken.status]).toEqual([403, 409]);
    for (const { body } of [sameButBarred, allowedButTaken])
      expect(JSON.stringify(body)).not.toMatch(/rcpt_|"diff"|50/);

    const sees = async (id, { id: receipt }) => (await it.as(id).get(`/v1/receipts/${receipt}`)).status === 200;
    const own = (await it.bot.run('things.mine', small)).body;
    expect([await sees('junior', shared), await sees('junior', hidden), await sees('other', own)]).toEqual([
      true,
      false,
      false,
    ]);
    expect([await sees('viewer', own), await sees('acme-boss', own), await sees('foreign', shared)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('an agent is shown the actions that it may use', async () => {
    const names = async (caller) => (await caller.get('/v1/actions')).body.data.map(({ action }) => action);
    expect(await names(it.bot)).toContain('things.guarded');
    expect(await names(it.other)).not.toContain('things.guarded');
    const bare = (await it.other.get('/v1/actions')).body.data.find(({ action }) => action === 'things.bare');
    expect(bare).toMatchObject({
      tool: 'things_bare',
      key: ['id'],
      guarantee: 'at_most_once',
      params: { type: 'object' },
    });
  });
}
