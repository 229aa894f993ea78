import { randomUUID } from 'node:crypto';
import {
  auth,
  computeScopeUnion,
  discoverOAuthServerInfo,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  OAuthError,
  refreshAuthorization,
} from '@modelcontextprotocol/client';
import { Fault } from '../../contract/fault.ts';
import { causeOf } from '../../contract/log.ts';
import { isSecureUrl } from '../../contract/secure-url.ts';
import { HttpClient } from '../relay/http-client.ts';
import { listenForRedirect } from './redirect.ts';
import type { SignIn } from './store.ts';

const requestMsMax = 30_000;
/** After these the refresh token may still be good, so the user is not asked to sign in. */
const passingErrors = ['server_error', 'temporarily_unavailable', 'too_many_requests'];

function secure(url: string | URL): string {
  const { href, protocol, host } = new URL(url);
  if (!isSecureUrl(href)) throw new Fault(`OAuth needs https, and it was led to ${protocol}//${host}`);
  return href;
}

function secureFetch(timeoutMs = requestMsMax): ReturnType<HttpClient['fetchWithin']> {
  const fetch = new HttpClient().fetchWithin(timeoutMs);
  return async (url, init) => fetch(secure(url), init);
}

const paramsIn = (challenge: string) =>
  extractWWWAuthenticateParams(new Response(null, { headers: { 'www-authenticate': challenge } }));

/** The SDK's errors quote what the authorization server said, and that may hold a token. */
function faultOf(error: unknown): Fault {
  if (error instanceof OAuthError) return new Fault(`its authorization server answered ${error.code}`);
  if (error instanceof SyntaxError) return new Fault('its authorization server did not answer in JSON');
  const cause = causeOf(error instanceof TypeError && error.cause ? error.cause : error);
  return new Fault(cause.replace(/\s+/g, ' ').slice(0, 200));
}

/** Gives nothing if only a new sign-in can help. */
export async function refreshed(signIn: SignIn): Promise<SignIn | undefined> {
  const { discovery, client, resource, tokens } = signIn;
  if (!tokens.refresh_token) return undefined;
  try {
    const fresh = await refreshAuthorization(discovery.authorizationServerUrl, {
      metadata: discovery.authorizationServerMetadata,
      clientInformation: client,
      refreshToken: tokens.refresh_token,
      resource,
      fetchFn: secureFetch(),
    });
    return { ...signIn, tokens: { ...fresh, scope: fresh.scope ?? tokens.scope } };
  } catch (error) {
    if (error instanceof OAuthError && !passingErrors.includes(error.code)) return undefined;
    throw faultOf(error);
  }
}

interface SignInOptions {
  challenge: string;
  earlierScope: string | undefined;
  show(link: string): void;
  keep(signIn: SignIn): void;
}

/** Each sign-in registers a client of its own, since its redirect has a new port. */
export async function signedIn(url: URL, { challenge, earlierScope, show, keep }: SignInOptions): Promise<void> {
  const redirect = await listenForRedirect();
  const { resourceMetadataUrl, scope: asked, error: refusal } = paramsIn(challenge);
  const scope = refusal === 'insufficient_scope' ? computeScopeUnion(earlierScope, asked) : asked;
  const made: Partial<SignIn> = { id: randomUUID() };
  let verifier = '';
  const provider: OAuthClientProvider = {
    redirectUrl: redirect.url,
    clientMetadata: {
      client_name: 'intentd wrap',
      redirect_uris: [redirect.url],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    },
    state: () => redirect.state,
    discoveryState: () => made.discovery,
    saveDiscoveryState: (discovery) => void Object.assign(made, { discovery }),
    saveResourceUrl: (resource) => void Object.assign(made, { resource }),
    clientInformation: () => made.client,
    saveClientInformation: (client) => void Object.assign(made, { client }),
    codeVerifier: () => verifier,
    saveCodeVerifier(text) {
      verifier = text;
    },
    tokens: () => undefined,
    saveTokens(tokens) {
      keep({ ...made, tokens: { ...tokens, scope: tokens.scope ?? scope } } as SignIn);
    },
    // The server chooses this link, and the system would open one of any scheme.
    redirectToAuthorization: (link) => show(secure(link)),
  };
  const options = { serverUrl: secure(url), resourceMetadataUrl, scope, fetchFn: secureFetch() };
  await auth(provider, options).catch((error) => {
    throw new Fault(`${faultOf(error).message}. If it has no OAuth, give it a token with --token-env or --header`);
  });

  const { params, say } = await redirect.arrival();
  try {
    const authorizationCode = params.get('code');
    if (!authorizationCode) throw new Fault(`the sign-in ended with ${params.get('error') ?? 'no code'}`);
    await auth(provider, { ...options, authorizationCode, iss: params.get('iss') ?? undefined });
  } catch (error) {
    await say(`You are not signed in to ${url.host}: ${faultOf(error).message}.`);
    throw faultOf(error);
  }
  await say(`You are signed in to ${url.host}, and can close this page. If your client lacks its tools, restart it.`);
}

/** True if the server says that it takes only clients that were registered by hand. */
export async function isClosedToNewClients(url: URL, challenge: string, timeoutMs: number): Promise<boolean> {
  const options = { resourceMetadataUrl: paramsIn(challenge).resourceMetadataUrl, fetchFn: secureFetch(timeoutMs) };
  const { authorizationServerMetadata: metadata } = await discoverOAuthServerInfo(url, options);
  return metadata !== undefined && !metadata.registration_endpoint;
}
