/** What a terminal would obey or hide: controls (C0, DEL, C1), bidi and other format marks, line separators. */
const unprintable = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

function escaped(character: string): string {
  if (character === '\n') return '\\n';
  if (character === '\t') return '\\t';
  const units = character.split('');
  return units.map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`).join('');
}

/** One line of inert text: whatever is unprintable, a newline too, is shown as its JSON escape. */
export function plain(text: string): string {
  return text.replace(unprintable, escaped);
}

/** Like `plain`, for text of our own that has several lines. */
export function plainLines(text: string): string {
  return text.split('\n').map(plain).join('\n');
}

/** As one word of a shell command that is shown for a person to run. */
export const shellQuoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
