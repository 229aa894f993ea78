import { describe, expect, test } from 'vitest';
import { hasChromium } from '../../support/programs.ts';
import { approvals } from './cases/approvals.ts';
import { signIn } from './cases/sign-in.ts';
import { slack } from './cases/slack.ts';
import { tokens } from './cases/tokens.ts';
import { client } from './issuer.ts';
import { peopleScene } from './scene.ts';
import { app } from './slack.ts';

const it = peopleScene();

describe('tokens of an issuer', () => tokens(it));
describe('Slack', () => slack(it));
describe.skipIf(!hasChromium)('signing in, in Chromium', () => signIn(it));
describe('several approvals', () => approvals(it));

test('no log holds a token or a secret', () => {
  const log = it.services.map((service) => service.output()).join('');
  for (const secret of ['eyJ', client.client_secret, app.token, app.signingSecret]) expect(log).not.toContain(secret);
  expect(log).not.toContain('"level":"error"');
});
