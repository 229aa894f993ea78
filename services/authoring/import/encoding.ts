// How a list or an object is written in a query or a form. A null result means that a template cannot write it.
import { isJsonObject, type Json, type JsonObject } from '../../contract/json.ts';
import { listAt } from '../../workspace/params/tree.ts';
import { typesOf } from './dialects.ts';
import type { Translator } from './schema.ts';

const styles = ['form', 'spaceDelimited', 'pipeDelimited', 'deepObject'];
const stylesBySwaggerName: Record<string, JsonObject> = {
  csv: { explode: false },
  ssv: { style: 'spaceDelimited' },
  pipes: { style: 'pipeDelimited' },
  multi: { explode: true },
};

/** The types that a value may have, through its alternatives. None when the schema does not say. */
export function possibleTypes(schema: Json, translator: Translator, seen = new Set<Json>()): Json[] {
  if (!isJsonObject(schema) || seen.has(schema.$ref ?? schema)) return [];
  seen.add(schema.$ref ?? schema);
  const node = translator.opened(schema);
  if (node.type !== undefined) return typesOf(node);
  if ('items' in node) return ['array'];
  if ('properties' in node) return ['object'];
  if ('enum' in node || 'const' in node) return ['string'];
  return [...listAt(node, 'anyOf'), ...listAt(node, 'allOf')].flatMap((part) => possibleTypes(part, translator, seen));
}

export const mayBeNested = (types: readonly Json[]): boolean =>
  types.length === 0 || types.includes('array') || types.includes('object');

/** From a parameter or an Encoding Object, with OpenAPI's defaults written out. */
export function statedEncoding({ style = 'form', explode }: JsonObject): JsonObject | null {
  if (!styles.includes(String(style))) return null;
  return style === 'deepObject'
    ? { style }
    : { style, explode: typeof explode === 'boolean' ? explode : style === 'form' };
}

/** With no style, a list in a form repeats its name, and an object is JSON text. */
export function formEncoding(
  stated: JsonObject,
  swaggerName: Json | undefined,
  types: readonly Json[],
): JsonObject | null {
  if (swaggerName !== undefined) {
    const known = stylesBySwaggerName[String(swaggerName)];
    return known ? statedEncoding(known) : null;
  }
  if (['style', 'explode', 'allowReserved'].some((word) => word in stated)) return statedEncoding(stated);
  const isList = types.includes('array') && !types.includes('object');
  return isList && !/json/i.test(String(stated.contentType)) ? statedEncoding({}) : { style: 'json' };
}
