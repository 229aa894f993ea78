import type { Action } from '../catalog.ts';

/** How long after its end a call bears on an identical one, unless the action says `remember`. */
export const callWindowMs: Record<NonNullable<Action['callClass']>, number> = {
  ordinary: 600_000,
  outward: 86_400_000,
};
