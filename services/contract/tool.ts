// How actions look to a model, over MCP and in the adapters alike. The client loads this file, so it imports no zod.

import type { Json, JsonObject } from './json.ts';
import { isJsonObject, objectAt } from './objects.ts';
import { offeredSchema, type ToolDefinition } from './offered-schema.ts';
import type { ActionSummary } from './operations.ts';
import { canBeUndone, undoToolName } from './undo-tool.ts';

/** Under the 30 s after which many MCP clients and proxies give up on a call. */
export const toolWaitSeconds = 25;

/** Receipts are long, and a model pays for each one that it reads. */
const toolPageSize = 20;

const intentMembers: Record<string, string> = {
  flow: 'An id that ties together the calls of one task.',
  reason: 'Why, in a sentence, for the people who review and audit.',
  retry_of: 'Only when `next.with` offered it: the receipt, ended with no effect, to try anew.',
  repeat_of:
    'Only when the user wants the effect once more, or again after it was undone or replaced: the receipt that `next.with` names.',
};

export const intentSchema: JsonObject = {
  type: 'object',
  description: 'About the call itself. Usually left out.',
  properties: Object.fromEntries(
    Object.entries(intentMembers).map(([name, description]) => [name, { type: 'string', description }]),
  ),
  additionalProperties: false,
};

function listed(names: readonly string[]): string {
  return names.map((name) => `\`${name}\``).join(', ');
}

function identityOf({ key, cosmetic, guarantee }: ActionSummary): string {
  if (key === 'none') {
    const caution = guarantee === 'idempotent' ? '' : ' After a timeout, look in list_receipts before you call again.';
    return `Every call is carried out, however often it is made: a retry is not recognized.${caution}`;
  }
  if (key !== 'all') return `It is identified by ${listed(key)}: use the real values, and never change them to retry.`;
  const fields = cosmetic.length > 0 ? `all its fields but ${listed(cosmetic)}` : 'all its fields';
  return `It is identified by ${fields}: to retry, send exactly the same values.`;
}

const retryAdvice =
  'Calling again is safe, after a timeout or an error too: it returns the first receipt, and nothing happens twice.';

function replacementOf(action: ActionSummary, offered: readonly ActionSummary[]): string[] {
  const others = offered.filter((other) => other.action !== action.action && action.replaces.includes(other.action));
  const notes = [
    action.replaces.includes(action.action) &&
      'A call with the same identity and other values replaces the earlier one.',
    others.length > 0 && `It replaces what ${listed(others.map(({ tool }) => tool))} did for the same identity.`,
  ];
  return notes.filter((note) => note !== false);
}

function repetitionOf(action: ActionSummary, offered: readonly ActionSummary[], intentAs: string): string[] {
  if (action.key === 'none') return [];
  const supersedesIt = (other: ActionSummary) => other.undo === action.action || other.replaces.includes(action.action);
  if (action.superseded === 'run') {
    return [
      'Repeating the latest call is safe: it returns its receipt. But a call that was since undone or replaced is carried out again at once, so never retry an older call after a newer one.',
    ];
  }
  if (!action.undo && ![action, ...offered].some(supersedesIt)) return [retryAdvice];
  return [
    retryAdvice,
    `If it was since undone or replaced, the reply is \`intent_superseded\` and nothing is done. Only if it is then wanted again, call again with that reply's \`next.with\` as \`${intentAs}\`.`,
  ];
}

/**
 * `offered` is all the actions that the model has. `intentAs` renames `_intent`, and a param of that name takes
 * precedence, here and in `intentOfCall`.
 */
export function actionTool(
  action: ActionSummary,
  offered: readonly ActionSummary[],
  intentAs = '_intent',
): ToolDefinition {
  const advice = [
    identityOf(action),
    ...replacementOf(action, offered),
    ...repetitionOf(action, offered, intentAs),
    ...(canBeUndone(action, offered) ? [`To take it back, give its receipt's id to \`${undoToolName}\`.`] : []),
    "Only the status `succeeded` means that it was done. Do what the reply's `next.message` says.",
  ];
  const params = offeredSchema(action.params);
  const declared = objectAt(params, 'properties');
  const properties = Object.hasOwn(declared, intentAs) ? declared : { ...declared, [intentAs]: intentSchema };
  return {
    name: action.tool,
    description: `${action.description.trim()}\n\n${advice.join(' ')}`.trim(),
    inputSchema: { ...params, type: 'object', properties },
  };
}

export const getReceiptTool: ToolDefinition = {
  name: 'get_receipt',
  description: 'Read the receipt of an earlier call, to learn whether it was done. This changes nothing.',
  inputSchema: {
    type: 'object',
    properties: {
      id: { type: 'string', description: "The receipt's id, such as rcpt_…" },
      wait: { type: 'integer', minimum: 0, description: `Seconds to wait for its end, at most ${toolWaitSeconds}.` },
    },
    required: ['id'],
    additionalProperties: false,
  },
};

export const listReceiptsTool: ToolDefinition = {
  name: 'list_receipts',
  description:
    'List your own receipts, newest first, to learn what was already done. There may be more while next_cursor is set. This changes nothing.',
  inputSchema: {
    type: 'object',
    properties: {
      about: { type: 'string', description: 'The value of an identifying field, such as an order id.' },
      action: { type: 'string', description: "An action's name as receipts give it, such as payments.charge." },
      status: { type: 'string', description: 'Statuses separated by commas, such as held,unknown.' },
      flow: { type: 'string' },
      since: { type: 'string', format: 'date-time' },
      limit: { type: 'integer', minimum: 1, maximum: 500, description: `Default ${toolPageSize}.` },
      cursor: { type: 'string', description: 'The `next_cursor` of the page before.' },
    },
    additionalProperties: false,
  },
};

/** Models send an object as a JSON string, and "" for nothing. */
function unquoted(text: string): Json {
  try {
    return text === '' ? null : JSON.parse(text);
  } catch {
    return text;
  }
}

/**
 * The body of `POST /v1/intents` for a tool call. Whatever does not belong under `_intent` is passed on under a name
 * that the envelope's own check refuses, so that it can neither be lost nor stand in for `action` or `params`.
 */
export function intentOfCall(
  { action, params: schema }: Pick<ActionSummary, 'action' | 'params'>,
  args: JsonObject,
  intentAs = '_intent',
): JsonObject {
  if (!Object.hasOwn(args, intentAs) || Object.hasOwn(objectAt(schema, 'properties'), intentAs))
    return { action, params: args };
  const { [intentAs]: sent = null, ...params } = args;
  const about = typeof sent === 'string' ? unquoted(sent) : sent;
  if (about === null) return { action, params };
  if (!isJsonObject(about)) return { action, params, [`${intentAs} (it must be an object)`]: about };
  const members = Object.entries(about)
    .filter(([, value]) => value !== null && value !== '')
    .map(([name, value]) => [Object.hasOwn(intentMembers, name) ? name : `${intentAs}.${name}`, value]);
  return { action, params, ...Object.fromEntries(members) };
}

/** The query of `GET /v1/receipts` for a call of `list_receipts`. Models fill unused members with null or "". */
export function queryOfCall(args: JsonObject): Record<string, string> {
  const given = Object.entries(args).filter(([, value]) => value !== null && value !== '');
  return { limit: String(toolPageSize), ...Object.fromEntries(given.map(([name, value]) => [name, String(value)])) };
}

/** The seconds that a call of `get_receipt` waits. */
export function waitOfCall({ wait }: JsonObject): number {
  return Math.min(Math.max(Math.floor(Number(wait)) || 0, 0), toolWaitSeconds);
}
