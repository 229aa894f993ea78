import { z } from 'zod';
import type { Json } from './objects.ts';

export { isJsonObject, type Json, type JsonObject } from './objects.ts';

/** An RFC 6901 pointer. */
export function pointerTo(path: readonly PropertyKey[]): string {
  return path.map((part) => `/${String(part).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** For values that came out of a JSON parser: they are not walked or copied again. */
export const AnyJson = z.unknown() as z.ZodType<Json>;
export const AnyJsonObject = z.record(z.string(), AnyJson);
