import { type CallToolResult, createMcpHandler, Server, type Tool } from '@modelcontextprotocol/server';
import { McpQuery, nestingDepthMax } from '../contract/intent.ts';
import { isJsonObject, type Json, type JsonObject } from '../contract/json.ts';
import { type Problem, problem } from '../contract/problem.ts';
import { decodeBody, parseStrictJson } from '../kernel/strict-json.ts';
import { conform, readBytes } from './body.ts';
import type { Api, Call, Caller } from './context.ts';
import { queryOf, traceparent } from './headers.ts';
import { callTool, toolsFor } from './mcp-tools.ts';
import { json, Refusal } from './reply.ts';
import { problemOf } from './route.ts';

const instructions =
  'These tools act in the real world, and each call gives a receipt. Calling one again with the same identifying ' +
  'fields is safe: it returns the first receipt. To learn what was already done, use list_receipts.';

/** Where JSON-RPC puts what REST calls `/params`. That is one level deeper. */
const argumentsPointer = '/params/arguments';

interface Message {
  body: JsonObject;
  bytes: number;
  /** What the strict check found in a tool call. It is answered as the tool's result, where the model will see it. */
  fault: Problem | null;
}

function repointed(found: Problem): Problem {
  const move = (text: string) => text.replace(argumentsPointer, '/params');
  const errors = found.errors?.map((error) => ({ ...error, pointer: move(error.pointer) }));
  return { ...found, detail: move(found.detail), ...(errors && { errors }) };
}

/** Only the envelope of a call whose arguments were refused, so that nothing of them goes further. */
function toolCallEnvelope(text: string): JsonObject | null {
  try {
    const body: Json = JSON.parse(text);
    if (!isJsonObject(body) || body.method !== 'tools/call' || !isJsonObject(body.params)) return null;
    const envelope = { ...body, params: { ...body.params, arguments: {} } };
    return parseStrictJson(JSON.stringify(envelope)).ok ? envelope : null;
  } catch {
    return null;
  }
}

async function readMessage(call: Call): Promise<Message> {
  const raw = await readBytes(call);
  const decoded = decodeBody(raw);
  if (!decoded.ok) throw new Refusal(decoded.problem);
  const parsed = parseStrictJson(decoded.text, nestingDepthMax + 1);
  if (parsed.ok && isJsonObject(parsed.value)) return { body: parsed.value, bytes: raw.length, fault: null };
  // Batches left the protocol in its 2025-06-18 revision, and one would escape the bound on requests in hand.
  if (parsed.ok) throw new Refusal(problem('malformed_request', 'Send one JSON-RPC message, not a batch.'));
  const envelope = toolCallEnvelope(decoded.text);
  if (!envelope) throw new Refusal(parsed.problem);
  return { body: envelope, bytes: raw.length, fault: repointed(parsed.problem) };
}

/** A receipt that is not final is never an error, which a model would answer by trying something else. */
function resultOf(answer: object): CallToolResult {
  const endedWithoutEffect = 'final' in answer && answer.final && 'status' in answer && answer.status !== 'succeeded';
  return {
    content: [{ type: 'text', text: JSON.stringify(answer) }],
    structuredContent: answer as JsonObject,
    isError: 'code' in answer || endedWithoutEffect === true,
  };
}

/** The low-level server, because the high-level one would validate arguments before intentd could repair them. */
function serverFor(api: Api, caller: Caller, call: Call, { body, bytes, fault }: Message, intentAs?: string): Server {
  const about = { name: 'intentd', version: api.status().version };
  const server = new Server(about, { capabilities: { tools: {} }, instructions });
  server.setRequestHandler('tools/list', () => ({ tools: toolsFor(caller, intentAs) as Tool[] }));
  server.setRequestHandler('tools/call', async ({ params: { name } }) => {
    if (fault) return resultOf(fault);
    // From the body as it was checked: the SDK's copy drops a member named __proto__.
    const args = isJsonObject(body.params) && isJsonObject(body.params.arguments) ? body.params.arguments : {};
    const answering = callTool(api, caller, name, args, { bytes, intentAs, traceparent: traceparent(call) });
    return resultOf(await answering.catch((error: unknown) => problemOf(api, error)));
  });
  return server;
}

/** Keeps nothing between requests, so any process can answer, and each request sees the workspace then in force. */
export async function serveMcp(api: Api, caller: Caller, call: Call): Promise<Response> {
  if (call.req.method !== 'POST') {
    const error = { code: -32000, message: 'This server keeps no sessions, and takes only POST.' };
    return json({ jsonrpc: '2.0', id: null, error }, 405, { allow: 'POST' });
  }
  const message = await readMessage(call);
  const { intent_as } = conform(McpQuery, queryOf(call), 'query');
  // There is nothing to subscribe to, and an open stream would hold up a shutdown.
  const handler = createMcpHandler(() => serverFor(api, caller, call, message, intent_as), {
    logger: {},
    maxSubscriptions: 0,
  });
  const { url, headers, signal } = call.req.raw;
  return handler.fetch(new Request(url, { method: 'POST', headers, signal }), { parsedBody: message.body });
}
