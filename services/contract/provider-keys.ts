import type { Json, JsonObject } from './json.ts';
import { isJsonObject } from './objects.ts';

// A provider's own idempotency key, among the arguments of a call. A model makes up a new one for each retry.

const keyName =
  /^(x[-_]?)?(idempoten(cy|ce)[-_]?(key|token)|client[-_]?(request[-_]?)?token|(paypal[-_]?)?request[-_]?id)$/i;

export const isProviderKeyName = (name: string): boolean => keyName.test(name);

/** Such a name is also given to a business id, as in `approve_request`. */
export const mayBeBusinessId = (name: string): boolean => /^request[-_]?id$/i.test(name);

const isKey = ([name, value]: [string, Json]): boolean =>
  (typeof value !== 'object' || value === null) && isProviderKeyName(name);

/** The names of the keys that it carries, at any depth. Models fill an unused member with null or "". */
export function providerKeysIn(value: Json): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap((member) =>
    isKey(member) && member[1] !== null && member[1] !== '' ? member[0] : providerKeysIn(member[1]),
  );
}

export function withoutProviderKeys(params: JsonObject): JsonObject {
  const within = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(within);
    return isJsonObject(value) ? withoutProviderKeys(value) : value;
  };
  const kept = Object.entries(params).filter((member) => !isKey(member));
  return Object.fromEntries(kept.map(([name, value]) => [name, within(value)]));
}
