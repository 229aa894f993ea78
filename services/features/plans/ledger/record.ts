import type { PlanRequest } from '../../../contract/plan.ts';
import type { Problem } from '../../../contract/problem.ts';
import { emptyHistory, type History, othersHolding } from '../../../kernel/admission/history.ts';
import type { Catalog, Principal } from '../../../kernel/catalog.ts';
import { type Usage, unused } from '../../../kernel/policy/limits.ts';
import { readPast } from '../../../ledger/admission/histories.ts';
import { type Decided, decideAndCommit, outdated } from '../../../ledger/commit.ts';
import { fromMs, statement } from '../../../ledger/db/statement.ts';
import { newId } from '../../../ledger/ids.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import { makeRoom, readUsages } from '../../../ledger/limits/usage.ts';
import { ownerFor } from '../../../ledger/queries/owner.ts';
import { readRecords } from '../../../ledger/records.ts';
import { checkPlan } from '../kernel/check.ts';
import { consultPlans, flowRefusal, type PlanRuling } from '../kernel/history.ts';
import { draftPlan, type PlanOrigin, type PlanRecord } from '../kernel/plan.ts';
import { readPlanHistory } from './read.ts';

/** What one round loads can reveal more keys, through the results of steps that were done before. Most plans take three. */
const checkRoundsMax = 8;

const insert = `
  with plan as (
    insert into intentd.plans (
      id, key, place, tenant, agent, flow, follows, policy, traceparent, digests, inherited, reason, status,
      created_at, updated_at, due_at, undo, "user", user_digest)
    select id, key, sequence, tenant, agent, flow, follows, policy, traceparent, digests, inherited, reason, status,
      ${fromMs('"createdAt"')}, ${fromMs('"createdAt"')}, now(), undo, "user", "userDigest"
    from json_to_record($1::text::json) as r(
      id text, key text, sequence integer, tenant text, agent text, flow text, follows text, policy text, traceparent text,
      digests json, inherited json, reason text, status text, "createdAt" float8, undo json, "user" text, "userDigest" text)
    returning id
  )
  insert into intentd.plan_steps (plan_id, n, id, action, draft)
  select plan.id, step.* from plan, json_to_recordset($2::text::json) as step(n integer, id text, action text, draft json)`;

interface PlanSubmitter {
  principal: Principal;
  catalog: Catalog;
  traceparent: string | null;
}

type Recorded = Exclude<PlanRuling, { is: 'new' }> | { is: 'new'; plan: PlanRecord };

export function recordPlan(ledger: Ledger, request: PlanRequest, submitter: PlanSubmitter): Promise<Recorded> {
  return recordUnder(ledger, request, submitter, async (origin) => {
    const plan = draftPlan(request, origin);
    return (await check(ledger, plan, submitter)) ?? plan;
  });
}

type Wanted = Pick<PlanRequest, 'key' | 'flow' | 'retry_of'> & { dryRun?: boolean };

/** Records what `draft` gives, unless the key has a plan. The unique index decides between two that race. */
export function recordUnder(
  ledger: Ledger,
  wanted: Wanted,
  submitter: PlanSubmitter,
  draft: (origin: PlanOrigin) => Promise<PlanRecord | Problem>,
): Promise<Recorded> {
  const { sql, salt, clock } = ledger;
  const retryOf = wanted.retry_of || null;
  const consult = async () =>
    consultPlans(await readPlanHistory(ledger, ownerFor(submitter.principal, salt), wanted.key, retryOf), retryOf);

  return decideAndCommit(ledger, async (): Promise<Decided<Recorded>> => {
    const ruling = await consult();
    if (ruling.is !== 'new') return { answer: () => ruling };
    const lostFlow = flowRefusal(ruling.replaces, wanted, salt);
    if (lostFlow) return { answer: () => ({ is: 'refused', problem: lostFlow }) };

    const now = clock.now();
    const drafted = await draft({ ...submitter, id: newId('plan', now), salt, now, replaces: ruling.replaces });
    if ('code' in drafted) {
      // A plan that took the key meanwhile comes first. Its own steps may be what the check ran into.
      const isTaken = (await consult()).is !== 'new';
      return { answer: () => (isTaken ? outdated : { is: 'refused', problem: drafted }) };
    }
    const { steps, ...plan } = drafted;
    const numbered = steps.map((step, n) => ({ ...step, n }));
    const statements = [statement(sql, insert, JSON.stringify(plan), JSON.stringify(numbered))];
    return {
      writes: wanted.dryRun ? undefined : { statements, accepts: true },
      answer: () => ({ is: 'new', plan: drafted }),
    };
  });
}

async function check(ledger: Ledger, plan: PlanRecord, { principal, catalog }: PlanSubmitter): Promise<Problem | null> {
  const histories = new Map<string, History>();
  const usages = new Map<string, Usage>();
  const records = await readRecords(ledger, plan.inherited);
  const facts = {
    principal,
    catalog,
    ledgerId: ledger.id,
    salt: ledger.salt,
    now: plan.createdAt,
    records,
    histories,
    usages,
  };

  for (let round = 1; ; round++) {
    const { problem, unloaded, buckets } = checkPlan(plan, facts);
    const unread = buckets.filter((bucket) => !usages.has(bucket));
    if (unloaded.length + unread.length === 0 || round === checkRoundsMax) {
      // Totals include shares that are spent, until someone wants their room.
      const freed =
        problem?.code === 'limit_exceeded' && (await makeRoom(ledger, new Map(buckets.map((bucket) => [bucket, 0n]))));
      const refusal = freed ? checkPlan(plan, { ...facts, usages: freed }).problem : problem;
      // A refused plan is not recorded, so it tells as much as a dry run does.
      if (refusal) ledger.news.emit('dry_run', othersHolding(histories.values(), plan), plan.agent, { plan: plan.key });
      return refusal;
    }

    const [found, totals] = await Promise.all([
      unloaded.length > 0 ? readPast(ledger, unloaded) : null,
      readUsages(ledger, unread),
    ]);
    for (const key of unloaded.flatMap(({ key, needs }) => [key, ...needs.flatMap((need) => need.key ?? [])])) {
      histories.set(key, found?.histories.get(key) ?? emptyHistory);
    }
    for (const bucket of unread) usages.set(bucket, totals.get(bucket) ?? unused);
  }
}
