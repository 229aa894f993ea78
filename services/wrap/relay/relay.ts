import type { Json } from '../../contract/json.ts';
import { causeOf } from '../../contract/log.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import { Call, isTimeout } from '../calls/call.ts';
import type { WritesOptions } from '../calls/context.ts';
import { AnsweredTasks } from '../calls/tasks.ts';
import { Writes } from '../calls/writes.ts';
import { Gate } from '../gate.ts';
import type { Connect } from './connection.ts';
import { errorCodes, errorResponse, isRequest, type Message, paramsOf, parseJson } from './message.ts';
import { ToolList, withIntent } from './tool-list.ts';
import { Upstream } from './upstream.ts';

export interface RelayOptions extends WritesOptions {
  connect(tools: ToolList): Connect;
  onRoots(roots: readonly Json[]): void;
  toClient(text: string): void;
  onFailure(exitCode: number): void;
}

const isAboutTools = (body: Json): boolean => isJsonObject(body) && String(body.method).startsWith('tools/');

/** Passes messages both ways as they are, and steps in at `tools/list` and `tools/call`. */
export class Relay {
  readonly upstream: Upstream;
  readonly #gate: Gate;
  readonly #tools: ToolList;
  readonly #writes: Writes;
  readonly #tasks = new AnsweredTasks();
  /** The calls that are not simply relayed, by id. */
  readonly #calls = new Map<Json | undefined, Call>();
  readonly #working = new Set<Promise<void>>();

  constructor(private readonly options: RelayOptions) {
    const { service, toClient, tell, onFailure } = options;
    this.#gate = new Gate(service);
    this.#tools = new ToolList((tools) => this.#gate.see(tools));
    this.upstream = new Upstream(options.connect(this.#tools), {
      onMessage: (message) => {
        if (message.body.method === 'notifications/tools/list_changed') this.#tools.forget();
        if (isRequest(message)) this.#writes.sender.overhear(message);
        toClient(message.text);
      },
      onRestart: () => this.#tools.forget(),
      onFailure,
      tell,
    });
    this.#writes = new Writes(this.upstream, options);
  }

  fromClient(text: string): void {
    const body = parseJson(text);
    if (Array.isArray(body)) {
      if (!body.some(isAboutTools)) return void this.upstream.pass({ text, body: {} });
      for (const each of body) this.fromClient(JSON.stringify(each));
      return;
    }
    // A server with a more lenient parser might find a call in it.
    if (!isJsonObject(body))
      return void this.options.toClient(errorResponse(null, errorCodes.parse, 'Parse error').text);
    const message = { text, body };
    if (body.method === 'tools/call') return void this.#call(message);
    if (isRequest(message)) return void this.#request(message);
    if (body.method === 'notifications/cancelled') return void this.#cancel(message);
    const { roots } = objectAt(body, 'result');
    if (Array.isArray(roots)) this.options.onRoots(roots);
    this.#writes.sender.overhear(message);
    this.upstream.pass(message);
  }

  /** Resolves once the writes that were begun have been recorded. With `atOnce`, no further one is sent. */
  async finish(atOnce: boolean): Promise<void> {
    this.#writes.close(atOnce);
    while (this.#working.size > 0) await Promise.all(this.#working);
    await this.#writes.deliveries.whenTold();
  }

  #cancel(message: Message): void {
    const { requestId, reason } = paramsOf(message);
    const call = this.#calls.get(requestId);
    if (call) return void call.cancel(reason);
    if (isTimeout(reason)) this.#writes.deliveries.timedOut(requestId);
    this.upstream.pass(message);
  }

  #request(request: Message): void {
    const { observe, toClient } = this.options;
    const { id, method } = request.body;
    const answered = this.#tasks.answer(request);
    if (answered) return void toClient(answered.text);
    this.upstream.request(request, ({ response, loss }) => {
      if (loss) return toClient(errorResponse(id, errorCodes.internal, `${loss.cause}.`).text);
      const { sender, deliveries } = this.#writes;
      const recorded = sender.tasks.beforeHandOver(request, response);
      if (recorded) {
        return void recorded.then((receipt) => {
          if (receipt && !observe) deliveries.tell(receipt, 'received');
          toClient(response.text);
        });
      }
      if (method !== 'tools/list') return toClient(response.text);
      this.#tools.see(response);
      toClient(withIntent(response, (tool) => !observe && !this.#gate.isRead(tool)));
    });
  }

  #call(request: Message): void {
    const { id } = request.body;
    if (!isRequest(request)) return void this.options.tell('A tools/call with no id was dropped.');
    const listed = this.#tools.get(String(paramsOf(request).name));
    if (listed && this.#gate.mayPass(listed) === true) return void this.#request(request);

    const call = new Call(request, this.#tasks, this.options.toClient);
    this.#calls.set(id, call);
    const work: Promise<void> = this.#decide(call)
      .catch((error) => call.respond(errorResponse(id, errorCodes.internal, causeOf(error))))
      .finally(() => {
        if (this.#calls.get(id) === call) this.#calls.delete(id);
        this.#working.delete(work);
      });
    this.#working.add(work);
  }

  async #decide(call: Call): Promise<void> {
    const { observe } = this.options;
    const { request, name } = call;
    const tool =
      this.#tools.get(name) ??
      (await this.#tools.find(name, this.upstream, request).catch((error) => {
        if (!observe) throw error;
      }));
    if (tool && !(await this.#gate.mayPass(tool))) return this.#writes.run(call, tool);
    if (!tool && !observe) {
      // It could be a write, and nothing says what its key is.
      return call.respond(errorResponse(request.body.id, errorCodes.invalidParams, `Tool ${name} not found`));
    }
    this.#calls.delete(request.body.id);
    if (!call.canceled.aborted) this.#request(request);
  }
}
