import type { Catalog } from '../catalog.ts';
import type { IntentRecord, State } from '../record.ts';
import { isFinal } from '../status.ts';
import { type Link, linksOf } from './links.ts';
import type { Neighbors } from './neighbors.ts';
import { type UndoKey, undoKeyOf } from './undo-key.ts';

/** The intents that are linked. */
export interface LinkedRecords {
  get(id: string): IntentRecord;
  /** Newest first. */
  under(key: string): readonly IntentRecord[];
  amend(id: string, changed: Partial<Pick<State, 'supersession' | 'supersedes'>>): void;
}

interface Decided {
  success: IntentRecord;
  neighbors: Neighbors;
  links: Link[];
}

/** The ledger's table `undo_keys` and its function `link`, in memory: for policy tests and backtests. */
export class MemoryLinks {
  /** By the undo's key, and then by the id of what it would undo. */
  protected readonly undoKeys = new Map<string, Map<string, UndoKey>>();
  protected readonly keyById = new Map<string, string>();

  constructor(
    private readonly records: LinkedRecords,
    private readonly salt: string,
  ) {}

  /** Its undo can see it from now on. */
  admitted(record: IntentRecord, catalog: Catalog): void {
    this.#keep(record.intent.id, undoKeyOf(record, catalog, this.salt));
  }

  /** It has no effect to undo. */
  release(id: string): void {
    const key = this.keyById.get(id);
    if (key) this.undoKeys.set(key, new Map([...(this.undoKeys.get(key) ?? [])].filter(([other]) => other !== id)));
    this.keyById.delete(id);
  }

  /** The `undoable` of a key's history. */
  unfinishedUnder(key: string): IntentRecord[] {
    return this.#undoneBy(key).flatMap(({ record }) => (isFinal(record.state.status) ? [] : record));
  }

  neighborsOf(record: IntentRecord, catalog: Catalog): Neighbors {
    const { key } = record.intent;
    const undoKey = undoKeyOf(record, catalog, this.salt);
    return {
      undoKey,
      sameKey: this.#latest(key),
      undos: this.#latest(undoKey?.key),
      undoable: this.#undoneBy(key),
      rivals: this.#undoneBy(undoKey?.key).map((rival) => rival.record),
      versions: {},
    };
  }

  decide(success: IntentRecord, catalog: Catalog, now: number): Decided {
    const neighbors = this.neighborsOf(success, catalog);
    return { success, neighbors, links: linksOf(success, neighbors, catalog, this.salt, now) };
  }

  write({ success, neighbors, links }: Decided): void {
    this.#keep(success.intent.id, neighbors.undoKey);
    for (const { superseded, supersession } of links) {
      const { id } = superseded.intent;
      this.records.amend(id, { supersession });
      if (supersession.kind === 'unordered') continue;
      this.records.amend(supersession.by, { supersedes: id });
      this.release(id);
    }
  }

  #keep(id: string, undoKey: UndoKey | null): void {
    this.release(id);
    if (!undoKey) return;
    const { key } = undoKey;
    this.undoKeys.set(key, new Map(this.undoKeys.get(key)).set(id, undoKey));
    this.keyById.set(id, key);
  }

  #undoneBy(key = '') {
    return [...(this.undoKeys.get(key) ?? [])].map(([id, undoKey]) => ({ undoKey, record: this.records.get(id) }));
  }

  #latest(key = ''): IntentRecord[] {
    const intents = this.records.under(key);
    const since = intents[0]?.intent.lastSuccess ?? 0;
    return intents.filter(({ intent }) => (intent.sequence ?? 0) >= since);
  }
}
