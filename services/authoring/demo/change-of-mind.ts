import type { JsonObject } from '../../contract/json.ts';
import type { SubmittedPlan } from '../../contract/plan.ts';
import type { Problem } from '../../contract/problem.ts';
import type { SubmittedReceipt } from '../../contract/receipt.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { beat, dollars, mishap, quote, scene, table, title } from './screen.ts';
import { callProvider, type Intentd } from './stage.ts';

const order = { order_id: 'ord_44' };
const charge = { ...order, amount: 84_700, currency: 'usd' };
const [old, moved] = ['1 Old Road', '2 New Street'];

const lateRetry = () => mishap('queue', 'delivers the first request again, late');
const declineNextCharge = (sandbox: Sandbox) =>
  sandbox.fault({ do: 'status', when: 'before', status: 402, path: '/charges' });

/** How the provider's own records leave the order. */
function stateAt(sandbox: Sandbox) {
  const count = (kind: string) => sandbox.effects({ kind }).length;
  const { address } = (sandbox.effects({ kind: 'address' }).at(-1)?.body ?? {}) as JsonObject;
  return { address: String(address), reserved: count('reservation') - count('release') };
}

async function runStraight(provider: Sandbox): Promise<void> {
  const call = async (what: string, path: string, body: JsonObject) =>
    beat('agent', what, (await callProvider(provider, path, body)).told);
  const ship = (address: string) => call(`ship to ${address}`, '/things/address', { ...order, address });
  await ship(old);
  await ship(moved);
  lateRetry();
  await ship(old);
  declineNextCharge(provider);
  await call('reserve the desk', '/things/reservation', order);
  await call(`charge ${dollars(charge.amount)}`, '/charges', charge);
  mishap('job', 'fails, and nothing releases the desk');
}

async function runThrough(intentd: Intentd): Promise<void> {
  async function ship(address: string) {
    const intent = { action: 'orders.set_address', params: { ...order, address } };
    const answer = await intentd.ask<SubmittedReceipt | Problem>('/v1/intents?wait=30', intent);
    beat('agent', `ship to ${address}`, 'code' in answer ? answer.code : answer.status);
    return answer;
  }
  await ship(old);
  await ship(moved);
  lateRetry();
  quote((await ship(old)).next.message);

  declineNextCharge(intentd.sandbox);
  const plan = await intentd.call<SubmittedPlan>('/v1/plans?wait=30', {
    key: `fulfil-${order.order_id}`,
    on_stop: 'undo',
    steps: [
      { id: 'reserve', action: 'stock.reserve', params: order },
      { id: 'charge', action: 'payments.charge', params: charge },
    ],
  });
  beat('agent', 'plan: reserve, charge, and undo if it stops', plan.status);
  beat('intentd', [...plan.steps, ...plan.undos].map(({ action, status }) => `${action} ${status}`).join(', '));
  quote(plan.next.message);
}

/** Resolves to whether intentd's provider ended as the agent last asked. */
export async function changeOfMind(provider: Sandbox, intentd: Intentd): Promise<boolean> {
  title(
    'Act three: a change of mind',
    'The customer corrects the address, and an old retry arrives. Then the card is declined.',
  );
  scene('Without intentd');
  await runStraight(provider);
  scene('With intentd');
  await runThrough(intentd);

  const [straight, through] = [stateAt(provider), stateAt(intentd.sandbox)];
  table([
    ['Ships to', straight.address, through.address],
    ['Desks reserved, unpaid', String(straight.reserved), String(through.reserved)],
  ]);
  return through.address === moved && through.reserved === 0;
}
