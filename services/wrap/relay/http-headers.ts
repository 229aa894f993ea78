import type { Json } from '../../contract/json.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import { type Message, paramsOf, revisionOf } from './message.ts';

// From the revision of 2026 on, a request repeats parts of its body in headers, and servers refuse one that does not.

const isHeaderName = /^[\w!#$%&'*+.^`|~-]+$/;

function encoded(value: string): string {
  const isPlain = /^[!-~]([\t -~]*[!-~])?$/.test(value) && !/^=\?base64\?.*\?=$/.test(value);
  return isPlain ? value : `=?base64?${Buffer.from(value).toString('base64')}?=`;
}

function paramHeaders(schema: Json | undefined, value: Json | undefined): [string, string][] {
  if (!isJsonObject(schema) || value === undefined || value === null) return [];
  if (isJsonObject(value)) {
    const members = Object.entries(objectAt(schema, 'properties')).filter(([name]) => Object.hasOwn(value, name));
    return members.flatMap(([name, member]) => paramHeaders(member, value[name]));
  }
  const name = schema['x-mcp-header'];
  const isWanted = typeof name === 'string' && isHeaderName.test(name) && !Array.isArray(value);
  return isWanted ? [[`mcp-param-${name}`, encoded(String(value))]] : [];
}

export function headersFromBody(
  message: Message,
  schemaOf: (tool: string) => Json | undefined,
): Record<string, string> {
  const revision = revisionOf(message);
  if (typeof revision !== 'string') return {};
  const method = String(message.body.method);
  const params = paramsOf(message);
  const name = params[method === 'resources/read' ? 'uri' : method.startsWith('tasks/') ? 'taskId' : 'name'];
  return Object.fromEntries([
    ['mcp-protocol-version', encoded(revision)],
    ['mcp-method', encoded(method)],
    ...(typeof name === 'string' ? [['mcp-name', encoded(name)]] : []),
    ...(method === 'tools/call' ? paramHeaders(schemaOf(String(name)), params.arguments) : []),
  ]);
}
