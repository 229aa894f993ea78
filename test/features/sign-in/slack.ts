import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { z } from 'zod';

export const app = { team: 'T1', channel: 'C1', token: 'xoxb-bot-token', signingSecret: 'slack-signing-secret' };

// The members and bounds that @slack/types gives for these blocks.
const plain = (max) => z.strictObject({ type: z.literal('plain_text'), text: z.string().min(1).max(max) });
const Button = z.strictObject({
  type: z.literal('button'),
  action_id: z.string().max(255),
  value: z.string().max(2000),
  text: plain(75),
  style: z.enum(['primary', 'danger']),
  confirm: z.strictObject({ title: plain(100), text: plain(300), confirm: plain(30), deny: plain(30) }),
});
const Section = z.strictObject({
  type: z.literal('section'),
  text: z.strictObject({ type: z.literal('mrkdwn'), text: z.string().min(1).max(3000), verbatim: z.literal(true) }),
  expand: z.boolean(),
});
const Blocks = z.array(
  z.union([Section, z.strictObject({ type: z.literal('actions'), elements: z.array(Button).min(1) })]),
);

/** A stand-in for Slack's Web API, and for the presses that it sends. */
export async function startSlack() {
  function answer(path, body, authorization) {
    if (path === '/response') return it.whispers.push(body) && { ok: true };
    if (authorization !== `Bearer ${app.token}`) return { ok: false, error: 'invalid_auth' };
    if (!Blocks.optional().safeParse(body.blocks).success) return { ok: false, error: 'invalid_blocks' };
    if (it.errors.length > 0) return { ok: false, error: it.errors.shift() };
    if (path === '/api/chat.postMessage') it.messages.push({ ts: `1700000000.${it.messages.length}` });
    const message = body.ts ? it.messages.find(({ ts }) => ts === body.ts) : it.messages.at(-1);
    return { ok: true, channel: body.channel, ts: Object.assign(message, body).ts };
  }
  const server = createServer(async (request, response) => {
    const reply = answer(request.url, await json(request), request.headers.authorization);
    await it.beforeReply?.();
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;

  const it = {
    url: `${url}/api`,
    messages: [],
    whispers: [],
    errors: [],
    beforeReply: undefined,
    about: (id) => it.messages.filter((message) => JSON.stringify(message).includes(id)),
    /** The request that Slack makes for a press, signed by the rule in @slack/bolt. */
    press(message, button, user, { secret = app.signingSecret, ageSeconds = 0, team = app.team } = {}) {
      const payload = {
        type: 'block_actions',
        team: { id: app.team, domain: 'shop' },
        user: { id: user, username: 'someone', team_id: team },
        channel: { id: message.channel, name: 'approvals' },
        container: { type: 'message', message_ts: message.ts, channel_id: message.channel, is_ephemeral: false },
        message: { type: 'message', ...message },
        actions: [{ ...button, block_id: 'b', action_ts: '1.2' }],
        response_url: `${url}/response`,
      };
      const body = String(new URLSearchParams({ payload: JSON.stringify(payload) }));
      const timestamp = Math.floor(Date.now() / 1000) - ageSeconds;
      const headers = {
        'content-type': 'application/x-www-form-urlencoded',
        'x-slack-request-timestamp': String(timestamp),
        'x-slack-signature': `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`,
      };
      return { body, headers };
    },
    close: () => server.close().closeAllConnections(),
  };
  return it;
}

export const buttonsOf = ({ blocks }) =>
  Object.fromEntries(blocks.flatMap(({ elements = [] }) => elements).map((button) => [button.text.text, button]));
export const textOf = ({ blocks }) => blocks.map(({ text }) => text?.text ?? '').join('\n');
