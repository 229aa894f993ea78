import { NoteRequest, ResolveRequest } from '../../contract/operations.ts';
import { Receipt } from '../../contract/receipt.ts';
import { approve, cancel, lastSendAt, reject, resolve } from '../../kernel/execution/operate.ts';
import { toReceipt } from '../../kernel/receipt.ts';
import { conform, readJson } from '../body.ts';
import type { Caller } from '../caller.ts';
import type { Api, Call } from '../context.ts';
import { type Decide, recordDecision } from '../decide.ts';
import { waitSeconds } from '../headers.ts';
import { json } from '../reply.ts';
import { idOf, type Route } from '../route.ts';
import { gives, waits } from '../route-shapes.ts';

/** What the declarations of all four decisions share. */
const decision = {
  tag: 'receipts',
  ...waits,
  replies: gives(Receipt, 'The receipt after the change.'),
  problems: ['already_decided', 'intent_in_progress'],
} as const;

export function decisionRoutes(api: Api): Route[] {
  async function operate(call: Call, caller: Caller, note: string | null, decide: Decide): Promise<Response> {
    const seconds = waitSeconds(call);
    const written = await recordDecision(api, caller, idOf(call), note, decide);
    return json(toReceipt(await api.waiters.wait(written, seconds), caller.catalog, caller.principal.role));
  }

  const withNote = (decide: Decide) => ({
    body: NoteRequest,
    bodyOptional: true as const,
    async handle(call: Call, caller: Caller) {
      const { note } = conform(NoteRequest, (await readJson(call, {})).value);
      return operate(call, caller, note ?? null, decide);
    },
  });

  return [
    {
      id: 'cancelReceipt',
      method: 'POST',
      path: '/v1/receipts/{id}/cancel',
      roles: ['agent', 'operator'],
      summary: 'Withdraw an intent while it is proved to have had no effect. For its submitter or an operator.',
      ...decision,
      ...withNote(cancel),
    },
    {
      id: 'approveReceipt',
      method: 'POST',
      path: '/v1/receipts/{id}/approve',
      roles: ['operator'],
      summary: 'Approve a held intent. For operators.',
      ...decision,
      ...withNote(approve),
    },
    {
      id: 'rejectReceipt',
      method: 'POST',
      path: '/v1/receipts/{id}/reject',
      roles: ['operator'],
      summary: 'Reject a held intent. For operators.',
      ...decision,
      ...withNote(reject),
    },
    {
      id: 'resolveReceipt',
      method: 'POST',
      path: '/v1/receipts/{id}/resolve',
      roles: ['operator'],
      summary: 'Settle an unknown intent. For operators. Each "resend" may cause an effect.',
      ...decision,
      body: ResolveRequest,
      async handle(call, caller) {
        const request = conform(ResolveRequest, (await readJson(call)).value);
        let seenSendAt = request.last_send ? Date.parse(request.last_send) : undefined;
        return operate(call, caller, request.note, (record, operator) => {
          seenSendAt ??= lastSendAt(record);
          return resolve(record, operator, request, seenSendAt);
        });
      },
    },
  ];
}
