import { isJsonObject, type Json, type JsonObject } from '../../../contract/json.ts';
import type { Action, Expression, Limit, Rule } from '../../../kernel/catalog.ts';
import { memberOf } from '../../../kernel/json/paths.ts';
import { overlap, type Path, PathSet } from './path-set.ts';

// The check before a plan's first step refuses only what is certain. So whatever depends on a value that is still
// unknown gets the benefit of the doubt here, and is judged in full when the step's turn comes.

/** Under these keywords, what is asked of one member can depend on another. */
const entangling = ['if', 'oneOf', 'anyOf', 'allOf', 'not', 'dependentSchemas', '$ref', 'const', 'enum', 'contains'];

/** Where the schema's answer can depend on the unknown values. A member that it does not know is wrong with any. */
export function unsettled({ schema }: Action, unknown: readonly Path[]): PathSet {
  return new PathSet(
    unknown.flatMap((path): Path[] => {
      let node: Json | undefined = schema;
      for (let depth = 1; depth < path.length; depth++) {
        if (!isJsonObject(node)) return [path];
        const here: JsonObject = node;
        if (entangling.some((keyword) => keyword in here)) return [path.slice(0, depth)];
        node = memberOf(here.properties, path[depth] as string) ?? here.items;
        if (node === undefined && here.additionalProperties === false && !here.patternProperties) return [];
      }
      return [path];
    }),
  );
}

export function hasUnknownKey({ key, cosmetic }: Action, unknown: readonly Path[]): boolean {
  const pathOf = (field: string) => ['params', ...field.split('.')];
  if (key === 'none') return false;
  if (key !== 'all') return unknown.some((path) => key.some((field) => overlap(pathOf(field), path)));
  const isCosmetic = (path: Path) => cosmetic.map(pathOf).some((at) => at.length <= path.length && overlap(at, path));
  return !unknown.every(isCosmetic);
}

/** The action, less whatever could refuse a request because of an unknown value. Paths start with `params` or `needs`. */
export function hedged(action: Action, unknown: readonly Path[]): Action {
  if (unknown.length === 0) return action;
  const paths = new PathSet(unknown);
  const isOpen = (expression: Expression<unknown> | null) =>
    expression?.reads?.some((path) => paths.touches(path)) ?? false;

  const rules = action.rules.flatMap((rule): Rule[] => {
    if (!isOpen(rule.when)) return [rule];
    return rule.effect === 'allow' ? [{ ...rule, when: null }] : [];
  });
  const limits = action.limits.filter(({ when, per, sum, max }: Limit) => ![when, sum, max, ...per].some(isOpen));

  const { execution } = action;
  const render: typeof execution.render = (scope) => {
    const rendered = execution.render(scope);
    const isCertain = rendered.ok || (rendered.pointer !== undefined && !paths.touchesPointer(rendered.pointer));
    // Admission asks only whether it can be rendered.
    return isCertain ? rendered : ({ ok: true, value: {} } as ReturnType<typeof execution.render>);
  };
  return { ...action, rules, limits, execution: { ...execution, render, lookup: null, require: [] } };
}
