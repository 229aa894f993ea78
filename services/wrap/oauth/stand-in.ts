import type { JsonObject } from '../../contract/json.ts';
import { causeOf } from '../../contract/log.ts';
import type { Connect, Connection, ConnectionEvents, Loss } from '../relay/connection.ts';
import { isRequest, type Message, messageOf, paramsOf, resultResponse, revisionOf } from '../relay/message.ts';
import type { Account } from './account.ts';

/** What a client starts with. None of these runs anything, so each may wait for a sign-in and then be sent. */
const openings = new Set<unknown>(['initialize', 'server/discover', 'tools/list']);
const lists = ['tools', 'prompts', 'resources'];
const toolName = 'intentd_sign_in';

const emptyResults: Record<string, JsonObject> = {
  ping: {},
  'prompts/list': { prompts: [] },
  'resources/list': { resources: [] },
  'resources/templates/list': { resourceTemplates: [] },
};

/**
 * A client gives up on a server that is slow to shake hands, and a person may take minutes to sign in. So the handshake
 * waits only `holdMs`. Then the wrap answers it, and stands in for the server with one tool that says what is needed.
 */
export class StandIn implements Connection {
  readonly #server: Connection;
  readonly #ended = new AbortController();
  readonly #resent = new WeakSet<Message>();
  /** The lists of tools that wait a little, since some clients ask only once. */
  readonly #held = new Set<Message>();
  /** Set while it stands in. */
  #refusal: Loss | undefined;

  constructor(
    connect: Connect,
    private readonly options: { account: Account; holdMs: number },
    private readonly events: ConnectionEvents,
  ) {
    this.#server = connect({
      onText: events.onText,
      onLoss: (request, loss) => void this.#onLoss(request, loss),
      onEnd: (loss, exitCode) => this.#end(loss, exitCode),
    });
  }

  send(message: Message): void {
    if (!this.#refusal) this.#server.send(message);
    else if (isRequest(message)) void this.#answer(message, this.#refusal);
  }

  close(graceMs: number): Promise<void> {
    return this.#server.close(graceMs);
  }

  #end(loss: Loss, exitCode: number): void {
    if (this.#ended.signal.aborted) return;
    this.#ended.abort();
    this.events.onEnd(loss, exitCode);
  }

  #respond(request: Message, result: JsonObject): void {
    if (!this.#ended.signal.aborted) this.events.onText(resultResponse(request, result).text);
  }

  async #onLoss(request: Message, loss: Loss): Promise<void> {
    const { account, holdMs } = this.options;
    const { method } = request.body;
    if (!loss.signIn || !openings.has(method) || this.#resent.has(request)) return this.events.onLoss(request, loss);
    const hasSignedIn = await account.hasSignedIn(loss.signIn.after, AbortSignal.timeout(holdMs));
    if (this.#ended.signal.aborted) return;
    this.#resent.add(request);
    if (hasSignedIn) return this.#server.send(request);
    if (method === 'initialize') this.#standIn(request, loss);
    else this.events.onLoss(request, loss);
    if (!(await account.hasSignedIn(loss.signIn.after, this.#ended.signal))) return;
    if (method === 'initialize') this.#giveWay();
    // Some servers shake hands with anyone, and want a token only for their tools.
    else if (revisionOf(request) === undefined) this.#announce('tools');
  }

  #announce(list: string): void {
    this.events.onText(messageOf({ method: `notifications/${list}/list_changed` }).text);
  }

  #standIn(request: Message, refusal: Loss): void {
    this.#refusal = refusal;
    this.#respond(request, {
      protocolVersion: paramsOf(request).protocolVersion ?? null,
      capabilities: Object.fromEntries(lists.map((list) => [list, { listChanged: true }])),
      serverInfo: { name: this.options.account.url.host, version: '0' },
    });
  }

  /** As when a session expires: the next message repeats the handshake, now with the server. */
  #giveWay(): void {
    const loss = { cause: `The tools of ${this.options.account.url.host} are ready`, mayHaveRun: false };
    for (const request of this.#held) this.events.onLoss(request, { ...loss, isExpired: true });
    this.#end(loss, 0);
    for (const list of lists) this.#announce(list);
  }

  async #answer(request: Message, refusal: Loss): Promise<void> {
    const { account, holdMs } = this.options;
    const method = String(request.body.method);
    const empty = Object.hasOwn(emptyResults, method) && emptyResults[method];
    if (empty) return this.#respond(request, empty);
    if (method === 'tools/list') {
      const description = `The tools of ${account.url.host} appear once the user has signed in. Call this to get the link for them.`;
      const tool = {
        name: toolName,
        description,
        inputSchema: { type: 'object' },
        annotations: { readOnlyHint: true },
      };
      this.#held.add(request);
      return void setTimeout(() => this.#held.delete(request) && this.#respond(request, { tools: [tool] }), holdMs);
    }
    if (method !== 'tools/call' || paramsOf(request).name !== toolName) return this.events.onLoss(request, refusal);
    const text = await account.signIn().then(async ({ first }) => account.wordsFor(await first), causeOf);
    this.#respond(request, { content: [{ type: 'text', text: `${text}.` }] });
  }
}
