import type { Json } from '../contract/json.ts';
import { type Plan, type PlanFilter, type PlanList, PlanRequest, type SubmittedPlan } from '../contract/plan.ts';
import { problem } from '../contract/problem.ts';
import { digestsOf, diverges } from '../kernel/plans/divergence.ts';
import { type PlanRecord, receiptIdsOf } from '../kernel/plans/plan.ts';
import { afterDivergence, maySeePlan, toPlan } from '../kernel/plans/view.ts';
import { isId } from '../ledger/ids.ts';
import { listPlanRecords, readPlans } from '../ledger/plans/read.ts';
import { recordPlan } from '../ledger/plans/record.ts';
import { readRecords } from '../ledger/records.ts';
import { conform } from './body.ts';
import type { Api, Caller } from './context.ts';
import { checkCursor } from './paging.ts';
import { Refusal } from './reply.ts';

export async function submitPlan(
  api: Api,
  caller: Caller,
  body: Json,
  { waitSeconds, traceparent }: { waitSeconds: number; traceparent: string | null },
): Promise<SubmittedPlan> {
  const request = conform(PlanRequest, body);
  const recorded = await recordPlan(api.ledger, request, { ...caller, traceparent });
  if (recorded.is === 'refused') throw new Refusal(recorded.problem);
  const replayed = recorded.is === 'replay';
  if (!replayed) api.plans.nudge();

  const diverged =
    replayed && diverges(recorded.plan.digests, digestsOf(request.steps, caller.catalog, api.ledger.salt));
  const plan = await getPlan(api, caller, recorded.plan.id, waitSeconds);
  return { ...plan, next: diverged ? afterDivergence(plan.next) : plan.next, replayed, diverged };
}

/** A plan that the caller may not see is not found, so that its existence is not given away. */
export function getPlan(api: Api, caller: Caller, id: string, waitSeconds: number): Promise<Plan> {
  return api.plans.waiters.wait(id, waitSeconds, async () => {
    const found = isId('plan', id) ? (await readPlans(api.ledger, [id])).get(id) : undefined;
    const [plan] = found && maySeePlan(caller.principal, found) ? await show(api, caller, [found]) : [];
    if (plan) return plan;
    throw new Refusal(problem('not_found', 'There is no such plan that you may see. GET /v1/plans lists them.'));
  });
}

export async function listPlans(api: Api, caller: Caller, filter: PlanFilter): Promise<PlanList> {
  checkCursor('plan', filter.cursor);
  const { id, role, tenant } = caller.principal;
  const page = await listPlanRecords(api.ledger, filter, { tenant, agent: role === 'agent' ? id : null });
  const plans = await show(api, caller, page.plans);
  // One may have moved on between the reads.
  return { data: plans.filter(({ status }) => filter.status?.includes(status) ?? true), next_cursor: page.nextCursor };
}

async function show({ ledger }: Api, caller: Caller, plans: PlanRecord[]): Promise<Plan[]> {
  const ids = plans.flatMap(receiptIdsOf);
  const records = ids.length > 0 ? await readRecords(ledger, ids) : new Map();
  return plans.map((plan) => toPlan(plan, records, { ...caller, now: ledger.clock.now() }));
}
