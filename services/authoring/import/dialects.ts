// Rewrites one node of a schema, in whatever dialect its author wrote, as JSON Schema 2020-12.
import { isJsonObject, type Json, type JsonObject } from '../../contract/json.ts';
import { typeOf } from '../../kernel/admission/coercion.ts';
import { listAt, mapAt } from '../../workspace/params/tree.ts';

/** Schemas that were made from a function's signature use the names of its language. */
const typeSpellings = {
  string: 'string str text char',
  integer: 'integer int long short',
  number: 'number float double decimal',
  boolean: 'boolean bool',
  array: 'array list tuple set arraylist',
  object: 'object dict map hashmap',
  null: 'null none',
};
const typeNames = new Map(
  Object.entries(typeSpellings).flatMap(([type, words]) => words.split(' ').map((word) => [word, type] as const)),
);

export const typesOf = (node: JsonObject): Json[] => (node.type === undefined ? [] : [node.type].flat());

function respellType(node: JsonObject): void {
  const types = [...new Set(typesOf(node).map((type) => typeNames.get(String(type).toLowerCase()) ?? type))];
  if (types.length === 0 || types.includes('any')) delete node.type;
  else node.type = types.length === 1 ? (types[0] as Json) : types;
}

function respellBounds(node: JsonObject): void {
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    if (typeof node[flag] !== 'boolean') continue;
    const value = node[flag] ? node[bound] : undefined;
    delete node[flag];
    if (value === undefined) continue;
    node[flag] = value;
    delete node[bound];
  }
}

/** Choices of another type than the declared one could never be sent. */
function respellChoices(node: JsonObject): void {
  const [types, choices] = [typesOf(node), listAt(node, 'enum')];
  const fits = (choice: Json) =>
    types.includes(typeOf(choice)) || (types.includes('number') && choice === Number(choice));
  const values = choices.filter((choice) => choice !== null);
  if (types.length === 0 || values.every(fits)) return;
  if (types.includes('array') && !values.some(fits)) {
    node.items = { enum: values, ...mapAt(node, 'items') };
    delete node.enum;
    return;
  }
  const inType = (choice: Json): Json => {
    if (typeof choice === 'object' || fits(choice)) return choice;
    if (types.includes('string')) return String(choice);
    return /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(String(choice)) ? JSON.parse(String(choice)) : choice;
  };
  if (values.map(inType).every(fits)) node.enum = choices.map(inType);
  else delete node.type;
}

function respellMembers(node: JsonObject): void {
  const members = Object.entries(mapAt(node, 'properties'));
  const marked = members.flatMap(([name, member]) => (isJsonObject(member) && member.required === true ? name : []));
  const required = [...new Set([...listAt(node, 'required').filter((name) => typeof name === 'string'), ...marked])];
  if (required.length > 0) node.required = required;
  else delete node.required;
  if (members.length > 0) {
    // An optional member needs nothing more, since intentd reads its null as absent.
    const takesNull = (name: string, member: Json) =>
      isJsonObject(member) && member.default === null && required.includes(name)
        ? { ...member, nullable: true }
        : member;
    node.properties = Object.fromEntries(members.map(([name, member]) => [name, takesNull(name, member)]));
  }
  for (const [name, dependency] of Object.entries(mapAt(node, 'dependencies'))) {
    const keyword = Array.isArray(dependency) ? 'dependentRequired' : 'dependentSchemas';
    node[keyword] = { ...mapAt(node, keyword), [name]: dependency };
  }
}

function describe(node: JsonObject): void {
  // In a list of constants, the title is all that says what each one means.
  const said = node.description ?? (node.const === undefined ? undefined : node.title);
  const parts = typeof said === 'string' ? [said] : [];
  // A default stays the provider's to apply: sent in an update, it would overwrite what is there.
  if (node.default !== undefined && node.default !== null) parts.push(`(default: ${JSON.stringify(node.default)})`);
  if (parts.length > 0) node.description = parts.join(' ').trim();
  else delete node.description;
}

/** Takes what stands where a schema should, such as a bare type name. It leaves its argument unchanged. */
export function modernized(written: Json | undefined): JsonObject {
  const node: JsonObject = isJsonObject(written)
    ? { ...written }
    : typeof written === 'string'
      ? { type: written }
      : {};
  if (Array.isArray(node.items)) [node.prefixItems, node.items] = [node.items, node.additionalItems ?? true];
  // Published alternatives often overlap, and oneOf would then refuse what the provider takes.
  if (node.oneOf !== undefined) {
    if (node.anyOf === undefined) node.anyOf = node.oneOf;
    else node.allOf = [...listAt(node, 'allOf'), { anyOf: node.oneOf }];
    delete node.oneOf;
  }
  for (const respell of [respellType, respellBounds, respellChoices, respellMembers, describe]) respell(node);
  return node;
}

/** What OpenAPI 3.0 means by `nullable: true`. */
export function nullable(node: JsonObject): JsonObject {
  if (node.anyOf || node.allOf || node.$ref || node.const !== undefined) return { anyOf: [node, { type: 'null' }] };
  if (node.type !== undefined) node.type = [...new Set([...typesOf(node), 'null'])];
  if (Array.isArray(node.enum)) node.enum = [...new Set([...node.enum, null])];
  return node;
}
