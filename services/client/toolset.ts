// What the adapters of all frameworks share: tools made from actions, and guards around a framework's own tools.

import type { JsonObject } from '../contract/json.ts';
import { isJsonObject, objectAt } from '../contract/objects.ts';
import type { ToolDefinition } from '../contract/offered-schema.ts';
import type { Problem } from '../contract/problem.ts';
import {
  actionTool,
  getReceiptTool,
  intentOfCall,
  intentSchema,
  listReceiptsTool,
  queryOfCall,
  toolWaitSeconds,
  waitOfCall,
} from '../contract/tool.ts';
import { briefUndo, undoTool } from '../contract/undo-tool.ts';
import { agentCalls, type Intent } from './agent.ts';
import { GuardError } from './guard/errors.ts';
import { grantCalls } from './guard/grants.ts';
import { type GuardOptions, guardOf, type Work } from './guard/guard.ts';
import type { Reply } from './reply.ts';
import { strictSchema } from './strict-schema.ts';
import { type CallOptions, type ClientOptions, createTransport } from './transport.ts';
import { undoCalls } from './undo.ts';
import { callUndo } from './undo-tool.ts';

interface AdapterOptions extends ClientOptions {
  /** Set on every intent, whatever the model says. */
  flow?: string;
}

export interface ToolOptions extends AdapterOptions {
  /** The names of the actions to offer. Default: all that the token may use. */
  actions?: readonly string[];
  /** Seconds for which a call waits for its receipt to end. Default 25, at most 60. */
  wait?: number;
  /** Offer schemas for strict tool calling, wherever it can express the action's params. */
  strict?: boolean;
}

interface BoundTool extends ToolDefinition {
  strict: boolean;
  /** Gives the receipt or the problem. Both tell the model what to do next, which a thrown error would not. */
  call(args: unknown, signal: AbortSignal | undefined): Promise<object>;
}

function argumentsOf(tool: string, args: unknown): JsonObject {
  if (!isJsonObject(args)) throw new TypeError(`The arguments of ${tool} must be a JSON object.`);
  return args;
}

function intentOf(action: Parameters<typeof intentOfCall>[0], args: JsonObject, { flow }: AdapterOptions): Intent {
  return { ...intentOfCall(action, args), ...(flow === undefined ? {} : { flow }) } as Intent;
}

function refusal(problem: Problem): Error {
  return new Error(`intentd did not list its actions: ${problem.detail}`, { cause: problem });
}

/** What each adapter wraps: a tool for each action, the two that read receipts, and the one that undoes. */
export async function loadTools(options: ToolOptions): Promise<BoundTool[]> {
  const { flow, wait = toolWaitSeconds } = options;
  const send = createTransport(options);
  const client = agentCalls<Record<string, object>>(send);
  const listed = await client.actions();
  if (listed.problem) throw refusal(listed.problem);

  // Only a guard runs an action that runs in its caller.
  const runnable = listed.data.data.filter(({ runs_in }) => runs_in !== 'caller');
  const local = listed.data.data.find((each) => !runnable.includes(each) && options.actions?.includes(each.action));
  if (local) throw new Error(`${local.action} runs in its caller. Give its function to guardTools.`);
  const usable = runnable.map(({ action }) => action);
  const missing = options.actions?.filter((name) => !usable.includes(name)) ?? [];
  if (missing.length > 0) {
    throw new Error(`This token may not use ${missing.join(', ')}. It may use: ${usable.join(', ') || 'nothing'}.`);
  }

  function bind(tool: ToolDefinition, act: (args: JsonObject, options: CallOptions) => Promise<Reply<object>>) {
    const strict = options.strict ? strictSchema(tool.inputSchema) : null;
    const call: BoundTool['call'] = async (args, signal) => {
      const reply = await act(argumentsOf(tool.name, args), { signal });
      return reply.problem ?? reply.data;
    };
    return { ...tool, inputSchema: strict ?? tool.inputSchema, strict: strict !== null, call };
  }

  const offered = listed.data.data.filter(({ action }) => options.actions?.includes(action) ?? true);
  const undo = undoTool(offered, flow);
  const undoing = async (args: JsonObject, call: CallOptions) => ({
    data: briefUndo(await callUndo(undoCalls(send), args, options, { ...call, wait })),
  });
  return [
    ...offered
      .filter((action) => runnable.includes(action))
      .map((action) =>
        bind(actionTool(action, offered), (args, call) =>
          client.submit(intentOf(action, args, options), { ...call, wait }),
        ),
      ),
    bind(getReceiptTool, (args, call) => client.receipt(String(args.id ?? ''), { ...call, wait: waitOfCall(args) })),
    bind(listReceiptsTool, (args, call) =>
      send({ ...call, method: 'GET', path: '/v1/receipts', query: queryOfCall(args) }),
    ),
    ...(undo ? [bind(undo, undoing)] : []),
  ];
}

