import canonicalize from 'canonicalize';
import type { Json } from '../../contract/json.ts';

export const textSteps = ['trim', 'lowercase', 'uppercase'];
export const normalizeSteps = [...textSteps, 'sort'];

/** Putting a run of combining marks in order costs its length squared. No script needs more than 30 in a row. */
export const marksInRowMax = 255;
const tooManyMarks = new RegExp(`(?<!\\p{M})\\p{M}{${marksInRowMax + 1}}`, 'u');

/** Text below U+0300 is in NFC already. */
const mayCompose = /[\u0300-\uffff]/;

/** Null when the text has too many combining marks in a row. */
export function toNfc(text: string): string | null {
  if (!mayCompose.test(text)) return text;
  return tooManyMarks.test(text) ? null : text.normalize('NFC');
}

/** Takes and gives NFC, which a change of case can undo. */
export function normalizeText(text: string, steps: readonly string[]): string {
  let result = steps.includes('trim') ? text.trim() : text;
  if (steps.includes('lowercase')) result = result.toLowerCase();
  if (steps.includes('uppercase')) result = result.toUpperCase();
  return result === text ? text : (toNfc(result) ?? result);
}

/** Equal for values that JSON Schema calls equal. */
export function fingerprint(value: Json): string {
  return typeof value === 'object' ? (canonicalize(value) ?? '') : JSON.stringify(value);
}

/** Numbers by size, then strings by UTF-16 unit, then the rest by RFC 8785 text. Keys rest on this order. */
export function sorted(items: readonly Json[]): Json[] {
  const ranked = items.map((item) => {
    if (typeof item === 'number') return { item, rank: 0, by: item };
    return typeof item === 'string' ? { item, rank: 1, by: item } : { item, rank: 2, by: fingerprint(item) };
  });
  ranked.sort((a, b) => a.rank - b.rank || (a.by < b.by ? -1 : Number(a.by > b.by)));
  return ranked.map(({ item }) => item);
}
