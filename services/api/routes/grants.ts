import { parseExactJson } from '../../contract/exact-json.ts';
import { DeliveryRequest, ExtendedReceipt, ExtendRequest, ReportRequest } from '../../contract/grant.ts';
import type { Json } from '../../contract/json.ts';
import { problem } from '../../contract/problem.ts';
import { Receipt } from '../../contract/receipt.ts';
import { conform, readBytes, readJson } from '../body.ts';
import type { Api, Call } from '../context.ts';
import { findRecord } from '../receipts.ts';
import { json, Refusal } from '../reply.ts';
import { idOf, type Route } from '../route.ts';
import { gives } from '../route-shapes.ts';

/** Not strictly, as an intent is read: a success must be recorded whatever its result holds. */
async function readReport(call: Call): Promise<Json> {
  const value = parseExactJson(new TextDecoder().decode(await readBytes(call)));
  if (value === undefined) throw new Refusal(problem('malformed_request', 'The body is not JSON.'));
  return value;
}

export function grantRoutes(api: Api): Route[] {
  const { grants } = api;
  return [
    {
      id: 'extendGrant',
      method: 'POST',
      path: '/v1/receipts/{id}/extend',
      roles: ['agent'],
      tag: 'intents',
      summary: 'Renew the lease of a grant whose function is still running. For its grantee.',
      body: ExtendRequest,
      replies: gives(ExtendedReceipt, 'The receipt, and the grant with its new deadline.'),
      problems: ['already_decided'],
      async handle(call, caller) {
        const { grant } = conform(ExtendRequest, (await readJson(call)).value);
        return json(await grants.extend(caller, idOf(call), grant));
      },
    },
    {
      id: 'reportGrant',
      method: 'POST',
      path: '/v1/receipts/{id}/report',
      roles: ['agent'],
      tag: 'intents',
      summary: 'Tell what became of a grant. For its grantee. Sending it again is safe.',
      body: ReportRequest,
      replies: gives(Receipt, 'The receipt after the report.'),
      handle: async (call, caller) =>
        json(await grants.report(caller, idOf(call), conform(ReportRequest, await readReport(call)))),
    },
    {
      id: 'noteDelivery',
      method: 'POST',
      path: '/v1/receipts/{id}/delivery',
      roles: ['agent'],
      tag: 'intents',
      summary: 'Tell who got the answer to a call, or no longer waits for it. Sending it again is safe.',
      body: DeliveryRequest,
      replies: gives(Receipt, 'The receipt.'),
      async handle(call, caller) {
        const told = conform(DeliveryRequest, (await readJson(call)).value);
        return json(await grants.noteDelivery(caller, () => findRecord(api, caller, idOf(call)), told));
      },
    },
  ];
}
