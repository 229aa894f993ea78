import { hash } from 'node:crypto';

// An RFC 6962 tree, as far as appending to it needs. `intentd.append_run` does the same in SQL. Hashes are in hex.

export interface Tree {
  size: number;
  /** The roots of its full subtrees, largest first. */
  frontier: string[];
}

export const emptyTree: Tree = { size: 0, frontier: [] };

const parentOf = (left: string, right: string): string => hash('sha256', Buffer.from(`01${left}${right}`, 'hex'));

export const leafHash = (text: string): string => hash('sha256', `\0${text}`);

export function append({ size, frontier: before }: Tree, leaf: string): Tree {
  const frontier = [...before];
  let node = leaf;
  for (let below = size; below % 2 === 1; below = (below - 1) / 2) node = parentOf(frontier.pop() as string, node);
  return { size: size + 1, frontier: [...frontier, node] };
}

export const rootOf = ({ frontier }: Tree): string =>
  frontier.length === 0 ? hash('sha256', '') : frontier.reduceRight((right, left) => parentOf(left, right));
