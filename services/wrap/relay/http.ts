import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import type { Json } from '../../contract/json.ts';
import { causeOf } from '../../contract/log.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import { type Account, NotSignedIn } from '../oauth/account.ts';
import type { Connection, ConnectionEvents, Loss } from './connection.ts';
import { discard, type Exchange, type HttpClient, NotSent, type Reply } from './http-client.ts';
import { headersFromBody } from './http-headers.ts';
import { isRequest, type Message, paramsOf, parseJson, revisionOf } from './message.ts';

// The SDK's transport would do, but it takes long to load, and it parses each message and writes it anew.

const reconnectMsDefault = 1000;
const reconnectsMax = 3;
const goodbyeMsMax = 1000;
/** Each is an answer to the request itself, given before any tool is run. */
const refusals = new Set([400, 401, 403, 404, 405, 406, 411, 413, 415, 429]);

export interface HttpServer {
  url: URL;
  headers: Record<string, string>;
  client: HttpClient;
  /** Undefined if the headers hold the credential. */
  account: Account | undefined;
  schemaOf(tool: string): Json | undefined;
}

/** Where an event stream has got to. */
interface Position {
  lastEventId?: string;
  retryMs?: number;
}

/** Streamable HTTP, of every revision. A request is never sent twice, except after a redirect or a 401. */
export class HttpConnection implements Connection {
  readonly #ended = new AbortController();
  /** The requests that have no response yet, by id. */
  readonly #open = new Map<Json | undefined, { request: Message; stream: AbortController }>();
  readonly #session: Record<string, string> = {};
  /** Requests must not overtake the end of the handshake. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly server: HttpServer,
    private readonly events: ConnectionEvents,
  ) {}

  send(message: Message): void {
    const { id, method } = message.body;
    if (method === 'notifications/cancelled') {
      const { requestId } = paramsOf(message);
      const open = this.#open.get(requestId);
      this.#open.delete(requestId);
      // In the revision of 2026, closing the stream is how a request is canceled.
      if (open && revisionOf(open.request) !== undefined) return void open.stream.abort();
    }
    const stream = new AbortController();
    if (isRequest(message)) this.#open.set(id, { request: message, stream });
    const posted = this.#turn.then(() => this.#post(message, stream.signal)).catch(this.#lossOf);
    void posted.then((loss) => {
      if (!isRequest(message) || !this.#open.delete(id)) return;
      if (loss.isExpired) this.#end({ cause: loss.cause, mayHaveRun: true }, () => this.events.onLoss(message, loss));
      else this.events.onLoss(message, loss);
    });
    if (method !== 'notifications/initialized') return;
    this.#turn = posted;
    void posted.then(() => this.#listen({}, () => true, this.#ended.signal));
  }

  async close(): Promise<void> {
    const signal = AbortSignal.timeout(goodbyeMsMax);
    while (this.#open.size > 0 && !signal.aborted) await sleep(20);
    if (this.#session['mcp-session-id']) {
      const goodbye = this.#exchange({ method: 'DELETE', signal: AbortSignal.timeout(goodbyeMsMax) }, () => false);
      // A signal does not end a request that is still connecting.
      await Promise.race([goodbye.then(discard, () => {}), sleep(goodbyeMsMax)]);
    }
    this.#end({ cause: 'The connection was closed', mayHaveRun: true });
  }

  #end(loss: Loss, first?: () => void): void {
    first?.();
    if (this.#ended.signal.aborted) return;
    this.#ended.abort();
    for (const { stream } of this.#open.values()) stream.abort();
    this.#open.clear();
    this.events.onEnd(loss, 1);
  }

  readonly #lossOf = (error: unknown): Loss => {
    if (error instanceof NotSignedIn) return { cause: error.message, mayHaveRun: false, signIn: error.awaiting };
    const cause = `${this.server.url.host} did not answer (${causeOf(error)})`;
    return { cause, mayHaveRun: !(error instanceof NotSent) };
  };

  /** Gives what to say if the message is a request, and has had no response by then. */
  async #post(message: Message, signal: AbortSignal): Promise<Loss> {
    const { id, method } = message.body;
    const headers = { 'content-type': 'application/json', ...headersFromBody(message, this.server.schemaOf) };
    const isWanted = () => !isRequest(message) || this.#open.has(id);
    // A browser must not open for what a client does in the background.
    const mayAsk = isRequest(message) && method !== 'ping';
    const response = await this.#exchange({ method: 'POST', headers, body: message.text, signal }, isWanted, mayAsk);
    const { statusCode: status } = response;
    if (status >= 300) {
      const text = await response.body.text();
      return this.#refusal(message, status, this.server.account?.withoutToken(text) ?? text);
    }

