import { z } from 'zod';
import { anonymous, readBytes } from '../../../api/body.ts';
import type { Api } from '../../../api/context.ts';
import { refuse } from '../../../api/reply.ts';
import type { Route } from '../../../api/route.ts';
import { problem } from '../../../contract/problem.ts';
import { type SlackChannel, takePress } from './decide.ts';
import { isSignedWith, pressIn } from './press.ts';

export function slackRoutes(api: Api): Route[] {
  return [
    {
      id: 'takeSlackPress',
      method: 'POST',
      path: '/v1/slack',
      open: true,
      tag: 'service',
      summary: 'Take a press of Approve or Reject. For Slack, which signs a form with the member `payload`.',
      headers: z.object({ 'X-Slack-Signature': z.string(), 'X-Slack-Request-Timestamp': z.string() }),
      replies: { 200: { description: 'It was heard. A refusal is told to the presser, in Slack.' } },
      problems: ['unauthenticated', 'malformed_request', 'too_large', 'unavailable'],
      async handle(call) {
        const body = await readBytes(call, anonymous);
        // Slack checks the certificate with this, and does not sign it.
        if (/(^|&)ssl_check=1(&|$)/.test(body.toString())) return new Response(null);
        const catalog = api.catalog();
        const signed = catalog.notify.filter((target): target is SlackChannel => {
          const secret = target.slack?.signingSecret;
          return Boolean(secret && isSignedWith(secret, call, body, api.ledger.clock.now()));
        });
        const [first] = signed;
        if (!first) {
          return refuse(problem('unauthenticated', 'This has no signature of Slack from the last five minutes.'));
        }
        const press = pressIn(body);
        const target = signed.find(({ slack }) => slack.channel === press?.container.channel_id) ?? first;
        if (press) await takePress(api, catalog, target, press);
        return new Response(null);
      },
    },
  ];
}
