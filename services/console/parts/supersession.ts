import type { Receipt, SupersessionKind } from '../../contract/receipt.ts';
import { type Child, h } from '../dom.ts';
import type { IconName } from './icons.ts';
import { linkTo } from './links.ts';
import type { Tone } from './states.ts';

interface Wording {
  badge: string;
  tone: Tone;
  icon: IconName;
  /** Comes before the other success. */
  lead: string;
  meaning: string;
}

export const supersessions: Record<SupersessionKind, Wording> = {
  undone: {
    badge: 'undone',
    tone: 'plain',
    icon: 'undo',
    lead: 'Undone by',
    meaning: 'This happened, and was then undone.',
  },
  replaced: {
    badge: 'replaced',
    tone: 'plain',
    icon: 'repeat',
    lead: 'Replaced by',
    meaning: 'This happened, and a later write replaced it.',
  },
  redone: {
    badge: 'reversed',
    tone: 'plain',
    icon: 'repeat',
    lead: 'Reversed by',
    meaning: 'This undo happened, and what it took back was then done again.',
  },
  unordered: {
    badge: 'unordered',
    tone: 'doubt',
    icon: 'question',
    lead: 'Order not known: it may have overlapped with',
    meaning: 'This happened, but it is not known whether it still stands. Check at the provider.',
  },
};

/** What came after a success, linked. Null while it stands. */
export function supersededBy({ supersession, superseded_by: by }: Receipt): Child {
  return supersession && by && h('span', `${supersessions[supersession.kind].lead} `, linkTo(by, supersession.action));
}
