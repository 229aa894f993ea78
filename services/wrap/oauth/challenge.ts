import { discard, type HttpClient, type Reply } from '../relay/http-client.ts';

export const challengeIn = ({ headers }: Reply): string => [headers['www-authenticate'] ?? []].flat().join(', ');

/** What the server says of signing in, to a ping with no credential. Undefined if it asks for none. */
export async function challengeOf(client: HttpClient, url: URL, timeoutMs: number): Promise<string | undefined> {
  const reply = await client.send(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' }),
    signal: AbortSignal.timeout(timeoutMs),
  });
  discard(reply);
  return reply.statusCode === 401 ? challengeIn(reply) : undefined;
}
