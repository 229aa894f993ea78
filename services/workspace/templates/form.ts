import { isJsonObject, type Json, type JsonObject } from '../../contract/json.ts';
import type { Guard } from './template.ts';

/** Brackets carry a form's structure, so a name that an agent chose must not hold any. */
export const refuseBrackets: Guard = (value, hole) => {
  if (typeof value !== 'object' || value === null) return;
  for (const [name, member] of Object.entries(value)) {
    if (name === '' || /[[\]]/.test(name)) hole.refuse('must have no member whose name is empty or holds [ or ]');
    refuseBrackets(member, hole);
  }
};

function pair(name: string, value: Json): string {
  const encodedName = encodeURIComponent(name).replaceAll('%5B', '[').replaceAll('%5D', ']');
  return `${encodedName}=${encodeURIComponent(String(value ?? ''))}`;
}

function nestedPairs(name: string, value: Json): string[] {
  if (typeof value !== 'object' || value === null) return [pair(name, value)];
  return Object.entries(value).flatMap(([inner, member]) => nestedPairs(`${name}[${inner}]`, member));
}

/** `a[b][0]=c`, as Stripe, Rails and PHP read it. Null is the empty value. */
export function encodeForm(members: JsonObject): string {
  return Object.entries(members)
    .flatMap(([name, value]) => nestedPairs(name, value))
    .join('&');
}

/** As a form, but a list of plain values repeats its name, null is left out, and brackets are percent-encoded. */
export function encodeQuery(members: JsonObject): string {
  return Object.entries(members)
    .flatMap(([name, value]) => {
      const items = Array.isArray(value) && !value.some(isJsonObject) ? value : [value];
      return items.flatMap((item) => (item === null ? [] : nestedPairs(name, item)));
    })
    .join('&')
    .replace(/[[\]]/g, encodeURIComponent);
}
