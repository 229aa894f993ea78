import type { ASTNode } from '@marcbachmann/cel-js';

export function childrenOf(node: ASTNode): ASTNode[] {
  switch (node.op) {
    case 'value':
    case 'id':
      return [];
    case '.':
    case '.?':
      return [node.args[0]];
    case '!_':
    case '-_':
      return [node.args];
    case 'call':
      return node.args[1];
    case 'rcall':
      return [node.args[1], ...node.args[2]];
    case 'map':
      return node.args.flat();
    default:
      return node.args;
  }
}

export function nodesOf(tree: ASTNode): ASTNode[] {
  return [tree, ...childrenOf(tree).flatMap(nodesOf)];
}

export function literalText(node: ASTNode | undefined): string | null {
  return node?.op === 'value' && typeof node.args === 'string' ? node.args : null;
}

/** For `a.b`, `a.?b`, `a['b']` and `a[?'b']`: a, and the name b. */
export function selectionOf(node: ASTNode): { from: ASTNode; name: string } | null {
  if (node.op === '.' || node.op === '.?') return { from: node.args[0], name: node.args[1] };
  if (node.op !== '[]' && node.op !== '[?]') return null;
  const name = literalText(node.args[1]);
  return name === null ? null : { from: node.args[0], name };
}

/** `['params', 'address', 'city']` for an expression that only selects members; otherwise null. */
export function pathOf(node: ASTNode): string[] | null {
  if (node.op === 'id') return [node.args];
  const selection = selectionOf(node);
  const path = selection && pathOf(selection.from);
  return path && [...path, selection.name];
}

/** The longest member paths that an expression reads. */
export function pathsIn(node: ASTNode): string[][] {
  const path = pathOf(node);
  return path ? [path] : childrenOf(node).flatMap(pathsIn);
}

/** Equal for expressions that differ only in spacing, quotes, comments or needless brackets. */
export function outlineOf(node: ASTNode): unknown {
  if (node.op === 'value') return [typeof node.args, String(node.args)];
  const names = [node.args].flat().filter((part) => typeof part === 'string');
  return [node.op, ...names, ...childrenOf(node).map(outlineOf)];
}
