// Guesses `replaces`, `undo` and a lookup from the usual shape of an API: a collection, and its items under an id.
import type { Json, JsonObject } from '../../contract/json.ts';
import { snakeCase } from '../../kernel/text/snake-case.ts';
import { listAt, mapAt } from '../../workspace/params/tree.ts';
import type { Draft, Suggestion } from './draft.ts';
import { type Endpoint, filledPath, parametersOf, pathParameters } from './operation.ts';
import { paramName, selection } from './params.ts';
import { peek } from './references.ts';

/** Fields in which the caller names a new thing, the surest first. */
const ownNames = [/(^|_)(reference|ref|external_id|client_id|reference_id)$/, /^(slug|code|key|name|email)$/];

/** Equal for paths that differ only in the names of their parameters, or in a suffix such as .json. */
const outlineOf = (path: string): string => filledPath(path, () => '{}').replace(/(\.json|\/)$/, '');
const hole = (expression: string): string => `\${${expression}}`;
const paramOf = (name: string): string => hole(selection('params', paramName(name)));

class Neighbours {
  readonly #byOutline = new Map<string, Endpoint[]>();

  constructor(
    readonly document: JsonObject,
    endpoints: readonly Endpoint[],
  ) {
    for (const endpoint of endpoints) {
      const outline = outlineOf(endpoint.path);
      this.#byOutline.set(outline, [...(this.#byOutline.get(outline) ?? []), endpoint]);
    }
  }

  /** The endpoints on the same path, or with `below` on the path of one of its items. */
  of({ path }: Endpoint, below = ''): Endpoint[] {
    return this.#byOutline.get(outlineOf(path) + below) ?? [];
  }

  parameters(endpoint: Endpoint): JsonObject[] {
    return parametersOf(endpoint, (written) => peek(this.document, written));
  }

  /** The one with that method, if its path is all that it needs. */
  plain(endpoint: Endpoint, method: string, below = ''): Endpoint | undefined {
    const needsMore = (each: Endpoint) =>
      peek(this.document, each.operation.requestBody).required === true ||
      this.parameters(each).some((parameter) => parameter.required === true && parameter.in !== 'path');
    return this.of(endpoint, below).find((each) => each.method === method && !needsMore(each));
  }

  /** The schema of a successful reply. */
  reply({ operation }: Endpoint): JsonObject {
    const [, success] = Object.entries(mapAt(operation, 'responses')).find(([status]) => status.startsWith('2')) ?? [];
    const [media] = Object.values(mapAt(peek(this.document, success), 'content'));
    return peek(this.document, peek(this.document, media).schema);
  }

  members(schema: JsonObject, depth = 0): Map<string, JsonObject> {
    const own = Object.entries(mapAt(schema, 'properties')).map(
      ([name, member]) => [name, peek(this.document, member)] as const,
    );
    const parts = depth < 3 ? listAt(schema, 'allOf') : [];
    return new Map([...own, ...parts.flatMap((part) => [...this.members(peek(this.document, part), depth + 1)])]);
  }
}

type ActionOf = (origin: string) => string | undefined;

/** The templates of the request's body, by the provider's names, for those whose param is required. */
function sentMembers({ execute, params }: Draft, onlyRequired: boolean): Map<string, string> {
  const request = mapAt(execute, 'request');
  const required = listAt(params, 'required').map((name) => hole(selection('params', String(name))));
  const members = Object.entries({ ...mapAt(request, 'json'), ...mapAt(request, 'form') });
  const kept = members.filter(([, template]) => !onlyRequired || required.includes(String(template)));
  return new Map(kept.map(([name, template]) => [name, String(template)]));
}

function replaces(endpoint: Endpoint, neighbours: Neighbours, actionOf: ActionOf): Suggestion | null {
  const key = pathParameters(endpoint.path);
  const isItem =
    outlineOf(endpoint.path).endsWith('{}') && neighbours.of(endpoint).some(({ method }) => method === 'GET');
  // Some providers update an item with POST. On any other path a POST adds something.
  const methods = ['PUT', 'PATCH', 'DELETE', ...(isItem ? ['POST'] : [])];
  const writers = neighbours
    .of(endpoint)
    .filter(({ method, path }) => methods.includes(method) && path === endpoint.path);
  const actions = writers.flatMap(({ origin }) => actionOf(origin) ?? []);
  if (key.length === 0 || !writers.includes(endpoint) || writers.every(({ method }) => method === 'DELETE'))
    return null;
  return {
    advice: 'if each of these overwrites what the others did to one thing, give all of them these lines.',
    under: 'action',
    members: { key: key.map(paramName), key_space: actions[0] ?? '', replaces: actions },
  };
}

