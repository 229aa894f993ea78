import { conform, readJson } from '../../api/body.ts';
import type { Api, Call } from '../../api/context.ts';
import { queryOf, traceparent, waitSeconds } from '../../api/headers.ts';
import { listQuery } from '../../api/paging.ts';
import { json, submitted } from '../../api/reply.ts';
import { everyRole, idOf, type Route } from '../../api/route.ts';
import { admissionProblems, gives, submittedHeaders, waits } from '../../api/route-shapes.ts';
import { Plan, PlanFilter, PlanList, PlanRequest, SubmittedPlan } from '../../contract/plan.ts';
import { getPlan, listPlans, submitPlan } from './requests.ts';

export function planRoutes(api: Api): Route[] {
  return [
    {
      id: 'submitPlan',
      method: 'POST',
      path: '/v1/plans',
      roles: ['agent'],
      tag: 'plans',
      summary: 'Submit steps to run in order. The first plan under a key is the plan.',
      ...waits,
      body: PlanRequest,
      replies: {
        200: { description: 'The final plan.', body: SubmittedPlan, headers: submittedHeaders },
        202: { description: 'The plan, not yet final.', body: SubmittedPlan, headers: submittedHeaders },
      },
      problems: admissionProblems,
      async handle(call, caller) {
        const { value } = await readJson(call);
        const plan = await submitPlan(api, caller, value, {
          waitSeconds: waitSeconds(call),
          traceparent: traceparent(call),
        });
        return submitted('/v1/plans', plan);
      },
    },
    {
      id: 'listPlans',
      method: 'GET',
      path: '/v1/plans',
      roles: everyRole,
      tag: 'plans',
      summary: 'List plans, newest first. An agent lists its own.',
      query: PlanFilter,
      replies: gives(PlanList, 'The plans.'),
      handle: async (call, caller) => json(await listPlans(api, caller, filterOf(call))),
    },
    {
      id: 'getPlan',
      method: 'GET',
      path: '/v1/plans/{id}',
      roles: everyRole,
      tag: 'plans',
      summary: 'Read a plan.',
      ...waits,
      replies: gives(Plan, 'The plan, whatever its status.'),
      handle: async (call, caller) => json(await getPlan(api, caller, idOf(call), waitSeconds(call))),
    },
  ];
}

const filterOf = (call: Call): PlanFilter => conform(PlanFilter, listQuery(queryOf(call, ['status'])), 'query');
