import type { PlanRequest } from '../../../contract/plan.ts';
import { type Problem, problem } from '../../../contract/problem.ts';
import { sha256 } from '../../../kernel/json/digest.ts';
import { isFinalPlan, type PlanRecord } from './plan.ts';

/** One agent's plans under one key, as far as a request concerns them. */
export interface PlanHistory {
  newest: PlanRecord | null;
  /** The plan that `retry_of` names, if it is under this key. */
  named: PlanRecord | null;
  follower: PlanRecord | null;
  /** One of the named plan's steps has been superseded. */
  hasSuperseded: boolean;
}

export type PlanRuling =
  { is: 'replay'; plan: PlanRecord } | { is: 'new'; replaces: PlanRecord | null } | { is: 'refused'; problem: Problem };

/** A plan can be replaced once, if it has ended and not all of its steps stand. Every other request gets what is on record. */
export function consultPlans(
  { newest, named, follower, hasSuperseded }: PlanHistory,
  retryOf: string | null,
): PlanRuling {
  if (retryOf === null) return newest ? { is: 'replay', plan: newest } : { is: 'new', replaces: null };
  if (!named) {
    const detail = 'It names no earlier plan of yours under this key.';
    const errors = [{ pointer: '/retry_of', detail }];
    return {
      is: 'refused',
      problem: problem('invalid_reference', `retry_of cannot be used here. ${detail}`, { errors }),
    };
  }
  if (follower) return { is: 'replay', plan: follower };
  return isFinalPlan(named) && (named.status !== 'succeeded' || hasSuperseded)
    ? { is: 'new', replaces: named }
    : { is: 'replay', plan: named };
}

/** A replacement inherits the flow, which may be part of its steps' keys. Once that is erased, it must be given again. */
export function flowRefusal(
  replaces: PlanRecord | null,
  { flow }: Pick<PlanRequest, 'flow'>,
  salt: string,
): Problem | null {
  if (!replaces?.erasedFlow || replaces.erasedFlow === sha256(salt + (flow ?? ''))) return null;
  const detail = 'The flow of the plan that this replaces was erased. Send the same flow as it had.';
  return problem('invalid_reference', detail, { errors: [{ pointer: '/flow', detail }] });
}
