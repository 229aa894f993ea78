// Finds the characters with which a text could look like another: an amount reversed, a recipient hidden or imitated.

export type Piece =
  | { is: 'text'; text: string }
  | { is: 'unseen'; label: string }
  | { is: 'lookalike'; text: string; label: string }
  | { is: 'rightToLeft'; text: string }
  | { is: 'break' };

const rightToLeftWord = String.raw`(?:(?=\p{L})[\p{scx=Hebrew}\p{scx=Arabic}](?:(?!\p{DI})\p{M}){0,3})+`;

const suspects = new RegExp(
  [
    String.raw`(?<lineBreak>\r?\n)`,
    // Controls, direction marks, what has no shape and odd spaces. An emoji keeps its presentation selector.
    String.raw`(?<unseen>(?! |(?<=\p{Extended_Pictographic})\uFE0F)[\p{Cc}\p{Cf}\p{Co}\p{Cs}\p{Z}\p{DI}\u2800])\k<unseen>*`,
    // Marks that strike a digit through, or pile up over the lines around them.
    String.raw`(?<unseenMark>(?<=[0-9]|\p{M}{3})\p{M})\k<unseenMark>*`,
    String.raw`(?<=\p{sc=Latin})[\p{sc=Cyrillic}\p{sc=Greek}]|[\p{sc=Cyrillic}\p{sc=Greek}](?=\p{sc=Latin})`,
    // Letters alone turn round. Digits and signs between them keep the order in which they were sent.
    `(?<rightToLeft>${rightToLeftWord}(?: ${rightToLeftWord})*)`,
  ].join('|'),
  'gu',
);

const codeOf = (character: string): string =>
  `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;

export function piecesOf(text: string): Piece[] {
  const pieces: Piece[] = [];
  let done = 0;
  for (const { 0: found, index, groups = {} } of text.matchAll(suspects)) {
    if (index > done) pieces.push({ is: 'text', text: text.slice(done, index) });
    done = index + found.length;
    const unseen = groups.unseen ?? groups.unseenMark;
    if (groups.lineBreak) pieces.push({ is: 'break' });
    else if (groups.rightToLeft) pieces.push({ is: 'rightToLeft', text: found });
    else if (unseen) {
      const times = found.length / unseen.length;
      pieces.push({ is: 'unseen', label: times > 1 ? `${codeOf(unseen)}×${times}` : codeOf(unseen) });
    } else pieces.push({ is: 'lookalike', text: found, label: codeOf(found) });
  }
  if (done < text.length) pieces.push({ is: 'text', text: text.slice(done) });
  return pieces;
}
