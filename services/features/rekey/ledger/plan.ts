import type { Action, Catalog } from '../../../kernel/catalog.ts';
import { canonical, sha256 } from '../../../kernel/json/digest.ts';
import { didYouMean } from '../../../kernel/text/suggest.ts';
import {
  isKeyedBy,
  type KeySpaceRow,
  namesIn,
  readKeySpaces,
  type Sql,
  suspectedRename,
} from '../../../ledger/admission/key-spaces.ts';

/** What only the operator can know about actions that are gone from the workspace. */
export interface Wishes {
  renames: ReadonlyMap<string, string>;
  retires: readonly string[];
}

/** The intents of one action in one key space, and what becomes of them. */
export interface Move {
  from: KeySpaceRow;
  action: string;
  /** The action whose key they get. */
  to: Action;
  /** The name that they have afterwards: not that of `to` for an action that is gone, and shared its key space. */
  name: string;
}

/** Its intents keep their keys, and at most take another name. */
export const isKeyedAlike = ({ from, to }: Pick<Move, 'from' | 'to'>): boolean =>
  to.keySpace === from.name && isKeyedBy(from, to);

export interface Plan extends Wishes {
  moves: Move[];
  /** Those that lose or gain intents. */
  keySpaces: string[];
  /** An earlier rekey was stopped while it held off admission. */
  isInterrupted: boolean;
  /** Equal for two plans that put every intent in the same place. */
  digest: string;
}

/** Nothing has been changed, and the message says what the operator can do. */
export class RekeyRefused extends Error {
  override readonly name = 'RekeyRefused';
}

export async function planRekey(sql: Sql, catalog: Catalog, wishes: Wishes): Promise<Plan> {
  const rows = await readKeySpaces(sql);
  const { renames, retires } = wishes;
  checkWishes(wishes, rows, catalog);

  const actions = [...catalog.actions.values()];
  /** An action that is gone follows one that is in its key space, or else one that leaves it now. */
  const heirOf = (from: KeySpaceRow) =>
    actions.find(({ keySpace }) => keySpace === from.name) ??
    actions.find(({ name }) => namesIn(from).some((old) => (renames.get(old) ?? old) === name));
  const moves = rows.flatMap((from) =>
    namesIn(from).flatMap((action): Move[] => {
      const name = renames.get(action) ?? action;
      const to = catalog.actions.get(name) ?? heirOf(from);
      return to && !(isKeyedAlike({ from, to }) && name === action) ? [{ from, action, to, name }] : [];
    }),
  );

  const explained = [...renames.keys(), ...retires];
  const after = rows.map((row) => ({ ...row, actions: row.actions.filter((name) => !explained.includes(name)) }));
  for (const action of actions.filter(({ name }) => ![...renames.values()].includes(name))) {
    const suspicion = await suspectedRename(sql, action, after, catalog);
    if (suspicion) throw new RekeyRefused(suspicion);
  }

  const outline = moves.map(({ from, action, to, name }) => [from.name, from.digest, action, to.name, name]);
  return {
    ...wishes,
    moves,
    keySpaces: [...new Set(moves.flatMap(({ from, to }) => [from.name, to.keySpace]))].sort(),
    isInterrupted: rows.some(({ rekeying }) => rekeying),
    digest: sha256(canonical([catalog.hash, outline])),
  };
}

function checkWishes({ renames, retires }: Wishes, rows: KeySpaceRow[], catalog: Catalog): void {
  const recorded = rows.flatMap(namesIn);
  for (const old of [...renames.keys(), ...retires]) {
    if (catalog.actions.has(old)) {
      throw new RekeyRefused(`${old} is still in the workspace. Rename or remove it there first.`);
    }
    if (!recorded.includes(old)) {
      throw new RekeyRefused(`The ledger knows no action ${old}.${didYouMean(old, recorded)}`);
    }
  }
  for (const name of renames.values()) {
    if (catalog.actions.has(name)) continue;
    throw new RekeyRefused(`The workspace has no action ${name}.${didYouMean(name, catalog.actions.keys())}`);
  }
}
