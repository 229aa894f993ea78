import type { Expression, Scope } from '../../kernel/catalog.ts';
import { readsParams } from '../../kernel/policy/limits.ts';
import type { Declarations } from '../actions/declaration.ts';

export type Judged = <T>(expression: Expression<T> | null) => Expression<T> | null;

/** Makes the expressions of rules and limits see params in their canonical spelling, so that no other gets past them. */
export function inCanonicalSpelling({ sound }: Declarations): Judged {
  // One scope for all the rules, which then share its conversions and its budget.
  const respelled = new WeakMap<Scope, Scope>();

  function respell(scope: Scope): Scope {
    const own = sound.get(scope.action);
    if (!own) return scope;
    const given = scope.params;
    const params = own.params.comparable(given);
    let judged = params === given ? scope : { ...scope, params };
    for (const [name, { action }] of Object.entries(own.entry.needs)) {
      const met = scope.needs[name];
      const spelled = met?.params && sound.get(action)?.params.comparable(met.params);
      if (!spelled || spelled === met.params) continue;
      judged = { ...judged, needs: { ...judged.needs, [name]: { ...met, params: spelled } } };
    }
    return judged;
  }

  return (expression) => {
    if (!expression || !readsParams(expression)) return expression;
    const judge = (scope: Scope) => {
      const judged = respelled.get(scope) ?? respell(scope);
      respelled.set(scope, judged);
      return expression(judged);
    };
    return Object.assign(judge, expression);
  };
}
