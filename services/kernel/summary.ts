import type { Json } from '../contract/json.ts';
import type { Catalog } from './catalog.ts';
import { cleanText } from './json/clean.ts';
import { scopeOf, submitterOf } from './policy/rules.ts';
import type { IntentRecord } from './record.ts';

export const masked = '[masked]';

/** So that one value cannot push the rest of the line out of sight. */
const valueLengthMax = 80;

/** An id, a number or an address. It has no space, so it cannot read as a part of the operator's sentence. */
const oneWord = /^[\w.@:/+#-]+$/;

/** Gives what to show in place of a value, from the value and the paths that it was made of. */
export type Hide = (value: Json, reads: readonly (readonly string[])[]) => string;

/** An agent's words stand in quotation marks that they cannot close, on one line, and nothing in them is invisible. */
function setOff(text: string): string {
  if (text.length <= valueLengthMax && oneWord.test(text)) return text;
  const visible = cleanText(text.slice(0, valueLengthMax + 1), valueLengthMax, [])
    .replace(/\s/g, ' ')
    .replace(/[\p{C}\p{DI}\u2800]|(?<=[0-9]|\p{M}{3})\p{M}/gu, '\uFFFD')
    .replace(
      /[\p{Quotation_Mark}`´\u02b9-\u02bd\u02ee\u02dd\u02f5\u02f6\u05f3\u05f4\u2032-\u2037\u275b-\u275e\u3003]+/gu,
      "'",
    );
  return `“${visible}”`;
}

/**
 * Made when it is read, and never stored: so it cannot fail an intent or outlast an erasure. Null if a part has no
 * answer, since half a sentence could mislead.
 */
export function summarize(record: IntentRecord, catalog: Catalog, hide?: Hide): string | null {
  const { intent } = record;
  const parts = catalog.actions.get(intent.action)?.summary;
  if (!parts || intent.params === null) return null;
  const scope = scopeOf(record, submitterOf(record, catalog), intent.createdAt);

  let line = '';
  for (const part of parts) {
    if (typeof part === 'string') {
      line += part;
      continue;
    }
    const given = part.value(scope);
    if (!given.ok) return null;
    const { value = null } = given;
    if (value === null) line += '(none)';
    else if (typeof value === 'object') return null;
    else {
      const text = hide ? hide(value, part.value.reads ?? []) : String(value);
      line += part.quotes && !(hide && text === masked) ? setOff(text) : text;
    }
  }
  return line.replace(/\s+/g, ' ').trim() || null;
}
