import type { Json, JsonObject } from '../contract/json.ts';
import { isJsonObject } from '../contract/objects.ts';

/** What OpenAI's strict mode takes as it is. Other limits on a value are left to intentd, which checks them all. */
const kept =
  'type enum const description pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems';
const keptKeywords = new Set(kept.split(' '));
const keptFormats = new Set('date-time time date duration email hostname ipv4 ipv6 uuid'.split(' '));

/** These decide which members a value has, so a model must see them. */
const structural = '$ref allOf oneOf not if dependentRequired dependentSchemas patternProperties prefixItems';
const structuralKeywords = structural.split(' ');

function takesNull(schema: JsonObject): boolean {
  if (Array.isArray(schema.anyOf)) return schema.anyOf.some((branch) => isJsonObject(branch) && takesNull(branch));
  return [schema.type].flat().includes('null');
}

function strictMembers(schema: JsonObject, inUnion: boolean): JsonObject | null {
  if (schema.additionalProperties !== false) return null;
  const required = Array.isArray(schema.required) ? schema.required : [];
  const members: [string, Json][] = [];
  for (const [name, member] of Object.entries(isJsonObject(schema.properties) ? schema.properties : {})) {
    const strict = strictSchema(member, inUnion);
    if (!strict) return null;
    if (required.includes(name)) members.push([name, strict]);
    // Where null is a value of its own, such as "clear this field", it cannot also stand for "left out".
    else if (inUnion || takesNull(strict)) return null;
    else members.push([name, { anyOf: [strict, { type: 'null' }] }]);
  }
  const names = members.map(([name]) => name);
  return { properties: Object.fromEntries(members), required: names, additionalProperties: false };
}

/**
 * The schema as strict tool calling wants it: every member required, and an optional one nullable. intentd reads that
 * null as absent. Null when strict mode cannot say the same thing, as for an open object.
 */
export function strictSchema(schema: Json | undefined, inUnion = false): JsonObject | null {
  if (!isJsonObject(schema) || structuralKeywords.some((keyword) => keyword in schema)) return null;
  const strict = Object.fromEntries(Object.entries(schema).filter(([keyword]) => keptKeywords.has(keyword)));
  if (typeof schema.format === 'string' && keptFormats.has(schema.format)) strict.format = schema.format;
  if (schema.default !== undefined) {
    strict.description = `${schema.description ?? ''} Default: ${JSON.stringify(schema.default)}.`.trim();
  }
  if (Array.isArray(schema.anyOf)) {
    const anyOf = schema.anyOf.map((branch) => strictSchema(branch, true));
    return schema.type !== undefined || anyOf.includes(null) ? null : { ...strict, anyOf };
  }
  if (schema.type === undefined) return null;
  const types = [schema.type].flat();
  if (types.includes('array')) {
    strict.items = strictSchema(schema.items, inUnion);
    if (!strict.items) return null;
  }
  if (!types.includes('object')) return strict;
  const members = strictMembers(schema, inUnion);
  return members && { ...strict, ...members };
}
