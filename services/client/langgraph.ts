import { ToolMessage } from '@langchain/core/messages';
import { DynamicStructuredTool, type StructuredToolInterface, type ToolRunnableConfig } from '@langchain/core/tools';
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import { interopParseAsync, isInteropZodSchema } from '@langchain/core/utils/types';
import type { JsonObject } from '../contract/json.ts';
import { GuardError, messageOf, NoEffect } from './guard/errors.ts';
import {
  type GuardFor,
  type GuardToolsOptions,
  guardNamed,
  loadTools,
  type ToolOptions,
  toldToModel,
} from './toolset.ts';

export type { GuardToolsOptions, ToolOptions };

type Fields = Pick<DynamicStructuredTool, 'name' | 'description' | 'func'> & { returnDirect?: boolean };

/**
 * LangChain would refuse a mistake such as "4999" without naming the field. The model is shown the real schema, and the
 * call goes unchecked to intentd, which repairs it or says what is wrong.
 */
function uncheckedTool(fields: Fields, schema: object): DynamicStructuredTool {
  const shown = new DynamicStructuredTool({ ...fields, schema }) as DynamicStructuredTool;
  const unchecked = new DynamicStructuredTool({ ...fields, schema: { type: 'object' } }) as DynamicStructuredTool;
  shown.call = unchecked.call.bind(unchecked);
  return shown;
}

/** Tools for LangGraph.js and LangChain: for `ToolNode`, `createAgent` and `bindTools`. */
export async function intentdTools(options: ToolOptions): Promise<DynamicStructuredTool[]> {
  const tools = await loadTools(options);
  return tools.map(({ name, description, inputSchema, call }) => {
    const func = async (args: unknown, _run?: unknown, config?: ToolRunnableConfig) =>
      JSON.stringify(await call(args, config?.signal));
    return uncheckedTool({ name, description, func }, inputSchema);
  });
}

/** LangGraph's `interrupt` throws, and must reach the graph. */
const isForGraph = (error: unknown): boolean => error instanceof Error && 'is_bubble_up' in error;

function guarded(tool: StructuredToolInterface, guardFor: GuardFor): DynamicStructuredTool {
  const { name, description, schema, returnDirect } = tool;
  const guard = guardFor({ name, description, schema: toJsonSchema(schema) as JsonObject });

  const func: Fields['func'] = async (args, run, config: ToolRunnableConfig = {}) => {
    let message: ToolMessage | undefined;
    async function work(params: JsonObject, { signal }: { signal: AbortSignal }): Promise<unknown> {
      if (isInteropZodSchema(schema)) {
        await interopParseAsync(schema, params).catch((error) => Promise.reject(new NoEffect(messageOf(error))));
      }
      const output = await tool.invoke(params, { ...config, signal, callbacks: run?.getChild() });
      if (!ToolMessage.isInstance(output)) return output;
      if (output.status === 'error') throw new Error(output.text);
      message = output;
      return output.content;
    }
    try {
      const result = await guard.call(args, work, config.signal);
      // The message itself, which may have an artifact.
      return message ?? result;
    } catch (error) {
      if (error instanceof GuardError && isForGraph(error.cause)) throw error.cause;
      return toldToModel(error);
    }
  };
  return uncheckedTool({ name, description, func, returnDirect }, guard.schema);
}

/** The same tools of LangGraph.js or LangChain, of which those under `guards` now run only when intentd grants it. */
export async function guardTools(
  tools: readonly StructuredToolInterface[],
  options: GuardToolsOptions,
): Promise<StructuredToolInterface[]> {
  return guardNamed(tools, ({ name }) => name, options, guarded);
}
