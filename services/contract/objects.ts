// Apart from json.ts, because the client and the wrap load this file, and must not load zod.

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [member: string]: Json };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Empty unless the member is an object. */
export const objectAt = (holder: Json | undefined, name: string): JsonObject =>
  isJsonObject(holder) && isJsonObject(holder[name]) ? holder[name] : {};
