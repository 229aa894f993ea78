import { isJsonObject, type JsonObject } from '../../../contract/json.ts';

export type Path = readonly string[];

/** Whether one path leads into the other. */
export const overlap = (a: Path, b: Path): boolean => a.every((name, at) => at >= b.length || name === b[at]);

/** A set of paths, as a tree, so that a look-up costs no more than the path asked about. */
export class PathSet {
  private isWhole = false;
  private readonly below = new Map<string, PathSet>();

  constructor(paths: readonly Path[] = []) {
    for (const path of paths) path.reduce((node: PathSet, name) => node.grow(name), this).isWhole = true;
  }

  private grow(name: string): PathSet {
    const child = this.below.get(name) ?? new PathSet();
    this.below.set(name, child);
    return child;
  }

  /** Whether the path leads to one of them, or into one. */
  touches([name, ...deeper]: Path): boolean {
    if (this.isWhole || name === undefined) return this.isWhole || this.below.size > 0;
    return this.below.get(name)?.touches(deeper) ?? false;
  }

  touchesPointer(pointer: string): boolean {
    const [, ...names] = pointer.split('/');
    return this.touches(names.map((name) => name.replaceAll('~1', '/').replaceAll('~0', '~')));
  }

  /** A copy without the members at these places. An array that holds one is left out whole. */
  omitFrom(object: JsonObject): JsonObject {
    const kept = Object.entries(object).flatMap(([name, member]) => {
      const within = this.below.get(name);
      if (!within) return [[name, member]];
      return !within.isWhole && isJsonObject(member) ? [[name, within.omitFrom(member)]] : [];
    });
    return Object.fromEntries(kept);
  }
}
