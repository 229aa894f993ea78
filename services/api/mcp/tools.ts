import { z } from 'zod';
import type { JsonObject } from '../../contract/json.ts';
import type { ToolDefinition } from '../../contract/offered-schema.ts';
import { problem } from '../../contract/problem.ts';
import {
  actionTool,
  getReceiptTool,
  intentOfCall,
  listReceiptsTool,
  queryOfCall,
  waitOfCall,
} from '../../contract/tool.ts';
import { undoOfCall, undoTool, undoToolName } from '../../contract/undo-tool.ts';
import { runsInCaller } from '../../kernel/catalog.ts';
import { actionsFor } from '../../kernel/policy/visibility.ts';
import { didYouMean } from '../../kernel/text/suggest.ts';
import { conform } from '../body.ts';
import type { Caller } from '../caller.ts';
import type { Api } from '../context.ts';
import { getReceipt, listReceipts } from '../receipts.ts';
import { Refusal } from '../reply.ts';
import { summaryOf } from '../routes/intents.ts';
import { filterOf } from '../routes/receipts.ts';
import { type SubmitOptions, submitIntent } from '../submit.ts';
import { undoReceipt } from '../undo.ts';

const GetReceiptArguments = z.strictObject({ id: z.string(), wait: z.unknown().optional() });

export function toolsFor(
  { principal, catalog }: Caller,
  intentAs?: string,
): (ToolDefinition & { annotations: JsonObject })[] {
  const changes = (idempotentHint: boolean) => ({ readOnlyHint: false, idempotentHint });
  const reads = { readOnlyHint: true, openWorldHint: false };
  const offered = actionsFor(principal, catalog).map(summaryOf);
  const undo = undoTool(offered);
  return [
    ...offered
      .filter(({ runs_in }) => runs_in !== 'caller')
      .map((action) => ({
        ...actionTool(action, offered, intentAs),
        annotations: changes(action.key !== 'none' || action.guarantee === 'idempotent'),
      })),
    ...[getReceiptTool, listReceiptsTool].map((tool) => ({ ...tool, annotations: reads })),
    ...(undo ? [{ ...undo, annotations: changes(true) }] : []),
  ];
}

/** Gives what the REST route would, and throws a problem as a `Refusal`. */
export async function callTool(
  api: Api,
  caller: Caller,
  name: string,
  args: JsonObject,
  { intentAs, ...options }: SubmitOptions & { intentAs?: string },
): Promise<object> {
  if (name === getReceiptTool.name) {
    const { id } = conform(GetReceiptArguments, args, 'call');
    return getReceipt(api, caller, id, Math.min(waitOfCall(args), options.waitSeconds));
  }
  if (name === listReceiptsTool.name) return listReceipts(api, caller, filterOf(queryOfCall(args)));
  if (name === undoToolName) {
    const call = undoOfCall(args);
    if ('code' in call) throw new Refusal(call);
    return (call.of === 'flow' ? api.undoFlow : undoReceipt)(api, caller, call.name, call.body, options);
  }

  // Search all actions, even those hidden from this agent: a refusal must be recorded, and its earlier intent replayed.
  for (const action of caller.catalog.actions.values()) {
    // Only its guard can run an action that runs in its caller.
    if (action.tool !== name || runsInCaller(action)) continue;
    const intent = intentOfCall(summaryOf(action), args, intentAs);
    return submitIntent(api, caller, intent, options);
  }
  const names = toolsFor(caller).map((tool) => tool.name);
  const detail = `There is no tool ${JSON.stringify(name.slice(0, 200))}.${didYouMean(name, names)}`;
  throw new Refusal(problem('unknown_action', detail));
}
