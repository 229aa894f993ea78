import { runGranted } from '../../client/guard/run.ts';
import { causeOf } from '../../contract/log.ts';
import { observedAction } from '../../contract/observed.ts';
import { answerSent } from './answer.ts';
import type { WritesContext } from './context.ts';
import type { Ending } from './sending.ts';
import type { Write } from './write.ts';

/** An observed call waits this long for a service that is starting, and then goes unrecorded. */
const waitMsMax = 20_000;

/** The call is sent once, whatever intentd says or fails to say. */
export async function observe(write: Write, context: WritesContext): Promise<void> {
  const { service, sender, tell } = context;
  const { tool } = write;
  let sending: Promise<Ending> | undefined;
  const send = () => (sending ??= sender.send(write));
  const impatience = setTimeout(() => send().then((ending) => answerSent({ ending }, context)), waitMsMax);
  // A record that stayed queued would say that the call is still to come.
  const work = async (): Promise<Ending> => {
    clearTimeout(impatience);
    const ending = await send();
    return ending.outcome === 'retry' ? { ...ending, outcome: 'failed' } : ending;
  };
  try {
    const params = { action: await service.actionOf(tool), params: write.intent.params };
    const ran = await runGranted(service.client, { action: observedAction, params }, work, { waitMs: 0 });
    if (ran.ending) return answerSent(ran, context);
    throw new Error(ran.reply.problem?.detail ?? 'No grant came.');
  } catch (error) {
    tell(`A call of ${tool.name} was let through, and not recorded. ${causeOf(error)}`);
    clearTimeout(impatience);
    answerSent({ ending: await send() }, context);
  }
}
