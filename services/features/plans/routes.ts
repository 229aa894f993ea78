import { conform, readJson } from '../../api/body.ts';
import type { Call } from '../../api/context.ts';
import { queryOf, traceparent, waitSeconds } from '../../api/headers.ts';
import { listQuery } from '../../api/paging.ts';
import { json, submitted } from '../../api/reply.ts';
import { everyRole, idOf, type Route } from '../../api/route.ts';
import { admissionProblems, gives, submittedHeaders, waits } from '../../api/route-shapes.ts';
import { readUndo, undoing } from '../../api/routes/undo.ts';
import {
  FlowUndoDryRun,
  FlowUndoRequest,
  Plan,
  PlanFilter,
  PlanList,
  PlanRequest,
  SubmittedPlan,
} from '../../contract/plan.ts';
import { getPlan, listPlans, type PlanApi, submitPlan } from './requests.ts';
import { undoFlow } from './undo-flow.ts';

export function planRoutes(api: PlanApi): Route[] {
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
    {
      ...undoing,
      id: 'undoFlow',
      path: '/v1/flows/{flow}/undo',
      tag: 'plans',
      summary: 'Undo all that one agent did in a flow, newest first, as a plan.',
      body: FlowUndoRequest,
      replies: {
        200: {
          description: 'The final plan, or a dry run.',
          body: SubmittedPlan.or(FlowUndoDryRun),
          headers: submittedHeaders,
        },
        202: { description: 'The plan, not yet final.', body: SubmittedPlan, headers: submittedHeaders },
      },
      problems: ['cannot_undo', 'invalid_reference'],
      async handle(call, caller) {
        const answer = await undoFlow(api, caller, call.req.param('flow') ?? '', ...(await readUndo(call)));
        return 'dry_run' in answer ? json(answer) : submitted('/v1/plans', answer);
      },
    },
  ];
}

const filterOf = (call: Call): PlanFilter => conform(PlanFilter, listQuery(queryOf(call, ['status'])), 'query');
