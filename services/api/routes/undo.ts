import { DryRun, UndoRequest } from '../../contract/intent.ts';
import { SubmittedReceipt } from '../../contract/receipt.ts';
import { readJson } from '../body.ts';
import type { Api, Call } from '../context.ts';
import { traceparent, waitSeconds } from '../headers.ts';
import { json, submitted } from '../reply.ts';
import { idOf, type Route } from '../route.ts';
import { admissionProblems, submittedHeaders, waits } from '../route-shapes.ts';
import { undoReceipt } from '../undo.ts';

/** What the routes that undo a receipt and a flow have in common. */
export const undoing = { method: 'POST', roles: ['agent', 'operator'], bodyOptional: true, ...waits } as const;

export async function readUndo(call: Call) {
  const { value, bytes } = await readJson(call, {});
  return [value, { bytes, waitSeconds: waitSeconds(call), traceparent: traceparent(call) }] as const;
}

export function undoRoutes(api: Api): Route[] {
  return [
    {
      ...undoing,
      id: 'undoReceipt',
      path: '/v1/receipts/{id}/undo',
      tag: 'receipts',
      summary: "Submit a success's undo, as an intent of its agent. For its submitter or an operator.",
      body: UndoRequest,
      replies: {
        200: {
          description: "The undo's final receipt, or a dry run.",
          body: SubmittedReceipt.or(DryRun),
          headers: submittedHeaders,
        },
        202: { description: "The undo's receipt, not yet final.", body: SubmittedReceipt, headers: submittedHeaders },
      },
      problems: admissionProblems,
      async handle(call, caller) {
        const answer = await undoReceipt(api, caller, idOf(call), ...(await readUndo(call)));
        return 'dry_run' in answer ? json(answer) : submitted('/v1/receipts', answer);
      },
    },
  ];
}
