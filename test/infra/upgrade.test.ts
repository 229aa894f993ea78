import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { expectWholeFeed } from '../support/feed.ts';
import { hasRelease, releasedCli } from '../support/released.ts';
import { runCli, startService } from '../support/service.ts';
import { createStack, modes } from '../support/stack.ts';
import { allowAll, effectsOn, principal, thing, workspaceOf } from '../support/things.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';

// The ledger here is written by the released build itself.

const rules = [allowAll, { id: 'large', actions: ['*'], when: 'params.amount >= 500', effect: 'review' }];
const limits = [{ id: 'budget', actions: ['things.capped'], sum: 'params.amount', max: 10, window: '1h' }];
const bare = thing('bare', { execute: { connector: 'bare' } });
const files = workspaceOf([thing('book'), thing('cancel'), thing('capped'), bare], { rules, limits });
const undo = { action: 'things.cancel', params: { id: '${params.id}', amount: '${params.amount}' } };
const withUndo = { 'schemas/things.book.yaml': thing('book', { undo }) };
const steps = (id) =>
  [1, 600].map((amount) => ({ id: `s${amount}`, action: 'things.book', params: { id: id + amount, amount } }));

for (const { mode, available } of modes) {
  describe.skipIf(!available || !hasRelease)(`a ledger of the release, on ${mode}`, () => {
    const was = {};
    let [stack, old, service, plan, proof] = [];
    const run = async (on, kind, id, amount = 1) => (await on.as('bot').run(`things.${kind}`, { id, amount })).body;

    beforeAll(async () => {
      stack = await createStack(files, { mode });
      old = await startService({ dir: stack.dir, env: stack.env, cli: releasedCli('6ddb9c4') });
      stack.sandbox.fault({ do: 'drop', when: 'after', body: 'lost' });
      for (const [name, ...request] of [
        ['booked', 'book', 'booked'],
        ['undone', 'book', 'undone'],
        ['canceled', 'cancel', 'undone'],
        ['held', 'book', 'held', 500],
        ['lost', 'bare', 'lost'],
        ['capped', 'capped', 'capped', 8],
      ]) {
        was[name] = await run(old, ...request);
      }
      plan = (await old.as('bot').post('/v1/plans?wait=30', { key: 'p', steps: steps('p') })).body;
      proof = (await old.as('bot').get(`/v1/receipts/${was.booked.id}/proof`)).body.jws;
      if (mode === 'embedded') await old.stop();
      service = await stack.start();
    });
    afterAll(() => Promise.all([old?.kill(), stack?.close()]));

    test('opens whole, and its keys, limits, reviews and plans go on', async () => {
      for (const { replayed: _replayed, ignored: _ignored, repairs: _repairs, ...receipt } of Object.values(was)) {
        expect((await service.as('bot').submit(receipt.action, receipt.params)).body).toMatchObject({
          ...receipt,
          replayed: true,
        });
      }
      expect((await run(service, 'capped', 'more', 3)).code).toBe('limit_exceeded');
      for (const { id } of [was.held, plan.steps[1].receipt])
        await service.as('boss').post(`/v1/receipts/${id}/approve?wait=30`);
      await until(async () => (await service.as('bot').get(`/v1/plans/${plan.id}`)).body.status === 'succeeded');
      for (const id of ['booked', 'held', 'lost', 'p1', 'p600']) expect(effectsOn(stack.sandbox, id)).toHaveLength(1);
      const verified = await runCli(['verify', proof], { env: { INTENTD_URL: service.url } });
      expect(verified.code).toBe(0);
    });

    test('its past joins the feed, and so does what a process of the release still writes', async () => {
      if (mode !== 'embedded') await run(old, 'bare', 'beside');
      await expectWholeFeed(service);
    });

    // The embedded ledger serves one process.
    if (mode !== 'embedded')
      test('a process of the release goes on beside a new one', async () => {
        const ids = Array.from({ length: 40 }, (_, n) => `both-${n}-`);
        const pairs = await Promise.all(ids.map((id) => Promise.all([old, service].map((on) => run(on, 'book', id)))));
        for (const [first, second] of pairs) expect(second).toMatchObject({ id: first.id, status: 'succeeded' });
        for (const id of ids) expect(effectsOn(stack.sandbox, id)).toHaveLength(1);
        const { body } = await old.as('bot').post('/v1/plans', { key: 'q', steps: steps('q').slice(0, 1) });
        expect((await old.as('bot').get(`/v1/plans/${body.id}?wait=30`)).body.status).toBe('succeeded');
        expect(old.output()).not.toContain('"level":"error"');
      });

    if (mode === 'postgres')
      test('approvals are refused while the release is connected', async () => {
        const principals = ['a', 'b'].map((id) => principal(id, 'operator', { person: id }));
        const dir = writeWorkspace(workspaceOf([bare], { rules: [{ ...rules[1], approvals: 2 }], principals }));
        await expect(startService({ dir, env: stack.env })).rejects.toThrow(
          /policy\.yaml:\d+:\d+: This uses what intentd 0\.1\.0/,
        );
      });

    test('users and an undo are refused while the release is connected, and then the undo holds for what the release recorded', async () => {
      const status = async () => (await service.as('boss').get('/v1/status')).body;
      const { policy } = await status();
      if (mode === 'postgres') {
        const infra = files['infra/intentd.yaml'];
        stack.edit({
          'infra/intentd.yaml': {
            ...infra,
            principals: [...infra.principals, principal('host', 'agent', { names_user: true })],
          },
        });
        expect((await until(async () => (await status()).load_error))[0].message).toMatch(/^host uses.*0\.1\.0/);
        stack.edit(files);
        await until(async () => !(await status()).load_error);
      }
      stack.edit(withUndo);
      if (mode !== 'embedded') {
        expect((await until(async () => (await status()).load_error))[0].message).toMatch(/0\.1\.0.*Stop it first/);
        await old.stop();
      }
      await until(async () => (await status()).policy !== policy);

      expect(await run(service, 'book', 'undone')).toMatchObject({
        code: 'intent_superseded',
        receipt: { superseded_by: was.canceled.id },
      });
      expect((await service.as('bot').post(`/v1/receipts/${was.booked.id}/undo?wait=30`)).body.supersedes).toBe(
        was.booked.id,
      );
      expect((await run(service, 'cancel', 'p1')).supersedes).toBe(plan.steps[0].receipt.id);
    });
  });
}
