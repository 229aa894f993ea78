import { isDeepStrictEqual } from 'node:util';
import type { Outcome } from '../../client/guard/report.ts';
import { parseExactJson } from '../../contract/exact-json.ts';
import { isJsonObject, type Json, objectAt } from '../../contract/objects.ts';
import { type Message, messageOf, paramsOf } from '../relay/message.ts';
import type { Answer, Upstream } from '../relay/upstream.ts';
import { type Call, whenAborted } from './call.ts';
import { ServerTasks, taskIn } from './server-tasks.ts';
import type { Write } from './write.ts';

/** How long a person may take over a server's question. */
const inputMsMax = 600_000;

/** `call` is still to be answered, with `answer`, unless it has had a task. */
export type Ending = Outcome & { call: Call; answer: Answer; taskId?: string };

export interface SendOptions {
  edited?(message: Message): Message;
  /** The user has stopped another call, which waited for this one. */
  stopped?: AbortSignal;
  /** The server has asked for input, which only this call's own client can give. */
  onQuestion?(): void;
}

/** A write that is under way. */
interface Flight extends SendOptions {
  /** `sure`: no other write was under way when the confirmation was asked for. */
  dismissal?: 'sure' | 'possible';
  ending?: Promise<Ending>;
}

interface Suspended {
  flight: Flight;
  identity: string;
  requestState: Json | undefined;
  resume(next: Write | undefined): void;
}

const isDismissal = (answer: Json | undefined): boolean =>
  isJsonObject(answer) && (answer.action === 'cancel' || answer.action === 'decline');

function outcomeOf({ response, loss }: Answer, { dismissal }: Flight): Outcome {
  if (loss) return { outcome: loss.mayHaveRun ? 'uncertain' : 'retry', detail: `${loss.cause}.` };
  const body = parseExactJson(response.text);
  const result = isJsonObject(body) ? body.result : undefined;
  // Such a tool says "Canceled" in a result like any other.
  if (dismissal && result)
    return { outcome: 'uncertain', answered: dismissal === 'sure', result, detail: 'Its confirmation was dismissed.' };
  if (isJsonObject(result) && result.isError !== true) return { outcome: 'succeeded', result };
  // A tool that answers with an error may have done part of its work, or all of it.
  const said = result ?? { error: objectAt(body, 'error') };
  return { outcome: 'uncertain', answered: true, result: said, detail: 'The tool answered with an error.' };
}

/** Sends writes and sees them to their end. One write may take several calls, all under its one grant. */
export class Sender {
  readonly tasks: ServerTasks;
  readonly #flights = new Set<Flight>();
  /** The writes that wait for the client to call again, with its input. */
  readonly #suspended = new Set<Suspended>();
  /** By the id of the server's request: the writes that were under way. Nothing says which of them it is for. */
  readonly #confirmations = new Map<Json | undefined, Flight[]>();
  #isClosed = false;

  constructor(private readonly upstream: Upstream) {
    this.tasks = new ServerTasks(upstream);
  }

  /** If the call is the next round of a write that is under way, which then answers it: that write's end. */
  resume(write: Write): Promise<unknown> | undefined {
    const { requestState, inputResponses } = paramsOf(write.message);
    if (requestState === undefined && inputResponses === undefined) return undefined;
    const suspended = [...this.#suspended].find(
      (each) => each.identity === write.identity && isDeepStrictEqual(each.requestState, requestState),
    );
    suspended?.resume(write);
    return suspended?.flight.ending;
  }

  awaitsInput(identity: string): boolean {
    return [...this.#suspended].some((each) => each.identity === identity);
  }

  /** For each request of the server's, and each response of the client's. */
  overhear({ body }: Message): void {
    if (body.method === 'elicitation/create') return void this.#confirmations.set(body.id, [...this.#flights]);
    const flights = 'method' in body ? [] : (this.#confirmations.get(body.id) ?? []);
    if (!('method' in body)) this.#confirmations.delete(body.id);
    if (isDismissal(body.result)) for (const flight of flights) flight.dismissal = flights[1] ? 'possible' : 'sure';
  }

  /** No call will come any more. */
  close(): void {
    this.#isClosed = true;
    for (const { resume } of this.#suspended) resume(undefined);
  }

  async send(write: Write, options: SendOptions = {}): Promise<Ending> {
    const flight: Flight = { ...options };
    this.#flights.add(flight);
    flight.ending = this.#round(write, flight).finally(() => this.#flights.delete(flight));
    return flight.ending;
  }

  async #round({ call, message, identity }: Write, flight: Flight): Promise<Ending> {
    const stopped = AbortSignal.any([call.stopped, flight.stopped ?? []].flat());
    if (Object.values(objectAt(paramsOf(message), 'inputResponses')).some(isDismissal)) flight.dismissal = 'sure';
    const answer = await this.#ask(flight.edited?.(message) ?? message, stopped);
    const { response } = answer;
    const task = response && taskIn(response);
    const result = objectAt(response?.body, 'result');
    if (!response || !(task || result.resultType === 'input_required'))
      return { ...outcomeOf(answer, flight), call, answer };

    // A client that has canceled never sees the question, and its retry may be waiting for this write to end.
    const nextRound =
      task || call.canceled.aborted
        ? undefined
        : this.#nextRound({ flight, identity, requestState: result.requestState }, stopped);
    if (nextRound) flight.onQuestion?.();
    call.respond(response);
    if (task) {
      const ended = await this.tasks.follow(task, message, stopped);
      return { ...outcomeOf(ended, flight), call, answer, taskId: task.taskId };
    }
    const next = await nextRound;
    if (!next) return { outcome: 'uncertain', detail: 'The tool asked for input, and got none.', call, answer };
    const ending = await this.#round(next, flight);
    // That this round was not sent says nothing of the earlier ones.
    return ending.outcome === 'retry' ? { ...ending, outcome: 'uncertain' } : ending;
  }

  /** A server does not answer a call that was canceled, so what became of that one is not known. */
  #ask(request: Message, stopped: AbortSignal): Promise<Answer> {
    const cause = 'The user stopped it';
    if (stopped.aborted) return Promise.resolve({ loss: { cause, mayHaveRun: false } });
    return new Promise((resolve) => {
      const forget = whenAborted(stopped, () => {
        const reason = typeof stopped.reason === 'string' ? stopped.reason : `${cause}.`;
        const params = { requestId: request.body.id ?? null, reason };
        this.upstream.pass(messageOf({ method: 'notifications/cancelled', params }));
        resolve({ loss: { cause, mayHaveRun: true } });
      });
      this.upstream.request(request, (answer) => {
        forget();
        resolve(answer);
      });
    });
  }

  #nextRound(awaited: Omit<Suspended, 'resume'>, stopped: AbortSignal): Promise<Write | undefined> {
    return new Promise((resolve) => {
      if (this.#isClosed) return resolve(undefined);
      const resume = (next: Write | undefined) => {
        clearTimeout(timer);
        this.#suspended.delete(suspended);
        resolve(next);
      };
      const suspended = { ...awaited, resume };
      const timer = setTimeout(() => resume(undefined), inputMsMax);
      this.#suspended.add(suspended);
      whenAborted(stopped, () => resume(undefined));
    });
  }
}
