import { asSchema, jsonSchema, type Tool, type ToolSet, tool } from 'ai';
import type { JsonObject } from '../contract/json.ts';
import { isJsonObject } from '../contract/objects.ts';
import { NoEffect } from './guard/errors.ts';
import {
  type GuardFor,
  type GuardToolsOptions,
  guardNamed,
  loadTools,
  type ToolOptions,
  toldToModel,
} from './toolset.ts';

export type { GuardToolsOptions, ToolOptions };

/** Tools for the Vercel AI SDK. The schema is shown and not enforced here: intentd repairs a model's type mistakes. */
export async function intentdTools(options: ToolOptions): Promise<ToolSet> {
  const tools = await loadTools(options);
  return Object.fromEntries(
    tools.map(({ name, description, inputSchema, strict, call }) => [
      name,
      tool({
        description,
        inputSchema: jsonSchema(inputSchema),
        strict,
        execute: (args, { abortSignal }) => call(args, abortSignal),
      }),
    ]),
  );
}

/** A tool that streams has done its work only at its last output. */
async function lastOf(output: unknown): Promise<unknown> {
  if (typeof output !== 'object' || output === null || !(Symbol.asyncIterator in output)) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}

async function guarded(name: string, tool: Tool, guardFor: GuardFor): Promise<Tool> {
  const { execute, needsApproval, description, strict } = tool;
  if (!execute) throw new TypeError(`${name} has no execute function to guard.`);
  const own = asSchema(tool.inputSchema);
  const guard = guardFor({ name, description, strict, schema: (await own.jsonSchema) as JsonObject });

  /** What the tool's own schema makes of the arguments. intentd records them as the model wrote them. */
  async function parsed(args: unknown): Promise<unknown> {
    const { _intent, ...params } = isJsonObject(args) ? args : {};
    const checked = (await own.validate?.(params)) ?? { success: true, value: params };
    if (!checked.success) throw new NoEffect(checked.error.message);
    return checked.value;
  }
  const validate = (value: unknown) =>
    parsed(value).then(
      () => ({ success: true as const, value }),
      (error: Error) => ({ success: false as const, error }),
    );

  return {
    ...tool,
    inputSchema: jsonSchema(guard.schema, { validate }),
    needsApproval:
      typeof needsApproval === 'function'
        ? async (args, call) => needsApproval(await parsed(args), call)
        : needsApproval,
    execute: (args, call) =>
      guard
        .call(
          args,
          async (params, { signal }) =>
            lastOf(execute.call(tool, await parsed(params), { ...call, abortSignal: signal })),
          call.abortSignal,
        )
        // The SDK shows the model an error's message. A returned value would have to fit the tool's own output.
        .catch((cause) => Promise.reject(new Error(toldToModel(cause), { cause }))),
  } as Tool;
}

/** The same tools of the Vercel AI SDK, of which those under `guards` now run only when intentd grants it. */
export async function guardTools<Tools extends ToolSet>(tools: Tools, options: GuardToolsOptions): Promise<Tools> {
  const entries = await guardNamed<[string, Tool]>(
    Object.entries(tools),
    ([name]) => name,
    options,
    async ([name, tool], guardFor) => [name, await guarded(name, tool, guardFor)],
  );
  return Object.fromEntries(entries) as Tools;
}
