import { load, median } from './load.ts';

/** Node takes about this long to compile its hot code, on cores that are busy. */
const warmUpSeconds = 10;
const duplicatedOrders = 1000;
let serial = 0;

export const order = (customer = 'cus_7') => ({
  order_id: `ord_${++serial}`,
  customer,
  amount: 84700,
  currency: 'usd',
});

/** Runs a load, and fails unless the provider saw exactly the effects that the replies stand for. */
export async function counted({ provider }, system, options, effectsPerReply = 1) {
  await provider.tell('reset');
  const result = await load({ port: system.port, request: () => system.request(order()), ...options });
  const { calls, twice } = await provider.tell('count');
  if (calls !== result.replies * effectsPerReply || twice > 0) {
    throw new Error(`${result.replies} replies, but the provider counted ${calls} calls, ${twice} of them repeats.`);
  }
  return result;
}

export const warmUp = (bench, system, options = {}) =>
  counted(bench, system, { clients: 64, seconds: warmUpSeconds, ...options });

export async function duplicates(bench, system) {
  const orders = Array.from({ length: duplicatedOrders }, () => system.request(order()));
  const request = (n) => orders[n % duplicatedOrders];
  await counted(bench, system, { clients: 64, count: duplicatedOrders, request });
  await counted(bench, system, { clients: 64, seconds: 1, request }, 0);
  return counted(bench, system, { clients: 64, seconds: bench.seconds, request }, 0);
}

export async function using(starting, work) {
  const system = await starting;
  try {
    return await work(system);
  } finally {
    await system.stop();
  }
}

/** Each entry gives `{ cell: figure }`. They take turns, so that a slow minute of the machine falls on all of them. */
export async function medians({ rounds }, entries) {
  const runs = {};
  for (let round = 1; round <= rounds; round++) {
    for (const [name, measure] of Object.entries(entries)) {
      const figures = await measure();
      const shown = Object.entries(figures).map(([cell, figure]) => `${cell} ${Number(figure.toPrecision(4))}`);
      console.error(`  round ${round}, ${name}: ${shown.join(', ')}`);
      runs[name] = [...(runs[name] ?? []), figures];
    }
  }
  const middle = (all) =>
    Object.fromEntries(Object.keys(all[0]).map((cell) => [cell, median(all.map((run) => run[cell]))]));
  return Object.fromEntries(Object.entries(runs).map(([name, all]) => [name, middle(all)]));
}

export const whole = (value) => Math.round(value).toLocaleString('en-US');

export function printTable(title, headings, rows) {
  const line = (cells) => `| ${cells.join(' | ')} |`;
  console.log(['', title, '', line(headings), line(headings.map(() => '---')), ...rows.map(line), ''].join('\n'));
}
