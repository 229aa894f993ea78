import { digestedIn } from '../../contract/digested.ts';
import type { Expression, Scope } from '../../kernel/catalog.ts';
import { readsParams } from '../../kernel/policy/limits.ts';
import type { Declarations } from '../actions/declaration.ts';

export type Judged = <T>(expression: Expression<T> | null) => Expression<T> | null;

/** A value that the ledger cannot hold must not get past a rule that reads it. */
function digestedAmong(reads: readonly (readonly string[])[], digested: string[][]): string[] | undefined {
  return digested.find((path) =>
    reads.some((read) => read.every((name, at) => at >= path.length || name === path[at])),
  );
}

interface Seen {
  judged: Scope;
  digested: string[][];
}

/** Makes the expressions of rules and limits see params in their canonical spelling, so that no other gets past them. */
export function inCanonicalSpelling({ sound }: Declarations): Judged {
  // One scope for all the rules, which then share its conversions and its budget.
  const respelled = new WeakMap<Scope, Seen>();

  function respell(scope: Scope): Seen {
    const own = sound.get(scope.action);
    if (!own) return { judged: scope, digested: [] };
    const given = scope.params;
    const params = own.params.comparable(given);
    let judged = params === given ? scope : { ...scope, params };
    for (const [name, { action }] of Object.entries(own.entry.needs)) {
      const met = scope.needs[name];
      const spelled = met?.params && sound.get(action)?.params.comparable(met.params);
      if (!spelled || spelled === met.params) continue;
      judged = { ...judged, needs: { ...judged.needs, [name]: { ...met, params: spelled } } };
    }
    return { judged, digested: own.entry.verbatim ? digestedIn(given, ['params']) : [] };
  }

  return (expression) => {
    if (!expression || !readsParams(expression)) return expression;
    const judge = (scope: Scope) => {
      const seen = respelled.get(scope) ?? respell(scope);
      respelled.set(scope, seen);
      const digested = digestedAmong(expression.reads ?? [], seen.digested);
      if (digested) return { ok: false as const, error: `${digested.join('.')} is known only by its digest` };
      return expression(seen.judged);
    };
    return Object.assign(judge, expression);
  };
}
