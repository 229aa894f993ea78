import type { Json } from '../../contract/json.ts';
import { isJsonObject } from '../../contract/objects.ts';
import type { Connect, Connection, Loss } from './connection.ts';
import { isRequest, isResponse, type Message, messageOf, ownRequest, paramsOf, parseJson } from './message.ts';

export type Answer = { response: Message; loss?: undefined } | { response?: undefined; loss: Loss };

export interface UpstreamEvents {
  /** Anything but the response to a request that is awaited. */
  onMessage(message: Message): void;
  onRestart(): void;
  /** The server ended before it had answered anything, so starting it again would not help. */
  onFailure(exitCode: number): void;
  tell(text: string): void;
}

interface Awaited {
  request: Message;
  answer(answer: Answer): void;
  isResent?: boolean;
}

/** The wrapped server. If it dies, the next message starts it again, and the client's session is set up anew. */
export class Upstream {
  #connection: Connection | undefined;
  /** Set while a new connection repeats the handshake. */
  #waiting: Message[] | undefined;
  #hasAnswered = false;
  #isClosed = false;
  readonly #awaited = new Map<Json | undefined, Awaited>();
  /** The ids of the server's own requests that the client has not answered. */
  readonly #asked = new Set<Json | undefined>();
  readonly #orphaned = new Set<Json | undefined>();
  /** The requests that made the session what it is, `initialize` first. */
  readonly #session = new Map<string, Message>();

  constructor(
    private readonly connect: Connect,
    private readonly events: UpstreamEvents,
  ) {
    this.#open();
  }

  get isIdle(): boolean {
    return this.#awaited.size === 0;
  }

  /** `answer` is called once, before any later message of the server is passed on. */
  request(request: Message, answer: (answer: Answer) => void): void {
    this.#awaited.set(request.body.id, { request, answer });
    this.#send(request);
  }

  ask(request: Message): Promise<Answer> {
    return new Promise((resolve) => this.request(request, resolve));
  }

  /** For a notification, a response or a batch. */
  pass(message: Message): void {
    const { id, method } = message.body;
    if (isResponse(message)) {
      this.#asked.delete(id);
      if (this.#orphaned.delete(id)) return;
    }
    if (method === 'notifications/cancelled') this.#awaited.delete(paramsOf(message).requestId);
    this.#send(message);
  }

  async close(graceMs: number): Promise<void> {
    this.#isClosed = true;
    await this.#connection?.close(graceMs);
  }

  #send(message: Message): void {
    if (!this.#connection && this.#isClosed)
      return void this.#lose(message, { cause: 'It is closing', mayHaveRun: false });
    if (!this.#connection) this.#reopen();
    if (this.#waiting) this.#waiting.push(message);
    else this.#connection?.send(message);
  }

  #open(): Connection {
    const expired: Message[] = [];
    this.#connection = this.connect({
      onText: (text) => this.#receive(text),
      onLoss: (request, loss) => {
        const awaited = this.#awaited.get(request.body.id);
        if (!loss.isExpired || !awaited || awaited.isResent || this.#waiting) return this.#lose(request, loss);
        awaited.isResent = true;
        expired.push(request);
      },
      onEnd: (loss, exitCode) => this.#end(loss, exitCode, expired),
    });
    return this.#connection;
  }

  #reopen(): void {
    const connection = this.#open();
    const [handshake, ...settings] = [...this.#session.values()].map((request) =>
      ownRequest(String(request.body.method), paramsOf(request), request),
    );
    if (handshake?.body.method !== 'initialize') return;
    const waiting: Message[] = [];
    this.#waiting = waiting;
    const answer = ({ response, loss }: Answer) => {
      if (this.#connection !== connection) return;
      this.#waiting = undefined;
      if (!response?.body.result) {
        const cause = loss?.cause ?? 'The server refused a new session';
        for (const message of waiting) this.#lose(message, { cause, mayHaveRun: false });
        return void connection.close(0);
      }
      connection.send(messageOf({ method: 'notifications/initialized' }));
      for (const setting of settings) this.request(setting, () => {});
      for (const message of waiting) connection.send(message);
    };
    this.#awaited.set(handshake.body.id, { request: handshake, answer });
    connection.send(handshake);
  }

  #end(loss: Loss, exitCode: number, expired: readonly Message[]): void {
    const unsent = this.#waiting ?? [];
    this.#connection = this.#waiting = undefined;
    const isExpected = this.#isClosed && this.isIdle;
    if (!isExpected)
      this.events.tell(`${loss.cause}.${this.#hasAnswered && !this.#isClosed ? ' The next call connects anew.' : ''}`);
    if (!this.#hasAnswered && !isExpected) return void this.events.onFailure(exitCode);
    this.events.onRestart();

    for (const requestId of this.#asked) {
      this.#orphaned.add(requestId);
      this.events.onMessage(messageOf({ method: 'notifications/cancelled', params: { requestId: requestId ?? null } }));
    }
    this.#asked.clear();
    for (const { request } of [...this.#awaited.values()]) {
      if (!expired.includes(request))
        this.#lose(request, unsent.includes(request) ? { ...loss, mayHaveRun: false } : loss);
    }
    for (const request of expired) this.#send(request);
  }

  #lose(message: Message, loss: Loss): void {
    if (isRequest(message)) this.#take(message.body.id)?.answer({ loss });
  }

  #take(id: Json | undefined): Awaited | undefined {
    const awaited = this.#awaited.get(id);
    this.#awaited.delete(id);
    return awaited;
  }

  #receive(text: string): void {
    const body = parseJson(text);
    if (Array.isArray(body) && body.length > 0 && body.every((each) => isJsonObject(each) && 'jsonrpc' in each))
      return void this.events.onMessage({ text, body: {} });
    // Some servers log to stdout.
    if (!isJsonObject(body) || !('jsonrpc' in body)) return void this.events.tell(`The server printed: ${text}`);
    const message = { text, body };
    if (isRequest(message)) {
      this.#asked.add(body.id);
      this.#orphaned.delete(body.id);
    }
    const awaited = isResponse(message) && this.#take(body.id);
    if (!awaited) return void this.events.onMessage(message);
    this.#hasAnswered = true;
    if ('result' in body) this.#remember(awaited.request);
    awaited.answer({ response: message });
  }

  #remember(request: Message): void {
    const { method } = request.body;
    const subscription = `subscription ${JSON.stringify(paramsOf(request).uri)}`;
    if (method === 'initialize' || method === 'logging/setLevel') this.#session.set(method, request);
    else if (method === 'resources/subscribe') this.#session.set(subscription, request);
    else if (method === 'resources/unsubscribe') this.#session.delete(subscription);
  }
}
