import { setTimeout as sleep } from 'node:timers/promises';
import type { Json, JsonObject } from '../../contract/json.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import { type Message, messageOf, ownRequest, paramsOf, resultResponse, revisionOf } from '../relay/message.ts';
import type { Answer, Upstream } from '../relay/upstream.ts';

// A server may answer a call with a task, which says that the work has begun and not how it ended.

const pollMsMin = 100;
const pollMsMax = 1000;
const keptMs = 600_000;

/** The task that a response announces, if it does. */
export function taskIn({ body }: Message): JsonObject | undefined {
  const result = objectAt(body, 'result');
  const task = result.resultType === 'task' ? (result.task ?? result) : !('content' in result) && result.task;
  return isJsonObject(task) && typeof task.taskId === 'string' ? task : undefined;
}

/** Asks beside the client, which may never ask. It gives the tool's result as a call would have. */
export async function outcomeOfTask(upstream: Upstream, task: JsonObject, call: Message): Promise<Answer> {
  const ask = (method: string) => upstream.ask(ownRequest(method, { taskId: task.taskId ?? null }, call));
  const lost = (cause: string): Answer => ({ loss: { cause, mayHaveRun: true } });
  for (let state = task; ; ) {
    await sleep(Math.min(Math.max(Number(state.pollInterval) || 0, pollMsMin), pollMsMax));
    const answer = await ask('tasks/get');
    if (answer.loss) return answer;
    state = objectAt(answer.response.body, 'result');
    const { status, result, error } = state;
    if (status === 'working' || status === 'input_required') continue;
    if (status !== 'completed' && status !== 'failed') return lost(`Its task is ${status ?? 'gone'}`);
    if (revisionOf(call) !== undefined) return { response: messageOf(result ? { result } : { error: error ?? null }) };
    const fetched = await ask('tasks/result');
    return status === 'completed' && fetched.response?.body.error ? lost('The result of its task is gone') : fetched;
  }
}

/** A client that asked for a task must get one, so a replay or a refusal is given as a task that has ended. */
export class AnsweredTasks {
  readonly #tasks = new Map<Json | undefined, { task: JsonObject; result: JsonObject }>();

  add(result: JsonObject): JsonObject {
    const [taskId, now] = [`intentd-${crypto.randomUUID()}`, new Date().toISOString()];
    // Not `failed`, for which clients fetch no result, and so would not show the reason.
    const task = { taskId, status: 'completed', createdAt: now, lastUpdatedAt: now, ttl: keptMs };
    const _meta = { ...objectAt(result, '_meta'), 'io.modelcontextprotocol/related-task': { taskId } };
    this.#tasks.set(taskId, { task, result: { ...result, _meta } });
    setTimeout(() => this.#tasks.delete(taskId), keptMs).unref();
    return { task };
  }

  /** Undefined unless the request is about one of these tasks. */
  answer(request: Message): Message | undefined {
    const kept = this.#tasks.get(paramsOf(request).taskId);
    return kept && resultResponse(request, request.body.method === 'tasks/result' ? kept.result : kept.task);
  }
}
