import type { Json, JsonObject } from '../../contract/json.ts';
import { isJsonObject } from '../../contract/objects.ts';

/** One server in a client's configuration. */
export type Entry = JsonObject & {
  type?: string;
  command?: string;
  args?: string[];
  env?: JsonObject;
  url?: string;
  headers?: Record<string, string>;
};

/** Says why an entry stays as it is. It quotes no value, since any may be a secret. */
export class LeftAlone extends Error {}

/** The wrap reads these itself, and keeps them from its server. */
export const ownVariables = ['INTENTD_URL', 'INTENTD_TOKEN', 'INTENTD_USER'];

const isText = (value: Json): boolean => typeof value === 'string';
const shapes: Record<string, (value: Json) => boolean> = {
  type: isText,
  command: isText,
  url: isText,
  args: (value) => Array.isArray(value) && value.every(isText),
  env: isJsonObject,
  headers: (value) => isJsonObject(value) && Object.values(value).every(isText),
};

export function entryOf(value: Json): Entry {
  if (!isJsonObject(value)) throw new LeftAlone('it is not an object');
  for (const [name, fits] of Object.entries(shapes))
    if (value[name] !== undefined && !fits(value[name])) throw new LeftAlone(`its "${name}" has an unknown form`);
  return value as Entry;
}

/** Any other URL may hold a secret: in a password, a query, a part of its path or a variable. */
export const isPlainUrl = (url: string): boolean => /^https?:\/\/[\w.:[\]-]+(\/(mcp|api|v\d+))*\/?$/i.test(url);
