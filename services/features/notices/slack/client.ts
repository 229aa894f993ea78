import { Endpoint } from '../../../connectors/http/endpoint.ts';
import { replyOf } from '../../../connectors/http/outcome.ts';
import { isJsonObject, type JsonObject } from '../../../contract/json.ts';
import type { Reply } from '../../../contract/provider.ts';
import { steadyNow } from '../../../contract/steady-time.ts';

/** Calls a method of Slack's Web API once. It never rejects. When Slack refuses, `detail` is its error code. */
export async function callSlack(
  { url, token }: { url: string; token: string },
  method: 'chat.postMessage' | 'chat.update',
  args: JsonObject,
  deadline: number,
): Promise<Reply & { answer?: JsonObject }> {
  const endpoint = new Endpoint(
    url,
    { authorization: `Bearer ${token}` },
    Math.max(1, Math.ceil(deadline - steadyNow())),
  );
  const headers = { 'content-type': 'application/json; charset=utf-8' };
  const request = { method: 'POST', path: `/${method}`, headers, body: JSON.stringify(args) };
  const reply = replyOf(await endpoint.exchange(request, { deadline, traceparent: null }, { fresh: true }), null);
  if (reply.outcome !== 'succeeded') return reply;
  // Slack refuses with a 200 too.
  const answer = isJsonObject(reply.response?.body) ? reply.response.body : {};
  if (answer.ok === true) return { ...reply, answer };
  return { outcome: 'failed', detail: /^\w{1,80}$/.exec(String(answer.error ?? ''))?.[0] ?? 'not an answer of Slack' };
}
