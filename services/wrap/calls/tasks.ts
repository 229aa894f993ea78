import type { Json, JsonObject } from '../../contract/json.ts';
import { objectAt } from '../../contract/objects.ts';
import { type Message, paramsOf, resultResponse } from '../relay/message.ts';

const keptMs = 600_000;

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
