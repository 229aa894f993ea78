import { hash } from 'node:crypto';
import type { JsonObject } from '../../contract/json.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import { intentOfCall } from '../../contract/tool.ts';
import { type Message, withMember } from '../relay/message.ts';
import type { Tool } from '../relay/tool-list.ts';
import type { Call } from './call.ts';
import { argumentsPath, recordableArguments } from './recordable.ts';

/** A call of a tool that is not a read. */
export interface Write {
  call: Call;
  /** What the server is to get: the call, less its `_intent`. */
  message: Message;
  tool: Tool;
  /** Without its action. */
  intent: JsonObject;
  /** The same for calls of one tool with the same arguments. */
  identity: string;
}

const inOrder = (_name: string, value: unknown) =>
  isJsonObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

export function writeOf(call: Call, tool: Tool): Write {
  const args = recordableArguments(call.request);
  const schema = objectAt(tool, 'inputSchema');
  const intent = isJsonObject(args) ? intentOfCall({ action: '', params: schema }, args) : { params: args };
  const message =
    intent.params === args ? call.request : withMember(call.request, [...argumentsPath, '_intent'], undefined);
  return { call, message, tool, intent, identity: hash('sha256', JSON.stringify([tool.name, intent.params], inOrder)) };
}
