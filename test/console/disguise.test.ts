import { expect, test } from 'vitest';
import { piecesOf } from '../../services/console/disguise.ts';

const shown = (text) =>
  piecesOf(text)
    .map((piece) => (piece.is === 'text' ? piece.text : `[${piece.label ?? piece.text ?? piece.is}]`))
    .join('');

test.each([
  ['a direction override', 'pay \u202e001\u202c', 'pay [U+202E]001[U+202C]'],
  ['an isolate and a mark', '\u2067a\u200f', '[U+2067]a[U+200F]'],
  ['a run of zero-width spaces', 'a\u200b\u200b\u200b@b', 'a[U+200B×3]@b'],
  ['controls', '9\b1\r\t\u001b\u0085', '9[U+0008]1[U+000D][U+0009][U+001B][U+0085]'],
  ['tag characters and fillers', 'a\u{e0041}\u3164\u2800', 'a[U+E0041][U+3164][U+2800]'],
  ['odd spaces and separators', '1\u00a0000\u2028', '1[U+00A0]000[U+2028]'],
  ['line breaks', 'a\r\nb\n', 'a[break]b[break]'],
  ['a struck digit', '1\u033600', '1[U+0336]00'],
  ['piled marks', 'e\u0301\u0302\u0303\u0304\u0304', 'e\u0301\u0302\u0303[U+0304×2]'],
  ['a Cyrillic letter in a Latin word', 'p\u0430ypal.com', 'p[U+0430]ypal.com'],
  ['right-to-left words, apart from the digits', 'שלום לך 100 200', '[שלום לך] 100 200'],
])('shows up %s', (_name, text, expected) => {
  expect(shown(text)).toBe(expected);
});

test.each(['Zoë paid €5 <b>', 'Привет, Αθήνα', '支払い ❤️', 'हिन्दी', ''])('leaves %j as it is', (text) => {
  expect(shown(text)).toBe(text);
});