/** The CEL for a new item's id. A guess that could name another item is worse than none. */
function idOf(name: string, endpoint: Endpoint, draft: Draft, neighbours: Neighbours): string | undefined {
  const wanted = snakeCase(name);
  const collection = snakeCase(outlineOf(endpoint.path).split('/').at(-1) ?? '');
  const candidates = [
    wanted,
    /_(id|sid|gid|uuid|number|name|slug|key)$/.exec(wanted)?.[1],
    wanted === 'index' && 'number',
    collection === `${wanted}s` && 'id',
  ];
  const top = neighbours.members(neighbours.reply(endpoint));
  const wrapped = top.size <= 2 ? [...top] : [];
  const holders = [
    ['result', top] as const,
    ...wrapped.map(([at, each]) => [selection('result', at), neighbours.members(each)] as const),
  ];
  for (const candidate of candidates) {
    for (const [from, members] of holders) {
      const found = [...members].find(([each, schema]) => snakeCase(each) === candidate && !schema.properties);
      if (found) return hole(selection(from, found[0]));
    }
  }
  return sentMembers(draft, true).get(name);
}

/** Fills the path of a neighbour: with this endpoint's own params, and then with an item's id. */
function argumentsFor(endpoint: Endpoint, id?: string): string[] {
  return [...pathParameters(endpoint.path).map(paramOf), ...(id ? [id] : [])];
}

function undo(endpoint: Endpoint, draft: Draft, neighbours: Neighbours, actionOf: ActionOf): Suggestion | null {
  const removal = endpoint.method === 'POST' ? neighbours.plain(endpoint, 'DELETE', '/{}') : undefined;
  const action = removal && actionOf(removal.origin);
  const names = pathParameters(removal?.path ?? '');
  const id = action && idOf(names.at(-1) ?? '', endpoint, draft, neighbours);
  if (!action || !id) return null;
  const values = argumentsFor(endpoint, id);
  return {
    advice: `if ${removal.origin} takes this back, and this is the id that it wants.`,
    under: 'action',
    members: {
      undo: { action, params: Object.fromEntries(names.map((name, at) => [paramName(name), values[at] ?? ''])) },
    },
  };
}

function lookupOf(
  reader: Endpoint,
  values: readonly string[],
  rest: JsonObject,
  advice: string,
  query?: JsonObject,
): Suggestion {
  const request = { path: filledPath(reader.path, (_name, at) => values[at] ?? ''), ...(query && { query }) };
  return { advice, under: 'execute', members: { lookup: { request, ...rest } } };
}

function lookupInList(endpoint: Endpoint, draft: Draft, neighbours: Neighbours): Suggestion | null {
  const reader = neighbours.plain(endpoint, 'GET');
  if (!reader) return null;
  const reply = neighbours.reply(reader);
  const lists = [...neighbours.members(reply)].map(
    ([name, member]) => [selection('response.body', name), member] as const,
  );
  const [list, schema] = [['response.body', reply] as const, ...lists].find(([, each]) => each.items) ?? [];
  const item = neighbours.members(peek(neighbours.document, schema?.items as Json));
  const filters = neighbours.parameters(reader).flatMap((each) => (each.in === 'query' ? [each.name] : []));
  const usable = [...sentMembers(draft, false)].filter(([name]) => filters.includes(name) && item.has(name));
  const [name, template] = ownNames.flatMap((own) => usable.filter(([each]) => own.test(snakeCase(each))))[0] ?? [];
  if (!name || !template) return null;
  const matches = `it, ${selection('it', name)} == ${template.slice(2, -1)}`;
  const rest = { found: `${list}.exists(${matches})`, result: hole(`${list}.filter(${matches})[0]`) };
  const advice = `only if every intent gives "${name}", and nothing else at the provider can have the same one.`;
  return lookupOf(reader, argumentsFor(endpoint), rest, advice, { [name]: template });
}

function lookup(endpoint: Endpoint, draft: Draft, neighbours: Neighbours): Suggestion | null {
  if (endpoint.method === 'DELETE') {
    const reader = outlineOf(endpoint.path).endsWith('{}') && neighbours.plain(endpoint, 'GET');
    const advice = 'only if the provider answers 404 for what is gone, and never for what the token may not see.';
    return reader ? lookupOf(reader, argumentsFor(endpoint), { found: 'response.status == 404' }, advice) : null;
  }
  if (endpoint.method !== 'POST') return null;
  const reader = neighbours.plain(endpoint, 'GET', '/{}');
  const name = pathParameters(reader?.path ?? '').at(-1) ?? '';
  const id = sentMembers(draft, true).get(name);
  if (!reader || !id) return lookupInList(endpoint, draft, neighbours);
  const advice = `only if nothing else at the provider can have the same "${name}".`;
  return lookupOf(reader, argumentsFor(endpoint, id), { found: 'response.status == 200' }, advice);
}

export function suggester(document: JsonObject, endpoints: readonly Endpoint[]) {
  const neighbours = new Neighbours(document, endpoints);
  return (endpoint: Endpoint, draft: Draft) => (actionOf: ActionOf) =>
    [
      replaces(endpoint, neighbours, actionOf),
      undo(endpoint, draft, neighbours, actionOf),
      lookup(endpoint, draft, neighbours),
    ].filter((suggestion) => suggestion !== null);
}
