import { expect, test } from 'vitest';
import { callOf, formPost, opened, started } from '../connectors/harness.ts';
import { startStripe } from './stripe.ts';

async function outcomesUnder(seed) {
  const chances = { drop_before: 0.2, drop_after: 0.2, stored_500_after: 0.2 };
  const stripe = await started(startStripe({ seed, chances }));
  const connector = await opened('stripe', { url: stripe.url, secret_key: stripe.secretKey });
  const details = [];
  for (let sent = 0; sent < 40; sent++)
    details.push((await connector.send(formPost('/v1/customers'), callOf())).detail);
  expect(Object.keys(stripe.faultsApplied).sort()).toEqual(Object.keys(chances).sort());
  expect(stripe.effects()).toHaveLength(40 - stripe.faultsApplied.drop_before);
  return details;
}

test("a stand-in's faults follow its seed", async () => {
  const first = await outcomesUnder(1);
  expect(await outcomesUnder(1)).toEqual(first);
  expect(await outcomesUnder(2)).not.toEqual(first);
});
