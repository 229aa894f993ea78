import type { DeclareRequest } from '../../contract/grant.ts';
import type { JsonObject } from '../../contract/json.ts';
import { isJsonObject } from '../../contract/objects.ts';

/** A schema that can write itself as JSON Schema, as those of Zod 4 and ArkType do. */
interface StandardSchema {
  '~standard': { jsonSchema: { input(options: { target: 'draft-2020-12' }): object } };
}

export interface Declaration {
  /** The fields that make two calls the same one. With it, `intentd dev` writes the action's file. */
  key?: readonly string[] | 'all' | 'none';
  /** Fields that may differ on a retry. */
  cosmetic?: readonly string[];
  /** Running the function twice is harmless. */
  idempotent?: boolean;
  description?: string;
  /** Default: the key's fields, with the types that they have in the first call, and any others. */
  params?: StandardSchema | JsonObject;
}

function schemaAround(paths: readonly string[][], value: unknown): JsonObject {
  if (paths.some((path) => path.length === 0)) {
    return typeof value === 'string' || typeof value === 'number' ? { type: typeof value } : {};
  }
  const required = [...new Set(paths.map(([name = '']) => name))];
  const members = required.map((name) => {
    const below = paths.filter(([first]) => first === name).map((path) => path.slice(1));
    return [name, schemaAround(below, isJsonObject(value) ? value[name] : undefined)];
  });
  return { type: 'object', properties: Object.fromEntries(members), required, additionalProperties: true };
}

/** Null for a guard that names no key, whose action must have a file already. */
export function requestOf(declared: Declaration, firstParams: unknown): DeclareRequest | null {
  const { key, cosmetic, idempotent, description, params } = declared;
  if (key === undefined) return null;
  const paths = typeof key === 'string' ? [] : key.map((path) => path.split('.'));
  const standard = (params as Partial<StandardSchema> | undefined)?.['~standard'];
  const schema = standard?.jsonSchema.input({ target: 'draft-2020-12' }) ?? params ?? schemaAround(paths, firstParams);
  return { key, cosmetic, idempotent, description, params: schema } as DeclareRequest;
}
