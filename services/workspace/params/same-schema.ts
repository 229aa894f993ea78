import { isJsonObject, type Json } from '../../contract/json.ts';
import { holdsList, holdsMap, holdsOne } from './tree.ts';

/** The keywords whose lists are sets. Some servers build them from one, in another order each time. */
const holdsSet = ['required', 'enum', 'type', 'examples', 'allOf', 'anyOf'];
/** Each member is a schema, or a set of names. */
const holdsDependencies = ['dependentRequired', 'dependencies'];

const inOrder = (_name: string, value: unknown) =>
  isJsonObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** Canonical JSON throws on some texts, and a server may list any. */
const textOf = (value: Json | undefined): string => JSON.stringify(value, inOrder);
const sorted = (values: Json[]): string[] => values.map(textOf).sort();
const asSet = (value: Json): Json => [...new Set(sorted([value].flat()))].map((text) => JSON.parse(text));

const mapMembers = (value: Json, change: (member: Json, name: string) => Json): Json =>
  isJsonObject(value)
    ? Object.fromEntries(Object.entries(value).map(([name, member]) => [name, change(member, name)]))
    : value;

function meaningAt(value: Json, keyword: string): Json {
  if (holdsMap.includes(keyword)) return mapMembers(value, meaningOf);
  if (holdsDependencies.includes(keyword))
    return mapMembers(value, (member) => (Array.isArray(member) ? asSet(member) : meaningOf(member)));
  const holdsSchemas = holdsOne.includes(keyword) || holdsList.includes(keyword) || keyword === 'additionalItems';
  const meaning = holdsSchemas ? meaningOf(value) : value;
  // A branch that is there twice matches twice, which `oneOf` refuses.
  if (keyword === 'oneOf') return sorted([meaning].flat()).map((text) => JSON.parse(text));
  return holdsSet.includes(keyword) ? asSet(meaning) : meaning;
}

function meaningOf(schema: Json): Json {
  if (Array.isArray(schema)) return schema.map(meaningOf);
  return mapMembers(isJsonObject(schema) ? { required: [], ...schema } : schema, meaningAt);
}

/** Whether two JSON Schemas differ at most in an order that means nothing. That of a tuple or a default does mean something. */
export const isSameSchema = (a: Json | undefined, b: Json | undefined): boolean =>
  textOf(meaningOf(a ?? null)) === textOf(meaningOf(b ?? null));
