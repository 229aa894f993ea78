import { ActionName } from '../../contract/files/values.ts';
import { DeclareRequest } from '../../contract/grant.ts';
import { ActionSummary } from '../../contract/operations.ts';
import { type ProblemCode, problem } from '../../contract/problem.ts';
import type { Action } from '../../kernel/catalog.ts';
import { asAgent, mayUse } from '../../kernel/policy/rules.ts';
import { conform, readJson } from '../body.ts';
import type { Caller } from '../caller.ts';
import type { Api } from '../context.ts';
import { json, Refusal } from '../reply.ts';
import type { Route } from '../route.ts';
import { gives } from '../route-shapes.ts';
import { summaryOf } from './intents.ts';

/** A declaration comes from a program's source, so no model can correct it. */
function refusal(code: ProblemCode, detail: string): Refusal {
  const message = 'This tool is not set up, and nothing was done. Do not work around it; tell a person.';
  return new Refusal(problem(code, detail, { next: { do: 'escalate', message } }));
}

const spelled = (key: Action['key']): string =>
  typeof key === 'string' ? key : `[${[...new Set(key.map((path) => path.normalize()))].sort().join(', ')}]`;

async function actionFor(api: Api, caller: Caller, action: string, declared: DeclareRequest): Promise<Action> {
  const known = caller.catalog.actions.get(action);
  if (known) return known;
  if (!api.declare) {
    throw refusal('unknown_action', `The workspace has no file for ${action}. Only "intentd dev" writes one.`);
  }
  const faults = await api.declare({ action, agent: caller.principal.id, declared });
  const added = api.catalog().actions.get(action);
  if (added) return added;
  if (faults.length > 0) throw refusal('malformed_request', `${action} was not written. ${faults.join(' ')}`);
  throw new Refusal(problem('unavailable', `${action} is written, and not yet in force.`, { retry_after: 1 }));
}

export function declarationRoutes(api: Api): Route[] {
  return [
    {
      id: 'declareAction',
      method: 'PUT',
      path: '/v1/actions/{action}',
      roles: ['agent'],
      tag: 'intents',
      summary: "Check a guard's key against its action. Under `intentd dev`, write the action if it has no file.",
      body: DeclareRequest,
      replies: gives(ActionSummary, 'The action as its file has it.'),
      problems: ['unknown_action', 'policy_denied', 'declaration_conflict'],
      async handle(call, caller) {
        const name = call.req.param('action') ?? '';
        const [fault] = ActionName.safeParse(name).error?.issues ?? [];
        if (fault) throw refusal('malformed_request', `This is not an action's name: ${fault.message}.`);
        const declared = conform(DeclareRequest, (await readJson(call)).value);
        const action = await actionFor(api, caller, name, declared);
        if (!mayUse(action, asAgent(caller.principal))) {
          throw refusal('policy_denied', `No rule allows ${caller.principal.id} to use ${name}.`);
        }
        const [ours, theirs] = [spelled(action.key), spelled(declared.key)];
        if (ours === theirs) return json(summaryOf(action));
        throw refusal(
          'declaration_conflict',
          `${action.source.file} has the key ${ours}, and the guard has ${theirs}.`,
        );
      },
    },
  ];
}
