import { isJsonObject, type Json, type JsonObject, pointerTo } from '../../contract/json.ts';
import {
  childOf,
  inPlace,
  listAt,
  mapSubschemas,
  type SchemaPath,
  SchemaTree,
  stepsOf,
  subschemas,
} from '../../workspace/params/tree.ts';
import { Unimportable } from './draft.ts';

/** No model could read a larger schema. The references that are farthest from the root are left out first. */
const nodesMax = 2_000;
/** A schema that is used several times is written out at each use while the copies stay this small together. */
const copiedNodesMax = 200;
/** Steps in a path. Params cannot be nested deeply enough for more to matter. */
export const depthMax = 120;

export const isLocal = (ref: string): boolean => ref.startsWith('#');

/** Undefined when the reference names nothing in the document. */
export function targetOf(document: JsonObject, ref: string): Json | undefined {
  if (!/^#(\/|$)/.test(ref)) return undefined;
  const pointer = ref.slice(1).replace(/(%[0-9a-f]{2})+/gi, (run) => `${Buffer.from(run.replaceAll('%', ''), 'hex')}`);
  return stepsOf(pointer).reduce<Json | undefined>(childOf, document);
}

export function inAnotherFile(what: string, ref: string): Unimportable {
  return new Unimportable(`${what} refers to another file, ${ref}. Bundle the files first.`);
}

/** Follows `$ref` until it reaches something else. What stands beside a reference overrides its target. */
export function resolved(document: JsonObject, value: Json | undefined, what: string, seen: string[] = []): JsonObject {
  if (!isJsonObject(value)) return {};
  const { $ref, ...beside } = value;
  if (typeof $ref !== 'string') return value;
  if (!isLocal($ref)) throw inAnotherFile(what, $ref);
  const target = targetOf(document, $ref);
  if (target === undefined || seen.includes($ref))
    throw new Unimportable(`${what} refers to ${$ref}, which leads nowhere.`);
  return { ...resolved(document, target, what, [...seen, $ref]), ...beside };
}

/** Like `resolved`, for what is merely good to know: a reference that leads nowhere gives nothing. */
export function peek(document: JsonObject, value: Json | undefined): JsonObject {
  try {
    return resolved(document, value, '');
  } catch {
    return {};
  }
}

/** A reference's target, with what stood beside the reference. */
export function merged(target: JsonObject, beside: JsonObject): JsonObject {
  const collides = Object.keys(beside).some((keyword) => keyword !== 'description' && keyword in target);
  return collides ? { ...beside, allOf: [target, ...listAt(beside, 'allOf')] } : { ...target, ...beside };
}

export interface Targets {
  /** The same object each time. Undefined when the reference names nothing. */
  of(ref: string): JsonObject | undefined;
  /** Hears of each reference that is left out for that reason. It may throw. */
  missing(ref: string, path: SchemaPath): void;
}

const refOf = ({ $ref }: JsonObject): string | null => (typeof $ref === 'string' ? $ref : null);

/** How often each reference is used, and which of them fit in the schema. */
function survey(root: JsonObject, targets: Targets) {
  const uses = new Map<string, number>();
  const kept = new Set<string>();
  const count = ({ paths }: SchemaTree) => {
    for (const ref of [...paths.keys()].map(refOf)) if (ref !== null) uses.set(ref, (uses.get(ref) ?? 0) + 1);
    return paths.size;
  };
  let nodes = count(new SchemaTree(root));
  // A Map's iterator sees what is added meanwhile, which makes this breadth first.
  for (const ref of uses.keys()) {
    const target = targets.of(ref);
    if (!target || nodes > nodesMax) continue;
    kept.add(ref);
    nodes += count(new SchemaTree(target));
  }
  return { uses, kept };
}

/** A copy of a schema that refers only to its own `$defs`. These hold what is recursive, or too large to repeat. */
export function selfContained(root: JsonObject, targets: Targets, notes: string[]): JsonObject {
  const { uses, kept } = survey(root, targets);
  const names = new Map<string, string>();
  const $defs: JsonObject = {};
  const next = (node: JsonObject, passes: (keyword: string) => boolean) => [
    ...subschemas(node).flatMap((child) => (passes(child.keyword) ? [child.node] : [])),
    ...(kept.has(refOf(node) ?? '') ? [targets.of(refOf(node) ?? '') as JsonObject] : []),
  ];

  function isWorthCopying(ref: string): boolean {
    const nodes: JsonObject[] = [{ $ref: ref }];
    const times = uses.get(ref) ?? 1;
    for (const node of nodes)
      if (times > 1 && nodes.push(...next(node, () => true)) * times > copiedNodesMax) return false;
    return true;
  }

  /** As when a Pet is one of Cat and Dog, each of which is all of Pet and more. `$defs` could not hold that. */
  function leadsBack(ref: string, around: readonly string[]): boolean {
    const reached = new Set<JsonObject>(around.length > 0 ? [{ $ref: ref }] : []);
    for (const node of reached)
      for (const each of next(node, (keyword) => inPlace.includes(keyword))) reached.add(each);
    return [...reached].some((node) => around.includes(refOf(node) ?? ''));
  }

  /** `around` lists the references that describe this same value. */
  function copy(node: JsonObject, path: SchemaPath, around: readonly string[]): JsonObject {
    const { $ref: _, ...own } = node;
    const ref = refOf(node);
    const beside = mapSubschemas(own, (child, steps) =>
      isJsonObject(child) ? copy(child, [...path, ...steps], inPlace.includes(String(steps[0])) ? around : []) : child,
    );
    if (ref === null || around.includes(ref)) return beside;
    const target = targets.of(ref);
    if (!target) targets.missing(ref, path);
    if (!target || !kept.has(ref) || path.length > depthMax) {
      const why = target ? 'lies too deep in a large schema' : 'is not in the source';
      notes.push(`Left to the provider to check: ${pointerTo(path)}, since ${ref} ${why}.`);
      // Its siblings would otherwise close the object against the members that it declares.
      return path.at(-2) === 'allOf' || 'properties' in beside ? { ...beside, additionalProperties: true } : beside;
    }
    if (isWorthCopying(ref) || leadsBack(ref, around)) return merged(copy(target, path, [...around, ref]), beside);
    let name = names.get(ref);
    if (name === undefined) {
      const word = /[A-Za-z]\w{0,40}$/.exec(ref)?.[0] ?? 'shape';
      name = [...names.values()].includes(word) ? `${word}.${names.size + 1}` : word;
      names.set(ref, name);
    }
    return { $ref: `#/$defs/${name}`, ...beside };
  }

  const schema = copy(root, [], []);
  for (const [ref, name] of names) $defs[name] = copy(targets.of(ref) as JsonObject, ['$defs', name], [ref]);
  return names.size > 0 ? { ...schema, $defs } : schema;
}
