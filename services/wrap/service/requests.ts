import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Address } from '../../contract/wraps/host.ts';

export async function responseTo(outgoing: ClientRequest): Promise<{ status: number; text: string }> {
  const incoming = await new Promise<IncomingMessage>((resolve, reject) => {
    outgoing.on('response', resolve).on('error', reject);
  });
  return { status: incoming.statusCode ?? 0, text: await text(incoming) };
}

/** As much of `fetch` as the client uses. A write makes two requests, and `fetch` adds about a millisecond to each. */
export async function loopbackFetch({ url, token }: Address, target: URL, init: RequestInit): Promise<Response> {
  const headers = { ...Object.fromEntries(init.headers as Headers), authorization: `Bearer ${token}` };
  const options = { method: init.method, headers, signal: init.signal ?? undefined };
  const outgoing = request(url + target.pathname + target.search, options).end(init.body ?? undefined);
  const { status, text } = await responseTo(outgoing);
  return { status, ok: status < 300, headers: new Headers(), text: async () => text } as Response;
}
