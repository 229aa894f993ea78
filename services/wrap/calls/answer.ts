import type { Ran } from '../../client/guard/run.ts';
import type { WritesContext } from './context.ts';
import { failure, stamped } from './results.ts';
import type { Ending } from './sending.ts';

/** Answers a call that this wrap has sent, or tried to. `note` goes before the server's result. */
export function answerSent({ ending, reply }: Partial<Ran<Ending>>, context: WritesContext, note?: string): void {
  const { call, answer, taskId } = ending as Ending;
  const { response, loss } = answer;
  if (taskId) context.sender.tasks.reported(taskId, reply?.data?.id);
  if (reply?.problem) context.tell(`The outcome of ${call.name} is not recorded yet. ${reply.problem.detail}`);
  if (response) return void call.respond({ text: stamped(response, reply?.data, note) });
  const doubt = 'This may or may not have happened.';
  const advice = loss.mayHaveRun ? (!context.observe && reply?.data?.next.message) || doubt : undefined;
  call.respondWith(failure(`${loss.cause}. ${advice ?? 'The tool was not called. Try again later.'}`, reply?.data));
}
