import {
  type FunctionTool,
  getCurrentTraceContext,
  invokeFunctionTool,
  NoopTrace,
  type SpanError,
  type Tool,
  tool,
  withCustomSpan,
  withTraceContext,
} from '@openai/agents';
import type { JsonObject } from '../contract/json.ts';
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

type Schema<Open> = { type: 'object'; properties: Record<string, never>; required: []; additionalProperties: Open };

/** Tools for the OpenAI Agents SDK. As there, strict schemas are the default. */
export async function intentdTools(options: ToolOptions): Promise<Tool[]> {
  const tools = await loadTools({ ...options, strict: options.strict ?? true });
  return tools.map(({ name, description, inputSchema, strict, call }) => {
    const execute = (args: unknown, _context?: unknown, details?: { signal?: AbortSignal }) =>
      call(args, details?.signal);
    return strict
      ? tool({ name, description, execute, strict, parameters: inputSchema as Schema<false> })
      : tool({ name, description, execute, strict, parameters: inputSchema as Schema<true> });
  });
}

type Invocation = Parameters<typeof invokeFunctionTool>[0];

/** The second comes from the tool's own schema, before its function runs. */
const noEffectText = /^(NoEffect|InvalidToolInputError): /;

/**
 * The SDK turns what a tool throws into a text for the model, which would pass for a success. It notes the error on the
 * current span first, even with tracing off, so the tool runs in a span of ours.
 */
async function invokeOrThrow(invocation: Invocation): Promise<unknown> {
  const { name } = invocation.tool;
  let thrown: string | undefined;
  const output = await withTraceContext(getCurrentTraceContext() ?? { trace: new NoopTrace() }, () =>
    withCustomSpan(
      (span) => {
        const setError = span.setError.bind(span);
        span.setError = (error: SpanError) => {
          if (error.data?.tool_name === name) thrown = String(error.data.error);
          setError(error);
        };
        return invokeFunctionTool(invocation);
      },
      { data: { name: 'intentd.guard', data: {} } },
    ),
  );
  if (thrown === undefined) return output;
  throw noEffectText.test(thrown) ? new NoEffect(thrown.replace(noEffectText, '')) : new Error(thrown);
}

function guarded(tool: FunctionTool, guardFor: GuardFor): FunctionTool {
  const { name, description, strict, parameters } = tool;
  const guard = guardFor({ name, description, strict, schema: parameters as JsonObject });
  // A timeout must not pass for a success either.
  const raising = { ...tool, timeoutBehavior: 'raise_exception' as const };
  const invoke: FunctionTool['invoke'] = async (runContext, input, details) =>
    guard
      .call(
        JSON.parse(input),
        (params, { signal }) =>
          invokeOrThrow({ tool: raising, runContext, input: JSON.stringify(params), details: { ...details, signal } }),
        details?.signal,
      )
      .catch(toldToModel);
  // A refusal does not fit an output schema, nor its validator, which is under a symbol. The tool still checks its own.
  const kept = Object.entries(tool).filter(([member]) => member !== 'outputSchema');
  return { ...Object.fromEntries(kept), parameters: guard.schema, invoke } as FunctionTool;
}

/** The same tools of the OpenAI Agents SDK, of which those under `guards` now run only when intentd grants it. */
export async function guardTools<Context>(
  tools: readonly Tool<Context>[],
  options: GuardToolsOptions,
): Promise<Tool<Context>[]> {
  return guardNamed(
    tools,
    (tool) => (tool.type === 'function' ? tool.name : undefined),
    options,
    (tool, guardFor) => guarded(tool as FunctionTool, guardFor) as Tool<Context>,
  );
}
