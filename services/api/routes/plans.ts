import { PlanFilter } from '../../contract/plan.ts';
import { conform, readJson } from '../body.ts';
import type { Api, App, Call } from '../context.ts';
import { queryOf, traceparent, waitSeconds } from '../headers.ts';
import { listQuery } from '../paging.ts';
import { getPlan, listPlans, submitPlan } from '../plans.ts';
import { json, submitted } from '../reply.ts';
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
      return submitted('/v1/plans', plan);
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

const filterOf = (call: Call): PlanFilter => conform(PlanFilter, listQuery(queryOf(call, ['status'])), 'query');
