import { isJsonObject } from '../../contract/json.ts';
import type { Action, Undo } from '../../kernel/catalog.ts';
import { digestOf } from '../../kernel/json/digest.ts';
import { didYouMean } from '../../kernel/text/suggest.ts';
import type { Compiler } from '../cel/compiler.ts';
import type { SourceNode } from '../files/source-node.ts';
import { compileTree, sealed } from '../templates/template.ts';
import type { Declaration, Declarations } from './declaration.ts';
import { keyDefinitionOf } from './key-definition.ts';
import { checkUndoParams } from './undo-params.ts';
import { checkUndoTarget, namesOneEffect, readsOfUndoKey } from './undo-target.ts';

type Compiled = Pick<Action, 'undo' | 'isUndo' | 'replaces' | 'overwrites' | 'superseded' | 'linkSignature'>;

const keySpaceOf = ({ entry }: Declaration): string => entry.key_space ?? entry.action;

function named(name: string, node: SourceNode, { sound, names, complete }: Declarations): Declaration | undefined {
  if (complete && !names.includes(name)) node.error(`There is no action "${name}".${didYouMean(name, names)}`);
  return sound.get(name);
}

/** Gives each action its `undo` and `replaces`, and says which others name it in theirs. */
export function supersessionCompiler(
  declarations: Declarations,
  compiler: Compiler,
): (own: Declaration, isBrokered: boolean) => Compiled {
  const namedBy = new Map<string, { undoes: string[]; replacedBy: string[] }>();
  const rolesOf = (name: string) => namedBy.get(name) ?? { undoes: [], replacedBy: [] };
  for (const [name, { entry }] of [...declarations.sound].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (entry.undo)
      namedBy.set(entry.undo.action, rolesOf(entry.undo.action)).get(entry.undo.action)?.undoes.push(name);
    for (const other of entry.replaces) namedBy.set(other, rolesOf(other)).get(other)?.replacedBy.push(name);
  }
  const keyingOf = (declaration: Declaration | undefined) =>
    declaration && [
      keySpaceOf(declaration),
      keyDefinitionOf(declaration.entry, declaration.shape),
      declaration.entry.cosmetic,
    ];

  const undoKeyReads = (name: string): string[] => {
    const own = declarations.sound.get(name);
    const target = declarations.sound.get(own?.entry.undo?.action ?? '');
    return own && target ? readsOfUndoKey(own, target, { compiler, actions: [name], stage: 'undo' }) : [];
  };

  return (own, isBrokered) => {
    const { action, undo, replaces, superseded } = own.entry;
    checkReplaces(own, declarations);
    const target = undo && named(undo.action, own.node.at('undo', 'action'), declarations);
    // What an undo names is compared after the repairs, `normalize` and defaults of all its params, not only of its key.
    const compared = target && keyDefinitionOf({ ...target.entry, key: 'all' }, target.shape);
    if (target) checkUndoTarget(own, target, undoKeyReads(action), isBrokered);
    const { undoes, replacedBy } = rolesOf(action);
    const isLinked = undo !== undefined || replaces.length > 0 || namedBy.has(action);
    return {
      undo: target ? compileUndo(own, target, compiler) : null,
      isUndo: undoes.length > 0,
      replaces,
      overwrites: replaces.length + replacedBy.length > 0 || undoes.some((name) => !namesOneEffect(undoKeyReads(name))),
      superseded,
      linkSignature: isLinked
        ? digestOf([undo, replaces, rolesOf(action), keyingOf(own), keyingOf(target), compared])
        : null,
    };
  };
}

function checkReplaces(own: Declaration, declarations: Declarations): void {
  const { entry, node } = own;
  if (entry.key === 'none' && entry.replaces.length > 0) {
    node
      .at('replaces')
      .error('Under key: none no two intents share a key, so none can replace another. Give it a key.');
  }
  for (const [index, name] of entry.replaces.entries()) {
    const at = node.at('replaces', index);
    const other = named(name, at, declarations);
    if (!other || keySpaceOf(other) === keySpaceOf(own)) continue;
    at.error(`An action replaces only within its key space, and ${name} is in another. Give both one key_space.`);
  }
}

function compileUndo(own: Declaration, target: Declaration, compiler: Compiler): Undo {
  const { action } = own.entry;
  const name = target.entry.action;
  const at = own.node.at('undo', 'action');
  if (target.entry.key === 'none')
    at.error(`${name} has key: none, so a repeated undo would happen twice. Give it a key.`);
  if (keySpaceOf(target) === keySpaceOf(own) && !target.entry.replaces.includes(action)) {
    at.error(`${name} shares this action's keys, so it would be a conflict. Add ${action} to its "replaces".`);
  }

  const context = { compiler, actions: [action], stage: 'undo' as const };
  checkUndoParams(own.node.at('undo', 'params'), target, context);
  const leaves = (node: SourceNode, path: readonly string[]): Undo['params'] =>
    isJsonObject(node.value) && (node.children.length > 0 || path.length === 0)
      ? node.children.flatMap((child) => leaves(child, [...path, String(child.path.at(-1))]))
      : [{ path, value: sealed(compileTree(node.value ?? null, node, context)) }];
  return { action: name, params: leaves(own.node.at('undo', 'params'), []) };
}
