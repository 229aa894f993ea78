import { bodyBytesMax } from '../../../contract/intent.ts';
import { isJsonObject, type Json, type JsonObject, pointerTo } from '../../../contract/json.ts';
import type { FieldError } from '../../../contract/problem.ts';
import { memberOf } from '../../../kernel/json/paths.ts';
import { parseStrictJson } from '../../../kernel/json/strict.ts';
import type { Path } from './path-set.ts';

/** `{ "$from": "charge.result.id" }`. The path starts with `result` or `params`. */
export interface Reference {
  step: number;
  path: Path;
}

/** A value, why there is none, or null while it cannot be known. */
export type Found = { value: Json } | { error: string } | null;

interface Filled {
  params: Json;
  /** Where a stand-in was put. Paths start with `params`. */
  unknown: Path[];
  errors: FieldError[];
}

const errorsMax = 20;
const referenceLengthMax = 500;
const plainPath = /^[\w-]+\.(?:result|params)(?:\.[\p{L}\p{M}\p{N}_$@:-]+)*$/u;
const example = 'such as { "$from": "charge.result.id" }';

/** Models send params as a JSON string at times. References in one must be found like any others. */
export function asObject(params: Json): Json {
  const parsed = typeof params === 'string' ? parseStrictJson(params) : null;
  return parsed?.ok && isJsonObject(parsed.value) ? parsed.value : params;
}

/** Puts a value in the place of each reference. What it puts there is data: it is not searched for more of them. */
export function fill(params: Json, earlierSteps: readonly string[], find: (reference: Reference) => Found): Filled {
  const unknown: Path[] = [];
  const errors: FieldError[] = [];
  let copiedBytes = 0;

  function replace(holder: JsonObject, at: Path): Json {
    const reference = parse(holder, earlierSteps);
    let found = 'error' in reference ? reference : copiedBytes > bodyBytesMax ? null : find(reference);
    if (found && 'value' in found) {
      copiedBytes += JSON.stringify(found.value).length;
      if (copiedBytes <= bodyBytesMax) return found.value;
      found = { error: `A step's $from values may add up to ${bodyBytesMax} bytes (1 MiB) at most.` };
    }
    if (found && errors.length < errorsMax) errors.push({ pointer: pointerTo(at), detail: found.error });
    unknown.push(at);
    return `(${JSON.stringify(holder.$from)})`;
  }

  function walk(value: Json, at: string[]): Json {
    const within = (name: string, member: Json): Json => {
      at.push(name);
      const filled = walk(member, at);
      at.pop();
      return filled;
    };
    if (Array.isArray(value)) return value.map((item, index) => within(String(index), item));
    if (!isJsonObject(value)) return value;
    if (Object.hasOwn(value, '$from')) return replace(value, [...at]);
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, within(name, member)]));
  }

  return { params: walk(params, ['params']), unknown, errors };
}

function parse(holder: JsonObject, earlierSteps: readonly string[]): Reference | { error: string } {
  const text = holder.$from;
  if (Object.keys(holder).length > 1) return { error: `$from stands alone in its object, ${example}.` };
  if (typeof text !== 'string' || text.length > referenceLengthMax || !plainPath.test(text)) {
    return { error: `$from is a step's id, "result" or "params", then names or indexes, joined by dots, ${example}.` };
  }
  const [id = '', ...path] = text.normalize('NFC').split('.');
  const step = earlierSteps.indexOf(id);
  if (step >= 0) return { step, path };
  return { error: `$from names "${id}", which is not an earlier step.` };
}

/** Follows own members and array indexes alone. */
export function follow(source: { params: Json; result: Json }, path: Path): Found {
  const value = path.reduce<Json | undefined>(
    (at, name) => (Array.isArray(at) && /^(0|[1-9]\d*)$/.test(name) ? at[Number(name)] : memberOf(at, name)),
    source,
  );
  return value === undefined ? { error: `That step has no ${path.join('.')}.` } : { value };
}
