import { z } from 'zod';
import { DryRun, IntentRequest } from '../../contract/intent.ts';
import { ActionList, type ActionSummary } from '../../contract/operations.ts';
import { SubmittedReceipt } from '../../contract/receipt.ts';
import type { Action } from '../../kernel/catalog.ts';
import { actionsFor } from '../../kernel/policy/visibility.ts';
import { readJson } from '../body.ts';
import type { Api } from '../context.ts';
import { idempotencyKey, traceparent, waitSeconds } from '../headers.ts';
import { json, submitted } from '../reply.ts';
import { everyRole, type Route } from '../route.ts';
import { admissionProblems, gives, submittedHeaders, waits } from '../route-shapes.ts';
import { submitIntent } from '../submit.ts';

export function intentRoutes(api: Api): Route[] {
  return [
    {
      id: 'submitIntent',
      method: 'POST',
      path: '/v1/intents',
      roles: ['agent'],
      tag: 'intents',
      summary: 'Submit an intent. Sending it again is safe: it gives the same receipt.',
      query: waits.query,
      headers: waits.headers.extend({
        'Idempotency-Key': z.string().optional().describe("Checked before the action's key, and never in its place."),
      }),
      body: IntentRequest,
      replies: {
        200: {
          description: 'The final receipt, or the answer to a dry run.',
          body: z.union([SubmittedReceipt, DryRun]),
          headers: submittedHeaders,
        },
        202: { description: 'The receipt, not yet final.', body: SubmittedReceipt, headers: submittedHeaders },
      },
      problems: [...admissionProblems, 'idempotency_key_reused', 'possible_repeat'],
      async handle(call, caller) {
        const { value, bytes } = await readJson(call);
        const answer = await submitIntent(api, caller, value, {
          bytes,
          waitSeconds: waitSeconds(call),
          idempotencyKey: idempotencyKey(call),
          traceparent: traceparent(call),
          hasLeft: () => call.env.outgoing.destroyed,
        });
        return 'dry_run' in answer ? json(answer) : submitted('/v1/receipts', answer);
      },
    },
    {
      id: 'listActions',
      method: 'GET',
      path: '/v1/actions',
      roles: everyRole,
      tag: 'intents',
      summary: 'List the actions that the caller may use.',
      replies: gives(ActionList, 'Each action with the JSON Schema of its params.'),
      handle: (_call, { principal, catalog }) => json({ data: actionsFor(principal, catalog).map(summaryOf) }),
    },
  ];
}

export function summaryOf({
  name,
  tool,
  description,
  schema,
  key,
  cosmetic,
  guarantee,
  undo,
  replaces,
  superseded,
  execution,
}: Action): ActionSummary {
  return {
    action: name,
    tool,
    description,
    params: schema,
    key: typeof key === 'string' ? key : [...key],
    cosmetic: [...cosmetic],
    guarantee,
    runs_in: execution.connector.type === 'caller' ? 'caller' : 'executor',
    undo: undo?.action ?? null,
    replaces: [...replaces],
    superseded,
  };
}
