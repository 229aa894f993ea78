import type { Json } from '../../../contract/json.ts';
import type { PlanStepRequest } from '../../../contract/plan.ts';
import type { Catalog } from '../../../kernel/catalog.ts';
import { saltedDigest } from '../../../kernel/json/digest.ts';
import { without } from '../../../kernel/json/paths.ts';
import { asObject, fill } from './references.ts';

/**
 * Two digests of the steps: of what they mean, and of what was written, which no edit of the workspace can change.
 * Step ids, reasons and the order of members count in neither.
 */
export function digestsOf(steps: readonly PlanStepRequest[], catalog: Catalog, salt: string): string[] {
  const ids = steps.map(({ id }) => id);
  const written = steps.map(({ action, params }): [string, Json] => [
    action,
    fill(asObject(params), ids, ({ step, path }) => ({ value: { $from: [step, ...path].join('.') } })).params,
  ]);
  const meant = written.map(([name, sent]): Json => {
    const action = catalog.actions.get(name);
    const params = action?.prepare(sent).params ?? {};
    return [
      name,
      action && Object.keys(params).length > 0 ? without(action.comparable(params), action.cosmetic) : sent,
    ];
  });
  return [saltedDigest(salt, meant), saltedDigest(salt, written)];
}

export const diverges = (recorded: readonly string[], submitted: readonly string[]): boolean =>
  !submitted.some((digest) => recorded.includes(digest));
