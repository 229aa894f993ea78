// The tool by which a model undoes its own work. The client loads this file, so it imports no zod.

import { brief, briefPlan, briefWithRequest } from './brief.ts';
import type { DryRun } from './intent.ts';
import type { JsonObject } from './json.ts';
import type { ToolDefinition } from './offered-schema.ts';
import type { ActionSummary } from './operations.ts';
import type { FlowUndoDryRun, SubmittedPlan } from './plan.ts';
import type { Problem } from './problem.ts';
import type { Next, SubmittedReceipt } from './receipt.ts';

/** An action's name starts with a letter, so no action's tool can have this name. */
export const undoToolName = '_undo';

/** An undo passes policy as an intent of the same agent, so the agent must have that action too. */
export const canBeUndone = ({ undo }: ActionSummary, offered: readonly ActionSummary[]): boolean =>
  offered.some(({ action }) => action === undo);

const description = [
  'Take back what you did with another tool: one call by its `receipt`, or all the calls of a task by its `flow`, newest first.',
  'This acts in the real world, so use it only when that work is no longer wanted. To see what it would do, set `dry_run`.',
  'Calling again is safe: it returns the first undo, and nothing is undone twice.',
  "Only the status `succeeded` means that it was undone. Do what the reply's `next.message` says.",
].join(' ');

/** Null if none of the offered actions can be undone. `flow` is one that the application sets on every intent. */
export function undoTool(offered: readonly ActionSummary[], flow?: string): ToolDefinition | null {
  if (!offered.some((action) => canBeUndone(action, offered))) return null;
  const text = (about: string) => ({ type: 'string', description: about });
  const properties = {
    receipt: text('The id of the receipt to undo, such as rcpt_… Give this or `flow`.'),
    flow: { ...text('The flow whose calls are all to be undone.'), ...(flow && { enum: [flow] }) },
    through: text('With `flow`, only after an earlier undo of it: the newest receipt to undo.'),
    reason: text('Why, in a sentence, for the people who review and audit.'),
    retry_of: text('Only when `next.with` of an earlier undo offered it.'),
    dry_run: { type: 'boolean', description: 'Only show what would be undone.' },
  };
  return { name: undoToolName, description, inputSchema: { type: 'object', properties, additionalProperties: false } };
}

export interface UndoCall {
  of: 'receipt' | 'flow';
  name: string;
  /** The body of the route, which checks it. */
  body: JsonObject;
}

/** Models fill unused members with null or "", and quote booleans. A call that is not clear undoes nothing. */
export function undoOfCall(args: JsonObject): UndoCall | Problem {
  const given = Object.entries(args).filter(([, value]) => value !== null && value !== '');
  const { receipt, flow, ...body } = Object.fromEntries(given);
  if (body.dry_run === 'true' || body.dry_run === 'false') body.dry_run = body.dry_run === 'true';
  if (typeof receipt === 'string' && flow === undefined) return { of: 'receipt', name: receipt, body };
  if (typeof flow === 'string' && receipt === undefined) return { of: 'flow', name: flow, body };
  return {
    type: 'urn:intentd:problem:malformed_request',
    title: 'Malformed request',
    status: 400,
    code: 'malformed_request',
    detail: 'Give either `receipt` or `flow`, as a string, and not both.',
    next: { do: 'revise', message: 'Nothing was undone. Correct the call; list_receipts shows what you have done.' },
  };
}

export type UndoAnswer = SubmittedReceipt | SubmittedPlan | DryRun | FlowUndoDryRun | Problem;

const afterDryRun: Next = {
  do: 'continue',
  message: 'This was a dry run, and nothing was undone. To undo it, call again without dry_run.',
};

/** The model did not write the undo, so it is shown the undo's action and params. */
export function briefUndo(answer: UndoAnswer): object {
  if ('code' in answer) return brief(answer);
  if (!('dry_run' in answer)) return 'steps' in answer ? briefPlan(answer) : briefWithRequest(answer);
  const { would } = answer;
  if ('code' in would || would.replayed) return { dry_run: true, would: briefUndo(would) };
  // It was not recorded, so its id leads nowhere, and its own `next` would say that it is under way.
  const shown =
    'steps' in would
      ? { steps: would.steps.map(({ action, undoes }) => ({ action, undoes })), left: would.left }
      : { action: would.action, params: would.params, status: would.status };
  return { dry_run: true, would: shown, next: afterDryRun };
}
