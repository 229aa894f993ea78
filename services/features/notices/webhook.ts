import type { JsonObject } from '../../contract/json.ts';
import type { Reply } from '../../contract/provider.ts';
import { steadyNow } from '../../contract/steady-time.ts';

/** Posts one notice to operators as a Standard Webhook, signed when there is a secret. It never rejects. */
export async function postNotice(
  target: { url: string; secret: string | null },
  id: string,
  payload: JsonObject,
  timeoutMs: number,
): Promise<Reply> {
  const [{ Endpoint, HttpUrl }, { replyOf }, { secretShape, signerFor, webhookHeaders }] = await Promise.all([
    import('../../connectors/http/endpoint.ts'),
    import('../../connectors/http/outcome.ts'),
    import('../../connectors/signature.ts'),
  ]);
  if (!HttpUrl.safeParse(target.url).success) return { outcome: 'failed', detail: 'the URL must be http or https' };
  const signer = target.secret === null ? null : signerFor(target.secret);
  if (target.secret !== null && signer === null) return { outcome: 'failed', detail: `the secret ${secretShape}` };

  const body = JSON.stringify(payload);
  const request = { method: 'POST', path: '', headers: webhookHeaders(signer, id, body), body };
  const call = { deadline: steadyNow() + timeoutMs, traceparent: null };
  // A fresh connection ends with its request, so the endpoint holds nothing to close.
  return replyOf(await new Endpoint(target.url, {}, timeoutMs).exchange(request, call, { fresh: true }), null);
}
