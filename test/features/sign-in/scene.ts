import { afterAll, beforeAll } from 'vitest';
import { clientFor } from '../../support/service.ts';
import { createStack } from '../../support/stack.ts';
import { allowAll, effectsOn, principal, thing, workspaceOf } from '../../support/things.ts';
import { audience, client, resource, startIssuer } from './issuer.ts';
import { app, startSlack } from './slack.ts';

const review = (id, when, more) => ({ id, actions: ['*'], when, effect: 'review', reviewers: ['finance'], ...more });
const inFinance = (id, more) => principal(id, 'operator', { groups: ['finance'], ...more });

const issuer = (url, more) => ({
  url,
  audience,
  person: 'claims.email',
  user: 'person',
  principals: [
    { when: "'finance' in claims.groups", role: 'operator', groups: ['finance'] },
    { when: "claims.sub == 'svc-bot' || claims.act.sub == 'svc-bot'", as: 'svc' },
  ],
  ...more,
});

/** An amount of 100 needs one approval, unless `approvals` says more, and one of 500 needs two. */
export const workspace = (approvals = 1) =>
  workspaceOf([thing('charge', { sensitive: ['note'], properties: { memo: { type: 'string' } } }), thing('capped')], {
    rules: [
      allowAll,
      review('some', 'params.amount == 100', { approvals }),
      review('large', 'params.amount == 500', { approvals: 2 }),
    ],
    limits: [{ ...review('cap', true, { approvals }), actions: ['things.capped'], max: 0, window: '1h' }],
    principals: [
      principal('bot'),
      { id: 'svc', role: 'agent' },
      inFinance('ann', { person: 'ann@example.com', slack: 'UANN' }),
      inFinance('ann-cli', { person: 'ANN@example.com' }),
      inFinance('shared'),
      { id: 'bob', role: 'operator', groups: ['finance'], person: 'bob@example.com', slack: 'UBOB' },
      principal('boss', 'operator', { person: 'boss@example.com', slack: 'UBOSS' }),
    ],
    issuers: [
      issuer('${env.ISSUER}', { ...client, client_secret: '${env.CLIENT_SECRET}', sign_in_params: { resource } }),
      issuer('${env.OTHER_ISSUER}'),
    ],
    notify: [
      {
        on: ['held'],
        slack: {
          team: app.team,
          channel: app.channel,
          url: '${env.SLACK}',
          token: '${env.SLACK_TOKEN}',
          signing_secret: '${env.SLACK_SECRET}',
        },
      },
    ],
  });

/** Two issuers, Slack and one ledger. On Postgres the API and the executor are two processes, each with only its secrets. */
export function peopleScene() {
  const it = {
    holding: async (token) => clientFor(it.api.url, await token),
    hold: async (id, amount = 500, more = {}, kind = 'charge') =>
      (await it.bot.submit(`things.${kind}`, { id, amount, ...more })).body,
    approve: async (who, { id }) =>
      (await (typeof who === 'string' ? it.api.as(who) : who)).post(`/v1/receipts/${id}/approve`),
    effects: (id) => effectsOn(it.stack.sandbox, id).length,
  };
  beforeAll(async () => {
    [it.issuer, it.other, it.slack] = await Promise.all([startIssuer(), startIssuer(), startSlack()]);
    it.stack = await createStack(workspace(), { env: { SLACK: it.slack.url, LOG_LEVEL: 'debug' } });
    const api = {
      ISSUER: it.issuer.url,
      OTHER_ISSUER: it.other.url,
      CLIENT_SECRET: client.client_secret,
      SLACK_SECRET: app.signingSecret,
    };
    const executor = { SLACK_TOKEN: app.token, INTENTD_PUBLIC_URL: 'https://ops.example.com/intentd/' };
    const roles = it.stack.databaseUrl ? { api, executor } : { all: { ...api, SLACK_TOKEN: app.token } };
    it.services = await Promise.all(Object.entries(roles).map(([role, env]) => it.stack.start({ role, env })));
    [it.api] = it.services;
    it.publicUrl = it.stack.databaseUrl ? 'https://ops.example.com/intentd' : it.api.url;
    it.bot = it.api.as('bot');
    it.issuer.allowRedirect(`${it.api.url}/console`);
  });
  afterAll(async () => {
    await it.stack?.close();
    for (const server of [it.issuer, it.other, it.slack]) server?.close();
  });
  return it;
}
