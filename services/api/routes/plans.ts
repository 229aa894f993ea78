import { PlanFilter } from '../../contract/plan.ts';
import { conform, readJson } from '../body.ts';
import type { Api, App, Call } from '../context.ts';
import { queryOf, traceparent, waitSeconds } from '../headers.ts';
import { getPlan, listPlans, submitPlan } from '../plans.ts';
import { json } from '../reply.ts';
import { anyone, guarded } from '../route.ts';
import { idOf } from './receipts.ts';

export function planRoutes(app: App, api: Api): void {
  app.post(
    '/v1/plans',
    guarded(api, ['agent'], async (call, caller) => {
      const { value } = await readJson(call);
      const plan = await submitPlan(api, caller, value, {
        waitSeconds: waitSeconds(call),
        traceparent: traceparent(call),
      });
      const headers: Record<string, string> = { location: `/v1/plans/${plan.id}` };
      if (plan.replayed) headers['idempotent-replayed'] = 'true';
      return json(plan, plan.final ? 200 : 202, headers);
    }),
  );

  app.get(
    '/v1/plans',
    guarded(api, anyone, async (call, caller) => json(await listPlans(api, caller, filterOf(call)))),
  );

  app.get(
    '/v1/plans/:id',
    guarded(api, anyone, async (call, caller) => json(await getPlan(api, caller, idOf(call), waitSeconds(call)))),
  );
}

function filterOf(call: Call): PlanFilter {
  const { status, limit, ...rest } = queryOf(call, ['status']);
  const filter = {
    ...rest,
    status: status?.split(','),
    limit: limit !== undefined && /^\d+$/.test(limit) ? Number(limit) : limit,
  };
  return conform(PlanFilter, filter, 'query');
}
