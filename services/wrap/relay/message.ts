import { applyEdits, findNodeAtLocation, type JSONPath, modify, type Node, parseTree } from 'jsonc-parser';
import type { Json, JsonObject } from '../../contract/json.ts';
import { objectAt } from '../../contract/objects.ts';

/** A JSON-RPC message. Its text is what gets relayed, so numbers keep their digits and members their order. */
export interface Message {
  text: string;
  body: JsonObject;
}

export const errorCodes = { parse: -32700, invalidParams: -32602, internal: -32603 };

const protocolPrefix = 'io.modelcontextprotocol/';
/** From the revision of 2026 on there is no handshake, and each request carries these in `_meta`. */
const envelopeMembers = ['protocolVersion', 'clientInfo', 'clientCapabilities'].map((name) => protocolPrefix + name);

export const paramsOf = ({ body }: Message): JsonObject => objectAt(body, 'params');
export const metaOf = (message: Message): JsonObject => objectAt(paramsOf(message), '_meta');

export const isRequest = ({ body }: Message): boolean => 'method' in body && 'id' in body;
export const isResponse = ({ body }: Message): boolean => !('method' in body) && 'id' in body;

/** Undefined for a request of a revision that has a handshake. */
export const revisionOf = (request: Message): Json | undefined => metaOf(request)[`${protocolPrefix}protocolVersion`];

export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function messageOf(members: JsonObject): Message {
  const body = { jsonrpc: '2.0', ...members };
  return { text: JSON.stringify(body), body };
}

export const errorResponse = (id: Json | undefined, code: number, message: string): Message =>
  messageOf({ id: id ?? null, error: { code, message } });

/** A response of our own, in the revision of its request. */
export function resultResponse(request: Message, { resultType: _recorded, ...result }: JsonObject): Message {
  const typed = revisionOf(request) === undefined ? result : { ...result, resultType: 'complete' };
  return messageOf({ id: request.body.id ?? null, result: typed });
}

/** A request of our own, in the revision of one of the client's. Its id cannot be one that the client uses. */
export function ownRequest(method: string, params: JsonObject, like: Message): Message {
  const envelope = Object.entries(metaOf(like)).filter(([name]) => envelopeMembers.includes(name));
  const meta: JsonObject = envelope.length > 0 ? { _meta: Object.fromEntries(envelope) } : {};
  return messageOf({ id: `intentd-${crypto.randomUUID()}`, method, params: { ...params, ...meta } });
}

/** Sets one member, or removes it, and leaves the rest of the text as it is. */
export function withMember({ text }: Message, path: JSONPath, value: Json | undefined): Message {
  const edited = applyEdits(text, modify(text, path, value, {}));
  return { text: edited, body: JSON.parse(edited) };
}

/** Like `withMember` for many members, with one pass over the text. Each has its own parent, which must be an object. */
export function withMembers(text: string, members: readonly { parent: JSONPath; name: string; value: Json }[]): string {
  const root = parseTree(text) as Node;
  const edits = members.flatMap(({ parent, name, value }) => {
    const node = findNodeAtLocation(root, parent);
    if (node?.type !== 'object') return [];
    const old = findNodeAtLocation(node, [name]);
    if (old) return { offset: old.offset, length: old.length, content: JSON.stringify(value) };
    const content = `${node.children?.length ? ',' : ''}${JSON.stringify(name)}:${JSON.stringify(value)}`;
    return { offset: node.offset + node.length - 1, length: 0, content };
  });
  return applyEdits(text, edits);
}
