import type { Json } from './json.ts';

// A caller passes on what the ledger cannot hold, such as a NUL or a text of some megabytes, and records its digest.

const prefix = 'intentd:digest:sha256:';

export const digestMark = (hex: string): string => prefix + hex;

export const isDigestMark = (value: Json | undefined): boolean => typeof value === 'string' && value.startsWith(prefix);

/** The paths of the values that stand for others. */
export function digestedIn(value: Json, path: string[] = []): string[][] {
  if (typeof value !== 'object' || value === null) return isDigestMark(value) ? [path] : [];
  return Object.entries(value).flatMap(([name, member]) => digestedIn(member, [...path, name]));
}
