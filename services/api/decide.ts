import type { Problem } from '../contract/problem.ts';
import type { Operated, Operator } from '../kernel/execution/operate.ts';
import type { IntentRecord } from '../kernel/record.ts';
import { changeIntent } from '../ledger/execution/change.ts';
import type { Caller } from './caller.ts';
import type { Api } from './context.ts';
import { findRecord } from './receipts.ts';
import { Refusal } from './reply.ts';

export type Decide = (record: IntentRecord, operator: Operator) => Operated;

/** Records a decision about one intent, from REST and Slack alike. It throws a `Refusal` for one that is refused. */
export async function recordDecision(
  api: Api,
  caller: Caller,
  id: string,
  note: string | null,
  decide: Decide,
): Promise<IntentRecord> {
  let refusal: Problem | undefined;
  const { after } = await changeIntent(api.ledger, {
    read: () => findRecord(api, caller, id),
    decide(record) {
      const { change, problem } = decide(record, { ...caller, note, now: api.ledger.clock.now() });
      refusal = problem;
      return { change, catalog: caller.catalog };
    },
  });
  if (refusal) throw new Refusal(refusal);
  return after as IntentRecord;
}
