import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { Verifier } from '../../../services/features/sign-in/verifier.ts';
import { workspaceOf } from '../../support/things.ts';
import { catalogOf } from '../../support/workspace.ts';
import { audience, startIssuer } from './issuer.ts';

let issuer;
beforeAll(async () => {
  issuer = await startIssuer();
});
afterAll(() => issuer.close());
afterEach(() => vi.restoreAllMocks());

/** The clock moves only when the test says so. */
async function setUp(url = issuer.url) {
  const principals = [{ when: true, role: 'viewer' }];
  const { issuers } = await catalogOf(workspaceOf([], { rules: [], issuers: [{ url, audience, principals }] }), {
    SANDBOX_URL: url,
  });
  const warnings = [];
  const verifier = new Verifier({ info() {}, warn: ({ cause }) => warnings.push(cause) });
  let now = performance.now();
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  Object.assign(issuer, { requests: [], isDown: false });
  return {
    warnings,
    pass: (seconds) => (now += seconds * 1000),
    statusOf: async (token) =>
      verifier.principalFor(await token, issuers).then(
        () => 200,
        ({ problem }) => problem.status,
      ),
    readings: () => issuer.requests.filter((path) => path.includes('openid-configuration')).length,
  };
}

test('a new key is taken up when a token names it, and a withdrawn one stops working', async () => {
  const { statusOf, pass } = await setUp();
  const old = await issuer.token('ann');
  expect(await statusOf(old)).toBe(200);
  await issuer.rotate('second', true);
  pass(6);
  expect([await statusOf(issuer.token('ann')), await statusOf(old)]).toEqual([200, 200]);
  await issuer.rotate('third', false);
  pass(301);
  expect([await statusOf(old), await statusOf(issuer.token('ann'))]).toEqual([401, 200]);
});

test('unknown key ids cause one reading in five seconds, whether the issuer is up or down', async () => {
  const { statusOf, pass, readings } = await setUp();
  const made = await Promise.all(
    Array.from({ length: 20 }, (_, n) => issuer.token('ann', {}, { kid: `made-up-${n}` })),
  );
  async function flood() {
    const statuses = await Promise.all(made.map(statusOf));
    for (const token of made) statuses.push(await statusOf(token));
    return [...new Set(statuses), readings()];
  }
  expect(await flood()).toEqual([401, 1]);
  pass(6);
  expect(await flood()).toEqual([401, 2]);
  issuer.isDown = true;
  pass(6);
  expect(await flood()).toEqual([503, 3]);
});

test('known keys work however long the issuer is down, and with none known the answer is 503', async () => {
  const { statusOf, pass, warnings } = await setUp();
  const token = await issuer.token('ann');
  for (const [isDown, status] of [
    [true, 503],
    [false, 200],
    [true, 200],
    [true, 200],
  ]) {
    issuer.isDown = isDown;
    pass(86_400);
    expect(await statusOf(token)).toBe(status);
  }
  expect(warnings).toHaveLength(2);
});

test('an issuer that calls itself by another name is not believed', async () => {
  const url = `${issuer.url}/`;
  const { statusOf, warnings } = await setUp(url);
  expect(await statusOf(issuer.token('ann', { iss: url }))).toBe(503);
  expect(warnings).toEqual([expect.stringContaining(`calls itself "${issuer.url}"`)]);
});
