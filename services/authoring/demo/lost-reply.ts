import type { SubmittedReceipt } from '../../contract/receipt.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { beat, dollars, mishap, quote, scene, scoreboard, title } from './screen.ts';
import { callProvider, type Effects, effectsAt, type Intentd, until } from './stage.ts';

const order = 'ord_42';
const first = { order_id: order, amount: 84_700, currency: 'usd', note: 'Standing desk' };
const reworded = { note: 'Payment for the desk', currency: 'USD', amount: 84_700, order_id: order };

const asks = ({ amount, note }: typeof first) => `charge ${order} ${dollars(amount)} "${note}"`;

function loseNextReply(sandbox: Sandbox): void {
  sandbox.fault({ do: 'drop', when: 'after', method: 'POST', path: '/charges' });
}

export async function lostReply(provider: Sandbox, intentd: Intentd): Promise<Effects> {
  title(
    'Act one: a lost reply',
    'The card is charged, but the reply never arrives. The agent tries again, in other words.',
  );

  scene('Without intentd');
  loseNextReply(provider);
  beat('agent', asks(first), (await callProvider(provider, '/charges', first)).told);
  beat('agent', asks(reworded), (await callProvider(provider, '/charges', reworded)).told);

  scene('With intentd');
  loseNextReply(intentd.sandbox);
  const submit = (params: typeof first, signal?: AbortSignal) =>
    intentd.call<SubmittedReceipt>('/v1/intents?wait=30', { action: 'payments.charge', params }, signal);
  const line = new AbortController();
  const heard = submit(first, line.signal).then(
    ({ status }) => status,
    () => 'no reply',
  );
  await until('the charge', () => effectsAt(intentd.sandbox, order).charges);
  line.abort();
  beat('agent', asks(first), await heard);
  mishap('network', "drops the provider's reply to intentd, and the agent's connection too");

  const receipt = await submit(reworded);
  beat('agent', asks(reworded), `${receipt.status}${receipt.replayed ? ', replayed' : ''}`);
  beat('intentd', `sent it under one provider key: ${receipt.attempts.map(({ outcome }) => outcome).join(', then ')}`);
  quote(receipt.next.message);

  const counted = effectsAt(intentd.sandbox, order);
  scoreboard(effectsAt(provider, order), counted);
  return counted;
}
