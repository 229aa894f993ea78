import { expect, test } from 'vitest';
import { until } from '../../support/until.ts';
import { fresh } from '../suite/workspace.ts';
import { doneTo, refusal, strike } from './workspace.ts';

export function overlaps(it) {
  test('a plan is not undone by an undo that may have come before its step', async () => {
    const id = fresh();
    const params = { id, amount: 1 };
    const releasing = strike(it.sandbox, 'release', id, { do: 'gate', when: 'after' });
    await it.bot.submit('things.release', params);
    await releasing.arrived();

    strike(it.sandbox, 'charge', id, refusal);
    const steps = ['hold', 'charge'].map((kind) => ({ id: kind, action: `things.${kind}`, params }));
    const { body: started } = await it.bot.post('/v1/plans', { key: id, on_stop: 'undo', steps });
    const planOnce = (fits) =>
      until(async () => {
        const { body } = await it.bot.get(`/v1/plans/${started.id}`);
        return fits(body) && body;
      });
    await planOnce(({ undos }) => undos[0]?.receipt);
    releasing.release();

    const plan = await planOnce(({ final }) => final);
    expect(doneTo(it.sandbox, id)).toEqual(['release', 'hold']);
    expect([plan.status, plan.next.do]).toEqual(['stopped', 'escalate']);
    expect(plan.next.message).toMatch(/Undone: nothing.*may have come before.*Still standing: hold/);
  });
}
