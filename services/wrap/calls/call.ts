import type { Json, JsonObject } from '../../contract/json.ts';
import { type Message, messageOf, metaOf, paramsOf, resultResponse } from '../relay/message.ts';
import type { AnsweredTasks } from './tasks.ts';

/** Progress must rise, and the server's own may follow ours. So ours stays below any step of the server's. */
const progressStep = 1e-6;

/** Whether a cancel with this reason is a client's timeout. Any other is the user's stop. */
export const isTimeout = (reason: Json | undefined): boolean =>
  /time[d _-]*out|deadline.exceeded/i.test(String(reason));

/** One `tools/call` of the client's. It is answered once, and not at all after the client has canceled it. */
export class Call {
  readonly name: string;
  readonly #canceled = new AbortController();
  readonly #stopped = new AbortController();
  #isAnswered = false;
  #reports = 0;

  constructor(
    readonly request: Message,
    private readonly tasks: AnsweredTasks,
    private readonly toClient: (text: string) => void,
  ) {
    this.name = String(paramsOf(request).name);
  }

  get takesProgress(): boolean {
    return metaOf(this.request).progressToken !== undefined;
  }

  /** The client no longer waits for the answer. */
  get canceled(): AbortSignal {
    return this.#canceled.signal;
  }

  /** And the work is no longer wanted. */
  get stopped(): AbortSignal {
    return this.#stopped.signal;
  }

  cancel(reason: Json | undefined): void {
    if (this.#isAnswered) return;
    if (!isTimeout(reason)) this.#stopped.abort(reason);
    this.#canceled.abort();
  }

  respond({ text }: Pick<Message, 'text'>): void {
    if (!this.#isAnswered && !this.canceled.aborted) this.toClient(text);
    this.#isAnswered = true;
  }

  /** Answers in the server's place. */
  respondWith(result: JsonObject): void {
    const wantsTask = paramsOf(this.request).task !== undefined;
    this.respond(resultResponse(this.request, wantsTask ? this.tasks.add(result) : result));
  }

  progress(message: string): void {
    const { progressToken } = metaOf(this.request);
    if (progressToken === undefined || this.#isAnswered || this.canceled.aborted) return;
    const params = { progressToken, progress: ++this.#reports * progressStep, message };
    this.toClient(messageOf({ method: 'notifications/progress', params }).text);
  }
}

/** Calls `listener` now if the signal is aborted, and else when it is. Gives the function that stops listening. */
export function whenAborted(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) listener();
  else signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}