export interface ToolGuard extends Omit<GuardOptions, 'params' | 'description'> {
  /** Default: the tool's name. */
  action?: string;
}

export interface GuardToolsOptions extends AdapterOptions {
  /** By tool name. Tools that are not named here are left as they are. */
  guards: Record<string, ToolGuard>;
}

interface Described {
  name: string;
  description: string | undefined;
  schema: JsonObject;
  strict?: boolean | undefined;
}

/** The tool's own schema, with `_intent` added. */
function shownSchema({ schema, strict }: Described): JsonObject {
  const _intent = strict ? { anyOf: [strictSchema(intentSchema), { type: 'null' }] } : intentSchema;
  const properties = { ...objectAt(schema, 'properties'), _intent };
  const required: JsonObject = strict ? { required: [schema.required ?? [], '_intent'].flat() } : {};
  return { ...schema, properties, ...required };
}

/** Makes the guard of one tool: the schema to show, and what runs each call's work under a grant. */
export type GuardFor = (tool: Described) => {
  schema: JsonObject;
  call(args: unknown, work: Work<JsonObject, unknown>, signal: AbortSignal | undefined): Promise<unknown>;
};

/** The same tools, with `guarded` applied to those under `guards`. A tool that has no name cannot be guarded. */
export function guardNamed<Tool>(
  tools: readonly Tool[],
  nameOf: (tool: Tool) => string | undefined,
  options: GuardToolsOptions,
  guarded: (tool: Tool, guardFor: GuardFor) => Tool | Promise<Tool>,
): Promise<Tool[]> {
  const names = tools.flatMap((tool) => nameOf(tool) ?? []);
  // A misspelt name would leave its tool unguarded.
  const missing = Object.keys(options.guards).filter((name) => !names.includes(name));
  if (missing.length > 0) {
    throw new TypeError(`There is no tool ${missing.join(', ')} to guard. There are: ${names.join(', ') || 'none'}.`);
  }
  const calls = grantCalls<Record<string, object>>(createTransport(options));

  const guardFor: GuardFor = (tool) => {
    const { name, description, schema: params } = tool;
    if (params.type !== 'object') throw new TypeError(`To be guarded, ${name} must take an object.`);
    const { action = name, ...declared } = options.guards[name] ?? {};
    const run = guardOf(calls, action, { ...declared, description, params });
    return {
      schema: shownSchema(tool),
      call: (args, work, signal) => run(intentOf({ action, params }, argumentsOf(name, args), options), work, signal),
    };
  };
  const isNamed = (name: string | undefined) => name !== undefined && Object.hasOwn(options.guards, name);
  return Promise.all(tools.map(async (tool) => (isNamed(nameOf(tool)) ? guarded(tool, guardFor) : tool)));
}

/** For frameworks that would answer a thrown error by telling the model to try again. */
export function toldToModel(error: unknown): string {
  if (error instanceof GuardError) return error.forModel;
  throw error;
}
