import { decodeJwt } from 'jose';
import { expect, test } from 'vitest';
import { runCli } from '../../../support/service.ts';
import { until } from '../../../support/until.ts';
import { workspace } from '../scene.ts';

export function approvals(it) {
  const read = async (path) => (await it.api.as('boss').get(path)).body;

  test('one person is one whatever tokens they hold, and the trail and the proof name both people', async () => {
    const held = await it.hold('two');
    const anns = [
      it.holding(it.issuer.token('ann')),
      it.holding(it.issuer.token('ann', { jti: 'another' })),
      it.holding(it.other.token('00u1', { email: 'Ann@example.com' })),
      'ann',
      'ann-cli',
    ];
    expect((await it.approve(anns[0], held)).body).toMatchObject({
      status: 'held',
      decision: { reviews: [{ approvals: 2, approved_by: null }] },
    });
    const renamed = it.holding(it.issuer.token('ann', { email: 'new@example.com' }));
    for (const who of [...anns, renamed]) expect((await it.approve(who, held)).body.code).toBe('already_decided');
    for (const who of ['shared', it.holding(it.issuer.token('cy', { email: undefined }))]) {
      expect((await it.approve(who, held)).body.detail).toContain('no "person"');
    }
    expect((await it.approve('boss', held)).status).toBe(403);
    expect(it.effects('two')).toBe(0);

    await it.approve(it.holding(it.other.token('cy')), held);
    await it.bot.reach(held.id, 'succeeded');
    expect(it.effects('two')).toBe(1);
    const people = [
      { issuer: it.issuer.url, subject: 'ann' },
      { issuer: it.other.url, subject: 'cy' },
    ];
    const trail = (await read(`/v1/receipts/${held.id}/events`)).data.filter(({ type }) => type === 'approved');
    expect(trail.map(({ data }) => data)).toMatchObject(people);
    expect(decodeJwt((await read(`/v1/receipts/${held.id}/proof`)).jws).decision).toMatchObject({
      decided_by: people.map(({ issuer, subject }) => `${issuer}#${subject}`),
      reviews: [{ approved_by: `${it.other.url}#cy`, given: people }],
    });
  });

  test("of one person's approvals that race, one counts", async () => {
    const held = await it.hold('race');
    const replies = await Promise.all(
      ['ann', 'ann-cli', it.holding(it.issuer.token('ann'))].map((who) => it.approve(who, held)),
    );
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
    expect((await read(`/v1/receipts/${held.id}`)).status).toBe('held');
  });

  test("a plan's step waits for both, and the command says who is missing", async () => {
    const steps = [{ id: 'pay', action: 'things.charge', params: { id: 'step', amount: 500 } }];
    const plan = (await it.bot.post('/v1/plans?wait=30', { key: 'two', steps })).body;
    const { receipt } = plan.steps[0];
    const env = { INTENTD_URL: it.api.url, INTENTD_TOKEN: await it.issuer.token('cy') };
    expect((await runCli(['approve', receipt.id], { env })).stdout).toContain(
      'approved, now held (large, for 2 people in finance, so far approved by cy@example.com)',
    );
    expect(it.effects('step')).toBe(0);
    await it.approve('ann', receipt);
    await until(async () => (await read(`/v1/plans/${plan.id}`)).status === 'succeeded');
    expect(it.effects('step')).toBe(1);
  });

  test('a rule or limit that later asks for more holds it again, and keeps the approvals that count', async () => {
    const [ruled, capped, nameless] = await Promise.all([
      it.hold('ruled', 100),
      it.hold('capped', 1, {}, 'capped'),
      it.hold('nameless', 100),
    ]);
    it.stack.edit(workspace(2));
    const taken = (service) => service.output().includes('Took up an edit');
    await until(() => it.services.every(taken));
    async function approveOnce(held, who, given) {
      expect((await it.approve(who, held)).body.status).toBe('queued');
      const { decision, params } = await it.bot.reach(held.id, 'held');
      expect(decision.reviews).toMatchObject([{ approvals: 2, approved_by: null, given }]);
      expect(it.effects(params.id)).toBe(0);
    }
    await Promise.all([
      approveOnce(ruled, 'ann', [{ by: 'ann' }]),
      approveOnce(capped, 'ann', [{ by: 'ann' }]),
      approveOnce(nameless, 'shared', []),
    ]);
    expect((await it.approve('ann-cli', ruled)).body.code).toBe('already_decided');
    await it.approve(it.holding(it.issuer.token('cy')), ruled);
    await it.bot.reach(ruled.id, 'succeeded');
    expect(it.effects('ruled')).toBe(1);
  });
}
