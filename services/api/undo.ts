import { type DryRun, UndoRequest } from '../contract/intent.ts';
import type { Json } from '../contract/json.ts';
import { type FlowUndoDryRun, FlowUndoRequest, type SubmittedPlan } from '../contract/plan.ts';
import { type Problem, problem } from '../contract/problem.ts';
import type { SubmittedReceipt } from '../contract/receipt.ts';
import { draftFlowUndo, flowIntentsMax, flowUndoKey } from '../features/plans/kernel/flow.ts';
import { recordUnder } from '../features/plans/ledger/record.ts';
import { getPlan, show } from '../features/plans/requests.ts';
import type { Principal } from '../kernel/catalog.ts';
import { asAgent } from '../kernel/policy/rules.ts';
import { asksForAnothers, isInTenant } from '../kernel/policy/visibility.ts';
import { toReceipt } from '../kernel/receipt.ts';
import type { IntentRecord } from '../kernel/record.ts';
import { outdatedUndoProblem } from '../kernel/supersession/advice.ts';
import { prepareUndo, undoRequestKey } from '../kernel/supersession/undo.ts';
import { actingFor, isSameUser } from '../kernel/user.ts';
import { readBound } from '../ledger/admission/histories.ts';
import { isId } from '../ledger/ids.ts';
import { readFlowIds } from '../ledger/queries/flow.ts';
import { ownerFor } from '../ledger/queries/owner.ts';
import { readRecords } from '../ledger/records.ts';
import { conform } from './body.ts';
import type { Api, Caller } from './context.ts';
import { findRecord } from './receipts.ts';
import { Refusal } from './reply.ts';
import { admitAndWait, answered, type SubmitOptions } from './submit.ts';

// Asking for an undo, for REST and MCP alike.

export async function undoReceipt(
  api: Api,
  caller: Caller,
  id: string,
  body: Json,
  options: SubmitOptions,
): Promise<SubmittedReceipt | DryRun> {
  const request = conform(UndoRequest, body);
  const record = await findRecord(api, caller, id);
  const { principal } = caller;
  if (principal.role !== 'operator' && principal.id !== record.intent.agent) {
    throw new Refusal(problem('forbidden', 'Only its submitter or an operator may ask for an undo.'));
  }
  return answered(await answerTo(api, caller, record, request, options), request.dry_run);
}

async function answerTo(
  api: Api,
  caller: Caller,
  record: IntentRecord,
  { reason = null, retry_of, dry_run }: UndoRequest,
  options: SubmitOptions,
): Promise<SubmittedReceipt | Problem> {
  const { ledger, waiters } = api;
  const { principal, catalog } = caller;
  const shown = (each: IntentRecord) => toReceipt(each, catalog, principal.role);
  const requestKey = undoRequestKey(record.intent.id, retry_of || null);

  // Asked first, since by now the receipt may be undone or erased, or its `undo` edited.
  const earlier = await readBound(ledger, requestKey);
  if (earlier?.state.supersession) return outdatedUndoProblem(earlier, earlier.state.supersession, shown(earlier));
  if (earlier) {
    const receipt = shown(await waiters.wait(earlier, dry_run ? 0 : options.waitSeconds));
    return { ...receipt, replayed: true, ignored: [], repairs: [] };
  }

  const asked = { askedBy: principal.id, reason, retryOf: retry_of, dryRun: dry_run ?? false, requestKey };
  const { traceparent } = options;
  const prepared = prepareUndo(record, { ...asked, catalog, traceparent, salt: ledger.salt, now: ledger.clock.now() });
  return prepared.ok
    ? admitAndWait(api, caller, prepared.submission, options)
    : { ...prepared.problem, receipt: shown(record) };
}

export async function undoFlow(
  api: Api,
  caller: Caller,
  flow: string,
  body: Json,
  { waitSeconds, traceparent = null }: SubmitOptions,
): Promise<SubmittedPlan | FlowUndoDryRun> {
  const { ledger } = api;
  const request = conform(FlowUndoRequest, body);
  if (flow.includes('\0')) throw new Refusal(problem('malformed_request', 'The flow holds a NUL character.'));
  const principal = ownerOf(caller, request);
  const asked = {
    flow,
    through: request.through || null,
    reason: request.reason || null,
    askedBy: caller.principal.id,
  };
  const wanted = {
    key: flowUndoKey(asked, ledger.salt),
    flow,
    retry_of: request.retry_of,
    dryRun: request.dry_run ?? false,
  };

  const recorded = await recordUnder(
    ledger,
    wanted,
    { principal, catalog: caller.catalog, traceparent },
    async (origin) => {
      const named = isId('rcpt', asked.through ?? '') ? (await api.read(asked.through ?? ''))?.intent : undefined;
      if (
        asked.through &&
        (named?.flow !== flow || named.agent !== principal.id || !isSameUser(principal, named, ledger.salt))
      ) {
        const detail = "It names no receipt of this agent's flow.";
        return problem('invalid_reference', `through cannot be used here. ${detail}`, {
          errors: [{ pointer: '/through', detail }],
        });
      }
      const ids = await readFlowIds(ledger, ownerFor(principal, ledger.salt), flow, asked.through, flowIntentsMax + 1);
      if (ids.length > flowIntentsMax) {
        return problem('too_large', `This flow has more than ${flowIntentsMax} intents. Undo its receipts one by one.`);
      }
      return draftFlowUndo(asked, [...(await readRecords(ledger, ids)).values()], origin);
    },
  );
  if (recorded.is === 'refused') return answered<SubmittedPlan>(recorded.problem, wanted.dryRun);

  if (recorded.is === 'new' && !wanted.dryRun) api.plans.nudge();
  const plan = await (wanted.dryRun
    ? show(api, caller, recorded.plan)
    : getPlan(api, caller, recorded.plan.id, waitSeconds));
  return answered({ ...plan, replayed: recorded.is === 'replay', diverged: false }, wanted.dryRun);
}

/** The agent whose flow it is. Flows of two agents, or for two users, are apart, even under one name. */
function ownerOf({ principal, catalog }: Caller, { agent, user }: FlowUndoRequest): Principal {
  if (principal.role === 'agent') {
    if (!asksForAnothers(principal, { agent: agent || null, user })) return principal;
    throw new Refusal(problem('forbidden', 'An agent may undo only its own flows, for the user of its request.'));
  }
  const owner = catalog.principals.get(agent ?? '');
  if (owner?.role === 'agent' && isInTenant(principal, asAgent(owner).tenant)) return actingFor(owner, user);
  const detail = agent ? 'It names no agent that you may see.' : 'An operator must name the agent whose flow it is.';
  throw new Refusal(problem('malformed_request', detail, { errors: [{ pointer: '/agent', detail }] }));
}
