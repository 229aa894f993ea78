import { createHash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { Refusal } from '../../api/reply.ts';
import { causeOf, type Log } from '../../contract/log.ts';
import { problem } from '../../contract/problem.ts';
import type {
  FinishSignInRequest,
  RenewSignInRequest,
  SignedIn,
  StartedSignIn,
  StartSignInRequest,
} from '../../contract/sign-in.ts';
import type { Catalog } from '../../kernel/catalog.ts';
import { callIssuer } from './discovery.ts';
import { outOfReach } from './issuer-keys.ts';
import type { Verifier } from './verifier.ts';

// The authorization code flow with PKCE. The browser keeps the state, so any process can serve any step. The API calls
// the token endpoint for it, so the console's pages still connect to nothing but intentd.

export interface SignInContext {
  catalog(): Catalog;
  verifier(): Promise<Verifier>;
  log: Log;
}

/** Anyone can ask for an exchange, so each process makes only so many in a second. */
const exchangesPerSecondMax = 20;
let exchanges = { second: 0, count: 0 };

const Member = z.string().nullish();
const TokenReply = z.object({ access_token: Member, id_token: Member, refresh_token: Member, error: Member });

const random = () => randomBytes(32).toString('base64url');
const failed = (detail: string) => new Refusal(problem('unauthenticated', detail));

async function clientAt(context: SignInContext, url: string) {
  const issuer = context.catalog().issuers.get(url);
  if (!issuer?.client) throw new Refusal(problem('not_found', 'The console signs in at no such issuer.'));
  const metadata = await (await context.verifier()).keysOf(issuer).metadata();
  const { authorization_endpoint: authorizeUrl, token_endpoint: tokenUrl } = metadata;
  if (!authorizeUrl || !tokenUrl) throw new Refusal(problem('not_found', 'This issuer offers no sign-in.'));
  return { issuer, client: issuer.client, metadata, authorizeUrl, tokenUrl };
}
type Client = Awaited<ReturnType<typeof clientAt>>;

export async function start(
  context: SignInContext,
  { issuer, redirect_uri }: StartSignInRequest,
): Promise<StartedSignIn> {
  const { client, authorizeUrl } = await clientAt(context, issuer);
  const [state, verifier] = [random(), random()];
  const url = new URL(authorizeUrl);
  const query = {
    scope: 'openid profile email',
    ...client.params,
    ...{ response_type: 'code', response_mode: 'query', client_id: client.id, redirect_uri, state },
    code_challenge: createHash('sha256').update(verifier).digest('base64url'),
    code_challenge_method: 'S256',
  };
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return { url: url.href, state, verifier };
}

export async function finish(context: SignInContext, request: FinishSignInRequest): Promise<SignedIn> {
  const { issuer, redirect_uri, code, verifier, iss } = request;
  const at = await clientAt(context, issuer);
  // RFC 9207: one issuer must not be handed the code that another gave.
  if (iss ? iss !== issuer : at.metadata.authorization_response_iss_parameter_supported) {
    throw failed('The answer came from another issuer than the one that was asked.');
  }
  return exchange(context, at, { grant_type: 'authorization_code', code, redirect_uri, code_verifier: verifier });
}

export async function renew(context: SignInContext, { issuer, refresh_token }: RenewSignInRequest): Promise<SignedIn> {
  const renewed = await exchange(context, await clientAt(context, issuer), {
    grant_type: 'refresh_token',
    refresh_token,
  });
  return { ...renewed, refresh_token: renewed.refresh_token ?? refresh_token };
}

async function exchange(context: SignInContext, at: Client, grant: Record<string, string>): Promise<SignedIn> {
  const second = Math.floor(performance.now() / 1000);
  exchanges = { second, count: second === exchanges.second ? exchanges.count + 1 : 1 };
  if (exchanges.count > exchangesPerSecondMax) {
    throw new Refusal(problem('unavailable', 'Too many people are signing in just now.', { retry_after: 1 }));
  }
  const { issuer, client } = at;
  const reply = await requestTokens(at, grant).catch((error) => {
    context.log.warn({ issuer: issuer.url, cause: causeOf(error) }, "An issuer's token endpoint did not answer");
    throw outOfReach(issuer.url);
  });
  // Some issuers give no access token that others can read. Naming the client as an audience chooses the ID token.
  const token = (issuer.audiences.includes(client.id) && reply.id_token) || reply.access_token;
  if (!token) throw failed(`The issuer refused the sign-in (${reply.error?.slice(0, 100) ?? 'no token'}).`);
  // Only a token that is good here is handed out, since the client's secret may have got it.
  await (await context.verifier()).principalFor(token, new Map([[issuer.url, issuer]]));
  return { token, refresh_token: reply.refresh_token ?? null };
}

async function requestTokens({ client, metadata, tokenUrl }: Client, grant: Record<string, string>) {
  const { id, secret, params } = client;
  const body = new URLSearchParams({ ...grant, client_id: id, ...(params.resource && { resource: params.resource }) });
  const headers: Record<string, string> = { accept: 'application/json' };
  const takesBasic = metadata.token_endpoint_auth_methods_supported?.includes('client_secret_basic') ?? true;
  if (secret !== null && takesBasic)
    headers.authorization = `Basic ${btoa([id, secret].map(encodeURIComponent).join(':'))}`;
  else if (secret !== null) body.set('client_secret', secret);

  const response = await callIssuer(tokenUrl, { method: 'POST', headers, body });
  // What is thrown is logged, so it quotes nothing of a reply that may hold a token.
  const reply = TokenReply.safeParse(await response.json().catch(() => null)).data;
  if (reply && response.status < 500 && response.status !== 429) return reply;
  throw new Error(`It answered ${response.status}, with no token and no refusal.`);
}
