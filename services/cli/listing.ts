import { plain } from '../contract/plain.ts';
import type { Listed } from '../features/rekey/ledger/survey.ts';

export const listedDefault = 20;
/** Bounds a listing, which is held in memory. */
export const listedMax = 1_000_000;

/** A heading with the count, and a line for each of the first. Empty when there are none. */
export function listing<Item>(heading: string, { count, first }: Listed<Item>, line: (item: Item) => string): string {
  if (count === 0) return '';
  const rest = count > first.length ? [`and ${count - first.length} more; --limit lists them`] : [];
  return [`${heading}: ${count}`, ...[...first.map(line), ...rest].map((text) => `  ${plain(text)}`)].join('\n');
}
