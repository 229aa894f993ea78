import type { IntentRecord, KeyVersions } from '../record.ts';
import type { UndoKey } from './undo-key.ts';

/** The intents that one may undo, replace or redo, or that may do so to it. Some of these lists hold the intent itself. */
export interface Neighbors {
  undoKey: UndoKey | null;
  /** The latest under its own key. */
  sameKey: readonly IntentRecord[];
  /** The latest under its undo's key. */
  undos: readonly IntentRecord[];
  /** Those that may stand or are not final, and whose undo has its key. */
  undoable: readonly { record: IntentRecord; undoKey: UndoKey }[];
  /** The same, for its undo's key: the other effects that its undo could be meant for. */
  rivals: readonly IntentRecord[];
  /** Of both keys. Each claim and each success under a key moves its version, and is refused if another has. */
  versions: KeyVersions;
}
