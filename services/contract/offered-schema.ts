// An action's params in a form that model APIs take: one tool that they refuse fails every request that lists it.
// The form lets more pass than the params do, and intentd checks each call against the params themselves.
// The client loads this file, so it imports no zod.

import type { Json, JsonObject } from './json.ts';
import { isJsonObject } from './objects.ts';

export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

/** Anthropic's API takes no other name at the top of a tool's schema. */
export const offeredParamName = /^[\w.-]{1,64}$/;
/** OpenAI's API takes no longer name. */
export const toolNameLengthMax = 64;
/** Neither takes these at the top of a tool's schema. */
export const refusedAtTop = ['anyOf', 'oneOf', 'allOf', 'not', 'enum', 'const'];

/** OpenAI compiles a pattern with Python's `re`, which lacks these parts of RE2. */
const beyondPython = /\\[pPQzC]|\\[ux]\{|\(\?<|\[:\^?[a-z]+:\]|.\(\?[a-zA-Z-]+\)/;
const isPortable = (pattern: string): boolean => !beyondPython.test(pattern.replaceAll('\\\\', ''));

const holdsValues = ['enum', 'const', 'default', 'examples', 'dependentRequired'];
const holdsNames = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];

const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
const entriesOf = (value: Json | undefined) => Object.entries(isJsonObject(value) ? value : {});
const withRemark = ({ description }: JsonObject, remark: string): string => `${description ?? ''} ${remark}`.trim();

function portable(schema: Json): Json {
  if (Array.isArray(schema)) return schema.map(portable);
  if (!isJsonObject(schema)) return schema;
  const inner = (keyword: string, value: Json): Json => {
    if (holdsValues.includes(keyword)) return value;
    if (!holdsNames.includes(keyword)) return portable(value);
    return Object.fromEntries(entriesOf(value).map(([name, member]) => [name, portable(member)]));
  };
  const node = Object.fromEntries(Object.entries(schema).map(([keyword, value]) => [keyword, inner(keyword, value)]));
  if (typeof node.pattern === 'string' && !isPortable(node.pattern)) {
    node.description = withRemark(node, `Must match ${node.pattern}`);
    delete node.pattern;
  }
  if (entriesOf(node.patternProperties).some(([pattern]) => !isPortable(pattern))) {
    node.description = withRemark(
      node,
      `Other names must match ${Object.keys(node.patternProperties ?? {}).join(' or ')}`,
    );
    node.additionalProperties = true;
    delete node.patternProperties;
  }
  // OpenAI refuses an array that has no `items`.
  if ([node.type].flat().includes('array')) node.items ??= {};
  return node;
}

interface Members {
  /** Each schema that a member has in some part. */
  schemas: [string, Json][];
  required: Json[];
  /** For each anyOf or oneOf, the members that each branch requires. */
  choices: Json[][][];
}

function membersOf(schema: Json | undefined, root: JsonObject): Members {
  if (!isJsonObject(schema)) return { schemas: [], required: [], choices: [] };
  const steps = typeof schema.$ref === 'string' ? decodeURIComponent(schema.$ref).split('/').slice(1) : null;
  const target = steps?.reduce<Json | undefined>(
    (at, step) => (at as JsonObject | undefined)?.[step.replaceAll('~1', '/').replaceAll('~0', '~')],
    root,
  );
  const parts = [target, ...listOf(schema.allOf)].map((part) => membersOf(part, root));
  const unions = [schema.anyOf, schema.oneOf].map((list) => listOf(list).map((branch) => membersOf(branch, root)));
  const choices = unions
    .filter((branches) => branches.length > 0)
    .map((branches) => branches.map(({ required }) => required));
  const inEvery = choices.flatMap((lists) => lists.reduce((some, list) => some.filter((name) => list.includes(name))));
  const conditional = [schema.then, schema.else].map((part) => membersOf(part, root));
  return {
    schemas: [
      ...entriesOf(schema.properties),
      ...[...parts, ...unions.flat(), ...conditional].flatMap(({ schemas }) => schemas),
    ],
    required: [...listOf(schema.required), ...parts.flatMap(({ required }) => required), ...inEvery],
    choices: [...choices, ...parts.flatMap((part) => part.choices)],
  };
}

/** One object with the members of all parts. It is left open, so that strict mode never asks for those of every branch. */
function flattened(root: JsonObject): JsonObject {
  const { schemas, required, choices } = membersOf(root, root);
  const variants = new Map<string, Map<string, Json>>();
  for (const [name, schema] of schemas)
    variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(schema), schema));
  const properties = [...variants].map(([name, each]) => [
    name,
    each.size > 1 ? { anyOf: [...each.values()] } : [...each.values()][0],
  ]);
  const dropped = [...refusedAtTop, '$ref', 'if', 'then', 'else', 'additionalProperties', 'unevaluatedProperties'];
  const flat = Object.fromEntries(Object.entries(root).filter(([keyword]) => !dropped.includes(keyword)));
  for (const branches of choices) {
    const own = branches.map((names) => names.filter((name) => !required.includes(name)).join(' and '));
    if (own.every(Boolean)) flat.description = withRemark(flat, `Give ${own.join(', or ')}.`);
  }
  return { ...flat, properties: Object.fromEntries(properties), required: [...new Set(required)] };
}

/** A top that references lead into is left as it is, and `intentd check` warns of it. */
export function offeredSchema(params: JsonObject): JsonObject {
  const isComposed = [...refusedAtTop, '$ref'].some((keyword) => keyword in params);
  const canFlatten = isComposed && !/"\$ref":"#\/(anyOf|oneOf|allOf|not|if|then|else)\b/.test(JSON.stringify(params));
  return portable(canFlatten ? flattened(params) : params) as JsonObject;
}
