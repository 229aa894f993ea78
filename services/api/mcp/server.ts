import {
  type CallToolResult,
  createMcpHandler,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type Tool,
  validateOriginHeader,
} from '@modelcontextprotocol/server';
import type { z } from 'zod';
import { brief, briefWithRequest } from '../../contract/brief.ts';
import { McpQuery } from '../../contract/intent.ts';
import { isJsonObject, type JsonObject } from '../../contract/json.ts';
import type { Problem } from '../../contract/problem.ts';
import type { Receipt } from '../../contract/receipt.ts';
import { toolWaitSeconds } from '../../contract/tool.ts';
import { briefUndo, type UndoAnswer, undoToolName } from '../../contract/undo-tool.ts';
import { conform } from '../body.ts';
import type { Caller } from '../caller.ts';
import type { Api, Call } from '../context.ts';
import { queryOf, traceparent } from '../headers.ts';
import { json } from '../reply.ts';
import { problemOf } from '../route.ts';
import { type Posted, readPosted } from './messages.ts';
import { callTool, toolsFor } from './tools.ts';

const instructions =
  'These tools act in the real world, and each call gives a receipt. Calling one again with the same identifying ' +
  'fields is safe, unless its description says otherwise: it returns the first receipt. To learn what was already ' +
  'done, use list_receipts.';

function briefly(answer: object): object {
  if ('code' in answer || 'ref' in answer) return brief(answer as Problem | Receipt);
  if (!('next_cursor' in answer && 'data' in answer)) return answer;
  return { ...answer, data: (answer.data as Receipt[]).map(briefWithRequest) };
}

/** A receipt that is not final is never an error, which a model would answer by trying something else. */
function resultOf(answer: object, shown: object): CallToolResult {
  const endedWithoutEffect = 'final' in answer && answer.final && 'status' in answer && answer.status !== 'succeeded';
  return {
    content: [{ type: 'text', text: JSON.stringify(shown) }],
    structuredContent: shown as JsonObject,
    isError: 'code' in answer || endedWithoutEffect === true,
  };
}

/** The low-level server, because the high-level one would validate arguments before intentd could repair them. */
function serverFor(
  api: Api,
  caller: Caller,
  call: Call,
  { body, bytes, fault }: Posted,
  query: z.infer<typeof McpQuery>,
): Server {
  const { intent_as: intentAs, wait = toolWaitSeconds } = query;
  const isBrief = ['', '1', 'true'].includes(query.brief ?? 'false');
  const about = { name: 'intentd', version: api.status().version };
  const server = new Server(about, { capabilities: { tools: {} }, instructions });
  server.setRequestHandler('tools/list', () => ({ tools: toolsFor(caller, intentAs) as Tool[] }));
  const waitsUntil = performance.now() + Number(wait) * 1000;
  async function answer(name: string, id: string | number): Promise<CallToolResult> {
    const show = (answer: object) => {
      if (name === undoToolName) return briefUndo(answer as UndoAnswer);
      return isBrief ? briefly(answer) : answer;
    };
    if (fault) return resultOf(fault, show(fault));
    // The arguments come from the body that we checked, because the SDK's copy drops a member named __proto__.
    const params = [body].flat().find((message) => message.id === id)?.params;
    const args = isJsonObject(params) && isJsonObject(params.arguments) ? params.arguments : {};
    const waitSeconds = Math.max(0, Math.ceil((waitsUntil - performance.now()) / 1000));
    const answering = callTool(api, caller, name, args, {
      bytes,
      intentAs,
      waitSeconds,
      traceparent: traceparent(call),
    });
    const answered = await answering.catch((error: unknown) => problemOf(api, error));
    if ('code' in answered && answered.code === 'unknown_action' && 'detail' in answered) {
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `${answered.detail}`, answered);
    }
    return resultOf(answered, show(answered));
  }

  // A batch's calls run one after another and share one wait, so a batch costs no more at a time than one request.
  let previous: Promise<unknown> = Promise.resolve();
  server.setRequestHandler('tools/call', ({ params: { name } }, { mcpReq }) => {
    const answering = previous.then(() => answer(name, mcpReq.id));
    previous = answering.catch(() => {}).then(() => call.req.raw.signal.throwIfAborted());
    previous.catch(() => {});
    return answering;
  });
  return server;
}

/** Keeps nothing between requests, so any process can answer, and each request sees the workspace then in force. */
export async function serveMcp(api: Api, caller: Caller, call: Call): Promise<Response> {
  // The protocol asks for this, so that a page of another site cannot call through its visitor's browser.
  if (!validateOriginHeader(call.req.header('origin'), [new URL(call.req.url).hostname]).ok) {
    const error = { code: -32000, message: 'The Origin header names another host than this one.' };
    return json({ jsonrpc: '2.0', id: null, error }, 403);
  }
  if (call.req.method !== 'POST') {
    const error = { code: -32000, message: 'This server keeps no sessions, and takes only POST.' };
    return json({ jsonrpc: '2.0', id: null, error }, 405, { allow: 'POST' });
  }
  const message = await readPosted(call);
  const query = conform(McpQuery, queryOf(call), 'query');
  // There is nothing to subscribe to, and an open stream would hold up a shutdown.
  const handler = createMcpHandler(() => serverFor(api, caller, call, message, query), {
    logger: {},
    maxSubscriptions: 0,
  });
  const { url, headers, signal } = call.req.raw;
  return handler.fetch(new Request(url, { method: 'POST', headers, signal }), { parsedBody: message.body });
}
