import { isJsonObject, type Json, type JsonObject, pointerTo } from '../contract/json.ts';
import type { Difference } from '../contract/problem.ts';
import type { Action } from './catalog.ts';
import { canonical } from './digest.ts';
import { memberOf, valueAt, without } from './paths.ts';
import type { Intent } from './record.ts';

/** Enough to show a model what differs. */
const differencesMax = 20;

export interface Candidate {
  action: Action;
  params: JsonObject;
  fingerprint: string;
}

/** The same action and material fields. */
export function isSame(recorded: Intent, candidate: Candidate): boolean {
  if (recorded.fingerprint === candidate.fingerprint) return true;
  const { action } = candidate;
  if (recorded.params === null || recorded.action !== action.name) return false;
  // The workspace may have gained a cosmetic field, a default or a `normalize` since it was recorded.
  const submitted = canonical(without(candidate.params, action.cosmetic));
  const matches = (params: JsonObject) => canonical(without(params, action.cosmetic)) === submitted;
  return matches(recorded.params) || matches(action.prepare(recorded.params).params);
}

/** How the material fields differ. An absent value shows as null. */
export function differences(recorded: Intent, { action, params }: Candidate): Difference[] {
  const found: Difference[] = [];
  if (recorded.action !== action.name) {
    found.push({ pointer: '/action', recorded: recorded.action, submitted: action.name });
  }
  if (recorded.params) {
    compare(without(recorded.params, action.cosmetic), without(params, action.cosmetic), ['params'], found);
  }
  return found;
}

function compare(recorded: Json | undefined, submitted: Json | undefined, path: string[], found: Difference[]): void {
  if (found.length >= differencesMax) return;
  if (isJsonObject(recorded) && isJsonObject(submitted)) {
    for (const name of new Set([...Object.keys(recorded), ...Object.keys(submitted)])) {
      compare(memberOf(recorded, name), memberOf(submitted, name), [...path, name], found);
    }
  } else if (!isEqual(recorded, submitted)) {
    found.push({ pointer: pointerTo(path), recorded: recorded ?? null, submitted: submitted ?? null });
  }
}

/** Pointers to the cosmetic fields that a replay does not take up. */
export function ignoredFields({ params: recorded }: Intent, { action, params }: Candidate): string[] {
  if (recorded === null) return [];
  return action.cosmetic
    .filter((field) => !isEqual(valueAt(recorded, field), valueAt(params, field)))
    .map((field) => pointerTo(['params', ...field.split('.')]));
}

function isEqual(a: Json | undefined, b: Json | undefined): boolean {
  return a === b || (typeof a === 'object' && typeof b === 'object' && canonical(a) === canonical(b));
}
