import { Fault } from '../../contract/fault.ts';
import type { Json, JsonObject } from '../../contract/json.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import { type Message, ownRequest, withMembers } from './message.ts';
import type { Upstream } from './upstream.ts';

export type Tool = JsonObject & { name: string };

const pagesMax = 1000;

const isTool = (value: Json): value is Tool => isJsonObject(value) && typeof value.name === 'string';

function entriesIn({ body }: Message): Json[] {
  const { tools } = objectAt(body, 'result');
  return Array.isArray(tools) ? tools : [];
}

/** The server's tools as it last listed them. */
export class ToolList {
  readonly #tools = new Map<string, Tool>();
  #listing: Promise<void> | undefined;

  constructor(private readonly onSeen: (tools: Tool[]) => void) {}

  get(name: string): Tool | undefined {
    return this.#tools.get(name);
  }

  /** For when they may have changed. */
  forget(): void {
    this.#tools.clear();
  }

  /** Takes note of one page. */
  see(response: Message): Tool[] {
    const tools = entriesIn(response).filter(isTool);
    for (const tool of tools) this.#tools.set(tool.name, tool);
    if (tools.length > 0) this.onSeen(tools);
    return tools;
  }

  /** A client may call a tool without listing first, from a list that it has kept. Throws a `Fault`. */
  async find(name: string, upstream: Upstream, call: Message): Promise<Tool | undefined> {
    this.#listing ??= this.#list(upstream, call).finally(() => (this.#listing = undefined));
    await this.#listing;
    return this.#tools.get(name);
  }

  async #list(upstream: Upstream, call: Message): Promise<void> {
    const cursors = new Set<Json>();
    const found = new Map<string, Tool>();
    for (let params: JsonObject = {}, pages = 1; ; pages++) {
      const { response, loss } = await upstream.ask(ownRequest('tools/list', params, call));
      // Some servers mean "no more" by an empty cursor, and refuse it.
      if (params.cursor === '' && response?.body.error) break;
      if (!response?.body.result) {
        const cause = loss?.cause ?? objectAt(response?.body, 'error').message;
        throw new Fault(`The server did not list its tools: ${cause}.`);
      }
      const foundBefore = found.size;
      for (const tool of this.see(response)) found.set(tool.name, tool);
      const { nextCursor: cursor = null } = objectAt(response.body, 'result');
      // A cursor is opaque: it may be empty, and a server that keeps its own place may give the same one again.
      if (cursor === null || (cursors.has(cursor) && found.size === foundBefore)) break;
      if (pages === pagesMax) throw new Fault(`The server's list of tools did not end within ${pagesMax} pages.`);
      cursors.add(cursor);
      params = { cursor };
    }
    // A notice of a change may have come right behind the list, and must not make a tool look unknown.
    for (const tool of found.values()) if (!this.#tools.has(tool.name)) this.#tools.set(tool.name, tool);
  }
}

/** A model pays for this once for each tool. An answer that offers one of the two says what it means. */
const intentSchema = { type: 'object', properties: { retry_of: { type: 'string' }, repeat_of: { type: 'string' } } };

/** The text of a page of tools, in which each write has gained the optional `_intent`. */
export function withIntent(response: Message, isWrite: (tool: Tool) => boolean): string {
  const members = entriesIn(response).flatMap((tool, index): Parameters<typeof withMembers>[1] => {
    if (!isTool(tool) || !isWrite(tool)) return [];
    const schema = ['result', 'tools', index, 'inputSchema'];
    const { properties } = objectAt(tool, 'inputSchema');
    if (!isJsonObject(properties)) return [{ parent: schema, name: 'properties', value: { _intent: intentSchema } }];
    return '_intent' in properties ? [] : [{ parent: [...schema, 'properties'], name: '_intent', value: intentSchema }];
  });
  return members.length > 0 ? withMembers(response.text, members) : response.text;
}
