import { Account } from '../oauth/account.ts';
import { StandIn } from '../oauth/stand-in.ts';
import type { Connect } from './connection.ts';
import { HttpConnection } from './http.ts';
import { HttpClient } from './http-client.ts';
import type { ToolList } from './tool-list.ts';

/** A client may probe and then shake hands, and some allow only 30 s for both. */
const holdMsMax = 10_000;

function basicAuthIn({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64')}` };
}

/** The way to a server at a URL. Unless it is given a credential, it signs in when the server asks for that. */
export function overHttp(
  { url, headers: given }: { url: URL; headers: Record<string, string> },
  { waitMs = holdMsMax, tell }: { waitMs: number | undefined; tell(text: string): void },
): (tools: ToolList) => Connect {
  const client = new HttpClient();
  const headers = { ...basicAuthIn(url), ...given };
  const account = 'authorization' in headers ? undefined : new Account(url, client, tell);
  return (tools) => {
    const server = { url, headers, client, account, schemaOf: (name: string) => tools.get(name)?.inputSchema };
    const connect: Connect = (events) => new HttpConnection(server, events);
    if (!account) return connect;
    return (events) => new StandIn(connect, { account, holdMs: Math.min(waitMs, holdMsMax) }, events);
  };
}
