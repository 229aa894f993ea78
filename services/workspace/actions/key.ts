import type { ActionFile } from '../../contract/files/action.ts';
import { isJsonObject, type Json, type JsonObject } from '../../contract/json.ts';
import { didYouMean } from '../../kernel/suggest.ts';
import { anyShape, declaredTypes, memberShape, type Shape } from '../cel/shape.ts';
import type { Place } from '../files/place.ts';

function overlap(a: string, b: string): boolean {
  return a === b || a.startsWith(`${b}.`) || b.startsWith(`${a}.`);
}

function checkField(path: string, params: Shape, place: Place, isKey: boolean): void {
  let shape = params;
  const steps = path.split('.');
  for (const [index, name] of steps.entries()) {
    const reached = steps.slice(0, index + 1).join('.');
    const member = isKey ? shape.fields.get(name) : memberShape(shape, name);
    if (!member) {
      const bare = path.replace(/^params\./, '');
      const help = bare === path ? didYouMean(name, [...shape.fields.keys()]) : ` Did you mean "${bare}"?`;
      const inList = shape.type === 'array' ? ' A dotted path reaches into objects, not lists.' : '';
      return void place.error(`params has no field "${reached}".${inList || help}`);
    }
    if (isKey && !shape.required.has(name)) {
      return void place.error(`A key field must be required, and "${reached}" is not. Add it to "required".`);
    }
    shape = member;
  }
}

/** Checks the dotted paths under `key`, `cosmetic` and `sensitive`. */
export function checkFields(entry: ActionFile, params: Shape, place: Place): void {
  const key = entry.key === 'all' ? [] : entry.key;
  for (const [list, paths] of Object.entries({ key, cosmetic: entry.cosmetic, sensitive: entry.sensitive })) {
    for (const [index, path] of paths.entries()) {
      const at = place.at(list, index);
      const earlier = paths.slice(0, index).find((other) => overlap(path, other));
      const keyField = list === 'cosmetic' && key.find((other) => overlap(path, other));
      if (earlier) at.error(`"${path}" overlaps "${earlier}", which is listed already.`);
      else if (keyField) at.error(`"${path}" cannot be cosmetic: "${keyField}" is a key field.`);
      else checkField(path, params, at, list === 'key');
    }
  }
}

function sortedSet(values: readonly string[]): string[] {
  return [...new Set(values)].sort();
}

/** A value in another letter case is repaired to the enum's, so that case matters to the key, and the list does not. */
function enumCase(shape: Shape): Json | undefined {
  const words = shape.schemas
    .flatMap((schema) => (Array.isArray(schema.enum) ? schema.enum : []))
    .filter((word): word is string => typeof word === 'string' && word.toLowerCase() !== word.toUpperCase());
  if (words.length === 0) return undefined;
  if (words.every((word) => word === word.toLowerCase())) return 'lower';
  if (words.every((word) => word === word.toUpperCase())) return 'upper';
  return sortedSet(words.filter((word) => word !== word.toLowerCase()));
}

function defaultOf(shape: Shape): Json | undefined {
  return shape.schemas.find((schema) => schema.default !== undefined)?.default;
}

/** All that shapes a value on its way into the key. `skipped` holds the cosmetic paths below it. */
function describe(shape: Shape, skipped: readonly string[]): JsonObject {
  const types = shape.type === 'any' ? shape.schemas.flatMap(declaredTypes) : [shape.type];
  const described: JsonObject = { type: sortedSet(shape.nullable ? [...types, 'null'] : types).join('|') || 'any' };
  const normalize = sortedSet(shape.schemas.flatMap((schema) => [schema.normalize ?? []].flat().map(String)));
  if (normalize.length > 0) described.normalize = normalize;
  const letterCase = normalize.some((step) => step.endsWith('case')) ? undefined : enumCase(shape);
  if (letterCase !== undefined) described.enum_case = letterCase;
  const fallback = defaultOf(shape);
  if (fallback !== undefined) described.default = fallback;
  const names = [...shape.fields.keys()].filter((name) => !skipped.includes(name)).sort();
  const below = (name: string) =>
    skipped.flatMap((path) => (path.startsWith(`${name}.`) ? path.slice(name.length + 1) : []));
  const fields = names.map((name) => [name, describe(shape.fields.get(name) ?? anyShape, below(name))]);
  if (fields.length > 0) described.fields = Object.fromEntries(fields);
  if (shape.rest && shape.rest.schemas.length > 0) described.rest = describe(shape.rest, []);
  return described;
}

function describeKeyField(path: string, params: Shape): JsonObject {
  let shape = params;
  // The default of an object on the way supplies the field too.
  let inherited: (Json | undefined)[] = [];
  for (const name of path.split('.')) {
    inherited = [...inherited, defaultOf(shape)].map((value) => (isJsonObject(value) ? value[name] : undefined));
    shape = shape.fields.get(name) ?? anyShape;
  }
  const defaults = inherited.filter((value) => value !== undefined);
  return { ...describe(shape, []), ...(defaults.length > 0 && { inherited_defaults: defaults }) };
}

/** Changes with every edit that can change which key a request gets, and with as few others as possible. */
export function keyDefinitionOf({ key, cosmetic, scope }: ActionFile, params: Shape): JsonObject {
  if (key === 'all') return { scope, key, cosmetic: sortedSet(cosmetic), params: describe(params, cosmetic) };
  const paths = sortedSet(key);
  return { scope, key: paths, fields: Object.fromEntries(paths.map((path) => [path, describeKeyField(path, params)])) };
}
