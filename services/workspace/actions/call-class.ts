import { durationMsOrNull } from '../../contract/files/values.ts';
import { callWindowMs } from '../../kernel/calls/class.ts';
import type { Action, Execution } from '../../kernel/catalog.ts';
import type { Declaration } from './declaration.ts';

type Repeats = Pick<Action, 'callClass' | 'rememberMs' | 'repeat' | 'retryAfterError'>;

/** What decides about a second intent under one key: the action's `class`, and the defaults that go with it. */
export function compileRepeats({ entry, node }: Declaration, execution: Execution, isLinked: boolean): Repeats {
  const { class: callClass = null, remember, repeat = callClass ? 'allow' : 'deny' } = entry;
  const misfit = [
    entry.key !== 'all' && 'It goes with "key: all": a business key says by itself what a retry is.',
    execution.connector.type !== 'caller' && 'It needs a caller connector: only a caller knows who got an answer.',
    execution.idempotent && 'An idempotent action needs none: give it "key: none".',
    isLinked && 'An action that takes part in an "undo" or "replaces" needs a business key in its place.',
  ].find((reason) => reason !== false);
  if (callClass && misfit) node.at('class').error(`"class" does not fit here. ${misfit}`, 'name');
  return {
    callClass,
    rememberMs: remember === undefined ? callClass && callWindowMs[callClass] : durationMsOrNull(remember),
    repeat,
    retryAfterError: entry.retry_after_error || callClass !== null,
  };
}