    const session = response.headers['mcp-session-id'];
    if (method === 'initialize' && typeof session === 'string') this.#session['mcp-session-id'] = session;
    if (/^text\/event-stream/i.test(String(response.headers['content-type']))) {
      const position: Position = {};
      await this.#readEvents(response, position);
      if (position.lastEventId && revisionOf(message) === undefined)
        await this.#listen(position, () => this.#open.has(id), signal);
    } else this.#deliver(await response.body.text());
    return { cause: `The reply from ${this.server.url.host} ended with no response`, mayHaveRun: true };
  }

  #refusal(message: Message, status: number, text: string): Loss {
    const body = parseJson(text);
    const { message: said = '' } = objectAt(body, 'error');
    // The protocol says 404 for a session that is gone, and many servers say 400.
    const isGone = status === 404 || (status === 400 && /session/i.test(text));
    const isExpired = isGone && 'mcp-session-id' in this.#session;
    // A 5xx leaves the outcome open, and the error in its body would not say so.
    const isAnswer = !isExpired && status < 500 && isJsonObject(body) && 'error' in body;
    if (isAnswer && body.id === message.body.id) this.#deliver(text);
    const help = status === 401 || status === 403 ? ' Give it a token with --token-env or --header' : '';
    const cause = `${this.server.url.host} answered with status ${status}${said ? `: ${said}` : ''}${help && `.${help}`}`;
    return { cause, mayHaveRun: !refusals.has(status), isExpired };
  }

  /** Opens the session's own stream, or resumes that of a request. Neither runs anything. */
  async #listen(position: Position, isWanted: () => boolean, signal: AbortSignal): Promise<void> {
    for (let failures = 0; isWanted() && failures < reconnectsMax && !signal.aborted; ) {
      const headers: Record<string, string> = position.lastEventId ? { 'last-event-id': position.lastEventId } : {};
      const response = await this.#exchange({ method: 'GET', headers, signal }, isWanted).catch(() => undefined);
      const status = response?.statusCode ?? 500;
      if (response && status === 200) await this.#readEvents(response, position);
      else if (response) discard(response);
      if (status !== 200 && status < 500) return;
      failures = status === 200 ? 0 : failures + 1;
      if (isWanted()) await sleep(position.retryMs ?? reconnectMsDefault);
    }
  }

  async #readEvents(response: Reply, position: Position): Promise<void> {
    const parser = createParser({
      onRetry: (ms) => (position.retryMs = ms),
      onEvent: ({ id, event = 'message', data }) => {
        position.lastEventId = id ?? position.lastEventId;
        if (event === 'message') this.#deliver(data);
      },
    });
    try {
      const decoder = new TextDecoder();
      for await (const chunk of response.body) parser.feed(decoder.decode(chunk, { stream: true }));
    } catch {
      // A stream that breaks is treated like one that ends.
    }
  }

  #deliver(text: string): void {
    // JSON has line breaks only between its tokens.
    const line = text.replace(/[\r\n]+/g, ' ').trim();
    if (!line) return;
    const body = parseJson(line);
    if (isJsonObject(body) && !('method' in body)) {
      const { protocolVersion } = objectAt(body, 'result');
      if (this.#open.get(body.id)?.request.body.method === 'initialize' && typeof protocolVersion === 'string')
        this.#session['mcp-protocol-version'] = protocolVersion;
      this.#open.delete(body.id);
    }
    this.events.onText(line);
  }

  #exchange(exchange: Exchange, isWanted: () => boolean, mayAsk = false): Promise<Reply> {
    const { url, client, account } = this.server;
    const accept = 'application/json, text/event-stream';
    const whole = { ...exchange, headers: { ...this.server.headers, accept, ...this.#session, ...exchange.headers } };
    return account ? account.send(whole, mayAsk, isWanted) : client.send(url, whole);
  }
}
