import { type Dispatcher, EnvHttpProxyAgent, fetch, Pool, request } from 'undici';
import { Fault } from '../../contract/fault.ts';
import { causeOf } from '../../contract/log.ts';

const tunnelMsMax = 10_000;
const redirectsMax = 3;
/** A proxy's loopback is not this machine's. */
const noProxyDefault = 'localhost,127.0.0.1,[::1]';

export type Reply = Dispatcher.ResponseData;

export interface Exchange {
  method: 'GET' | 'POST' | 'DELETE';
  headers?: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** The server cannot have acted on the request. */
export class NotSent extends Error {}

/** As curl reads it: the lowercase name first, and `http://` may be left out. */
function proxyIn(name: string): string {
  const value = process.env[name.toLowerCase()] || process.env[name] || '';
  const url = value === '' || value.includes('://') ? value : `http://${value}`;
  // The value may hold a password.
  if (url && !(URL.canParse(url) && /^(https?|socks5?):/i.test(url)))
    throw new Fault(`${name} is not the URL of a proxy, such as http://proxy.example.com:3128.`, 2);
  return url;
}

/** undici calls `onRequestStart` on a connected socket, past any proxy's tunnel, in the same tick as the write. */
function notingWrites(handler: Dispatcher.DispatchHandler, sent: { isWritten: boolean }): Dispatcher.DispatchHandler {
  return {
    onRequestStart(controller, context) {
      // It also puts a written request back in its queue when it closes a socket for reasons of its own.
      if (sent.isWritten) return controller.abort(new Error('connection closed'));
      handler.onRequestStart?.(controller, context);
      sent.isWritten = !controller.aborted;
    },
    onResponseStart: (...args) => handler.onResponseStart?.(...args),
    onResponseData: (...args) => handler.onResponseData?.(...args),
    onResponseEnd: (...args) => handler.onResponseEnd?.(...args),
    onResponseError: (...args) => handler.onResponseError?.(...args),
  };
}

export const discard = ({ body }: Reply): void => void body.dump().catch(() => {});

/** Reaches servers directly, or through the proxy that the environment names. */
export class HttpClient {
  readonly #proxies = { httpProxy: proxyIn('HTTP_PROXY'), httpsProxy: proxyIn('HTTPS_PROXY') };
  readonly #agent = new EnvHttpProxyAgent({
    ...this.#proxies,
    noProxy: process.env.no_proxy ?? process.env.NO_PROXY ?? noProxyDefault,
    clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: tunnelMsMax }),
    allowH2: false,
    // A tool may take any time, and a stream may be silent for any time.
    headersTimeout: 0,
    bodyTimeout: 0,
  });

  /** Writes the request once, and again only after a redirect. Throws `NotSent` if no byte of it has left. */
  async send(url: URL, exchange: Exchange, redirects = 0): Promise<Reply> {
    const sent = { isWritten: false };
    const dispatcher = this.#agent.compose((next) => (options, handler) => next(options, notingWrites(handler, sent)));
    const reply = await request(url, { ...exchange, dispatcher }).catch((error) => {
      if (sent.isWritten) throw error;
      const hasProxy = Object.values(this.#proxies).some(Boolean);
      throw new NotSent(`${causeOf(error)}${hasProxy ? '; a proxy is set in the environment' : ''}`);
    });
    // Many servers send /mcp on to /mcp/. The headers may hold a secret, so they go to no other origin.
    const isMoved = reply.statusCode === 307 || reply.statusCode === 308;
    const target = isMoved ? new URL(String(reply.headers.location ?? ''), url) : undefined;
    if (target?.origin !== url.origin || redirects === redirectsMax) return reply;
    discard(reply);
    return this.send(target, exchange, redirects + 1);
  }

  /** For the SDK's requests about OAuth. */
  fetchWithin(timeoutMs: number): (url: string | URL, init?: RequestInit) => Promise<Response> {
    return async (url, init) => {
      const options = { ...init, dispatcher: this.#agent, signal: AbortSignal.timeout(timeoutMs) };
      const reply = await fetch(url, options as Parameters<typeof fetch>[1]);
      // The SDK reads an error's code only from Node's own class of response.
      return new Response((await reply.text()) || null, { status: reply.status, headers: [...reply.headers] });
    };
  }
}
