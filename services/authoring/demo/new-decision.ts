import type { Plan, SubmittedPlan } from '../../contract/plan.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { beat, dollars, mishap, quote, scene, scoreboard, title } from './screen.ts';
import { callProvider, type Effects, effectsAt, type Intentd, until } from './stage.ts';

const order = 'ord_43';
const key = `fulfil-${order}`;
const to = 'customer@example.com';
const charge = { order_id: order, amount: 84_700, currency: 'usd' };
/** The second time, the model decides that the order needs an id of its own. No key on the order could catch that. */
const rethought = { ...charge, order_id: `${order}-b` };

const asks = ({ order_id, amount }: typeof charge) => `charge ${order_id} ${dollars(amount)}`;
const shown = ({ steps }: Plan) => steps.map(({ id, status }) => `${id} ${status}`).join(', ');

const planFor = (params: typeof charge) => ({
  key,
  steps: [
    { id: 'charge', action: 'payments.charge', params },
    {
      id: 'mail',
      action: 'email.receipt',
      params: { order_id: params.order_id, to, charge_id: { $from: 'charge.result.id' } },
    },
  ],
});

const turnMailAway = (sandbox: Sandbox) =>
  sandbox.fault({
    do: 'status',
    when: 'before',
    status: 429,
    headers: { 'retry-after': '2' },
    path: '/emails',
    times: 'always',
  });

async function runStraight(provider: Sandbox, params: typeof charge): Promise<void> {
  const { id, told } = await callProvider(provider, '/charges', params);
  beat('agent', asks(params), told);
  const mail = await callProvider(provider, '/emails', { order_id: params.order_id, to, charge_id: id });
  beat('agent', 'mail the receipt', mail.told);
}

export async function newDecision(provider: Sandbox, intentd: Intentd): Promise<Effects> {
  title(
    'Act two: a new decision',
    'Charge, then mail a receipt. The job dies between the two, and its retry reasons differently.',
  );

  scene('Without intentd');
  turnMailAway(provider);
  await runStraight(provider, charge);
  mishap('job', 'fails, and starts over');
  provider.clearFaults();
  await runStraight(provider, rethought);

  scene('With intentd');
  turnMailAway(intentd.sandbox);
  const { id, status } = await intentd.call<SubmittedPlan>('/v1/plans', planFor(charge));
  beat('agent', `plan ${key}: ${asks(charge)}, mail`, status);
  const between = await until('the mail to be turned away', async () => {
    const plan = await intentd.call<Plan>(`/v1/plans/${id}`);
    return plan.steps[1]?.receipt?.attempts.at(-1)?.outcome === 'retry' ? plan : null;
  });
  beat('intentd', `${shown(between)} after a 429`);
  mishap('kill -9', `process ${await intentd.kill()}, between the two steps`);
  intentd.sandbox.clearFaults();
  beat('intentd', `starts again as process ${await intentd.start()}`);

  const plan = await intentd.call<SubmittedPlan>('/v1/plans?wait=30', planFor(rethought));
  const marks = [plan.status, plan.replayed && 'replayed', plan.diverged && 'diverged'];
  beat('agent', `plan ${key}: ${asks(rethought)}, mail`, marks.filter(Boolean).join(', '));
  beat('intentd', shown(plan));
  quote(plan.next.message);

  const counted = effectsAt(intentd.sandbox, order);
  scoreboard(effectsAt(provider, order), counted);
  return counted;
}
