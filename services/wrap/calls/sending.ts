import type { Outcome } from '../../client/guard/report.ts';
import { parseExactJson } from '../../contract/exact-json.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import type { Message } from '../relay/message.ts';
import type { Answer, Upstream } from '../relay/upstream.ts';
import type { Call } from './call.ts';
import { outcomeOfTask, taskIn } from './tasks.ts';

/** How long a person may take over a server's question. */
const inputMsMax = 600_000;
const urlElicitationRequired = -32042;

/** A call, and the message that is to be sent for it. */
export interface Round {
  call: Call;
  message: Message;
}

/** `call` is still to be answered, with `answer`. */
export type Ending = Outcome & { call: Call; answer: Answer };

/** The server wants something of the client, which is then to send the same call again. */
const asksForInput = ({ body }: Message): boolean =>
  objectAt(body, 'result').resultType === 'input_required' || objectAt(body, 'error').code === urlElicitationRequired;

function outcomeOf({ response, loss }: Answer): Outcome {
  if (loss) return { outcome: loss.mayHaveRun ? 'uncertain' : 'retry', detail: `${loss.cause}.` };
  const body = parseExactJson(response.text);
  const result = isJsonObject(body) ? body.result : undefined;
  if (isJsonObject(result) && result.isError !== true) return { outcome: 'succeeded', result };
  // A tool that answers with an error may have done part of its work, or all of it.
  const said = result ?? { error: objectAt(body, 'error') };
  return { outcome: 'uncertain', answered: true, result: said, detail: 'The tool answered with an error.' };
}

/** Sends writes and sees them to their end. One write may take several calls, all under its one grant. */
export class Sender {
  /** The writes that wait for the client to call again, by what that call will be. */
  readonly #suspended = new Set<{ identity: string; resume(next: Round | undefined): void }>();
  #isClosed = false;

  constructor(private readonly upstream: Upstream) {}

  /** True if the call is the next round of a write that is under way, which then answers it. */
  resume(identity: string, round: Round): boolean {
    const suspended = [...this.#suspended].find((each) => each.identity === identity);
    suspended?.resume(round);
    return suspended !== undefined;
  }

  /** No call will come any more. */
  close(): void {
    this.#isClosed = true;
    for (const { resume } of this.#suspended) resume(undefined);
  }

  async send(identity: string, { call, message }: Round, reviewed: (message: Message) => Message): Promise<Ending> {
    const answer = await this.upstream.ask(reviewed(message));
    const { response } = answer;
    const task = response && taskIn(response);
    if (!response || !(task || asksForInput(response))) return { ...outcomeOf(answer), call, answer };

    call.respond(response);
    if (task) return { ...outcomeOf(await outcomeOfTask(this.upstream, task, message)), call, answer };
    // A client that has canceled never sees the question, and its retry may be waiting for this write to end.
    const next = call.isCanceled ? undefined : await this.#nextRound(identity);
    if (!next) {
      const detail = 'The tool asked for input, and got none.';
      return { outcome: 'uncertain', answered: true, detail, call, answer };
    }
    const ending = await this.send(identity, next, reviewed);
    // That this round was not sent says nothing of the earlier ones.
    return ending.outcome === 'retry' ? { ...ending, outcome: 'uncertain' } : ending;
  }

  #nextRound(identity: string): Promise<Round | undefined> {
    return new Promise((resolve) => {
      if (this.#isClosed) return resolve(undefined);
      const resume = (next: Round | undefined) => {
        clearTimeout(timer);
        this.#suspended.delete(suspended);
        resolve(next);
      };
      const suspended = { identity, resume };
      const timer = setTimeout(() => resume(undefined), inputMsMax);
      this.#suspended.add(suspended);
    });
  }
}
