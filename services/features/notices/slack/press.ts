import { createHmac, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import type { Call } from '../../../api/context.ts';
import { Refusal } from '../../../api/reply.ts';
import { problem } from '../../../contract/problem.ts';

// What Slack sends when someone presses a button, and how it proves that it sent it.

const ageSecondsMax = 5 * 60;

export function isSignedWith(secret: string, call: Call, body: Buffer, now: number): boolean {
  const timestamp = call.req.header('x-slack-request-timestamp') ?? '';
  if (!/^\d+$/.test(timestamp) || Math.abs(now / 1000 - Number(timestamp)) > ageSecondsMax) return false;
  const expected = Buffer.from(
    `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:`).update(body).digest('hex')}`,
  );
  const given = Buffer.from(call.req.header('x-slack-signature') ?? '');
  return given.length === expected.length && timingSafeEqual(given, expected);
}

const Press = z.object({
  type: z.literal('block_actions'),
  user: z.object({ id: z.string(), team_id: z.string().optional() }),
  team: z.object({ id: z.string() }).nullish(),
  container: z.object({ channel_id: z.string(), message_ts: z.string() }),
  actions: z.tuple([z.object({ action_id: z.string(), value: z.string() })]),
  response_url: z.string(),
});
export type Press = z.infer<typeof Press>;

/** Null for an interaction of any other kind. */
export function pressIn(body: Buffer): Press | null {
  try {
    return Press.safeParse(JSON.parse(new URLSearchParams(body.toString()).get('payload') ?? 'null')).data ?? null;
  } catch {
    throw new Refusal(problem('malformed_request', 'The payload is not JSON.'));
  }
}
