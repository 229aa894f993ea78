import { problem } from '../contract/problem.ts';
import type { Operated, Operator } from '../kernel/execution/operate.ts';
import type { IntentRecord } from '../kernel/record.ts';
import type { Caller } from './caller.ts';
import type { Api } from './context.ts';
import { findRecord } from './receipts.ts';
import { Refusal } from './reply.ts';

/**
 * How often a decision is tried when the intent changes under it. Only one that is retried at full speed changes more.
 */
const racesLostMax = 10;

export type Decide = (record: IntentRecord, operator: Operator) => Operated;

/** Records a decision about one intent, from REST and Slack alike. It throws a `Refusal` for one that is refused. */
export async function recordDecision(
  api: Api,
  caller: Caller,
  id: string,
  note: string | null,
  decide: Decide,
): Promise<IntentRecord> {
  for (let lost = 0; lost < racesLostMax; lost++) {
    const record = await findRecord(api, caller, id);
    const operated = decide(record, { ...caller, note, now: api.ledger.clock.now() });
    if (!operated.change) throw new Refusal(operated.problem);
    const written = await api.write(operated.change, caller.catalog);
    if (!written) continue;
    if (operated.problem) throw new Refusal(operated.problem);
    return written;
  }
  throw new Refusal(problem('unavailable', 'The intent kept changing meanwhile.', { retry_after: 1 }));
}
