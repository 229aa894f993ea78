import { setTimeout as sleep } from 'node:timers/promises';
import type { Json, JsonObject } from '../../contract/json.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import { errorCodes, type Message, messageOf, ownRequest, paramsOf, revisionOf } from '../relay/message.ts';
import type { Answer, Upstream } from '../relay/upstream.ts';

// A server may answer a call with a task, which says that the work has begun and not how it ended.

const pollMsMin = 100;
const pollMsMax = 30_000;
/** Doubling from `pollMsMin`, these take about half a minute. */
const failuresMax = 8;
/** How long after its end a task's result may still be fetched, as far as the ledger is told. */
const keptMs = 600_000;
const handOverMsMax = 5000;

type Task = JsonObject & { taskId: string };

interface Followed {
  /** Ends the wait for the next poll. */
  hurry: AbortController;
  /** The receipt's id, once the outcome has been reported. */
  receipt: Promise<string | undefined>;
  reported(receipt: string | undefined): void;
}

/** The task that a response announces, if it does. */
export function taskIn({ body }: Message): Task | undefined {
  const result = objectAt(body, 'result');
  const task = result.resultType === 'task' ? (result.task ?? result) : !('content' in result) && result.task;
  return isJsonObject(task) && typeof task.taskId === 'string' ? (task as Task) : undefined;
}

/** Once a task exists, it may have run, whatever becomes of a question about it. */
const lost = (cause: string): Answer => ({ loss: { cause, mayHaveRun: true } });

const pollMsOf = ({ pollIntervalMs, pollInterval }: JsonObject): number =>
  Math.min(Math.max(Number(pollIntervalMs ?? pollInterval) || 0, pollMsMin), pollMsMax);

/** Follows the tasks of writes beside the client, which may never ask. */
export class ServerTasks {
  readonly #followed = new Map<Json | undefined, Followed>();

  constructor(private readonly upstream: Upstream) {}

  /** Gives the tool's result as a call would have. */
  async follow(task: Task, call: Message, stopped: AbortSignal): Promise<Answer> {
    const { taskId } = task;
    let reported: Followed['reported'] = () => {};
    const receipt = new Promise<string | undefined>((resolve) => (reported = resolve));
    const followed = { hurry: new AbortController(), receipt, reported };
    this.#followed.set(taskId, followed);
    const ask = (method: string) => this.upstream.ask(ownRequest(method, { taskId }, call));

    for (let [state, failures]: [JsonObject, number] = [task, 0]; ; ) {
      const signal = AbortSignal.any([followed.hurry.signal, stopped]);
      await sleep(Math.max(pollMsOf(state), pollMsMin * 2 ** failures), null, { signal }).catch(() => {});
      followed.hurry = new AbortController();
      if (stopped.aborted) {
        void ask('tasks/cancel');
        return lost('The user stopped it');
      }
      let answer = await ask('tasks/get');
      if (isJsonObject(answer.response?.body.result)) {
        state = answer.response.body.result;
        const { status, result, error } = state;
        if (status === 'working' || status === 'input_required') {
          failures = 0;
          continue;
        }
        if (status !== 'completed' && status !== 'failed') return lost(`Its task is ${status ?? 'gone'}`);
        if (revisionOf(call) !== undefined)
          return { response: messageOf(result ? { result } : { error: error ?? null }) };
        answer = await ask('tasks/result');
        if (answer.response && (status === 'failed' || !answer.response.body.error)) return answer;
      }
      const isGone = objectAt(answer.response?.body, 'error').code === errorCodes.invalidParams;
      if (isGone || ++failures > failuresMax) return lost(answer.loss?.cause ?? 'Its task is gone');
    }
  }

  reported(taskId: string, receipt: string | undefined): void {
    this.#followed.get(taskId)?.reported(receipt);
    setTimeout(() => this.#followed.delete(taskId), keptMs).unref();
  }

  /**
   * For a response that gives the client a write's result: that write's receipt, once its outcome is on record.
   * The client's next call must not find it still running.
   */
  beforeHandOver(request: Message, { body }: Message): Promise<string | undefined> | undefined {
    const followed = this.#followed.get(paramsOf(request).taskId);
    const { status, result, error } = objectAt(body, 'result');
    const isResult = request.body.method === 'tasks/result' ? 'result' in body : result || error || status === 'failed';
    if (!followed || !isResult) return undefined;
    followed.hurry.abort();
    return Promise.race([followed.receipt, sleep(handOverMsMax, undefined, { ref: false })]);
  }
}
