import type { Problem } from '../../../contract/problem.ts';
import type { Submission } from '../../../kernel/admission/submission.ts';
import type { Catalog } from '../../../kernel/catalog.ts';
import type { IntentRecord } from '../../../kernel/record.ts';
import { isUnderWay } from '../../../kernel/status.ts';
import { type PlanRecord, type Records, reachedOf, requestKeyOf, type StepRefusal } from './plan.ts';

// What a plan's turn is decided on and what it gives, whether the plan goes forward or undoes.

/** Every process takes up an edit within 3 s, so for this long the workspace that checked a plan may be the newer. */
const reloadGraceMs = 5000;

/** Admission quotes values in these. Its other problems name only fields and receipts. */
const plainDetails: Partial<Record<Problem['code'], string>> = {
  prerequisite_missing: 'It needs another intent to have succeeded, and there is none.',
  limit_exceeded: 'It goes over a limit.',
  policy_denied: 'Policy denies it.',
};

export interface PlanMoment {
  catalog: Catalog;
  salt: string;
  now: number;
  /** Those that `receiptsWanted` names. */
  records: Records;
}

/** A decision about one plan. It is written only if `before` is still current, and its `keyClosedBy` is still free. */
export interface PlanChange {
  before: PlanRecord;
  after: PlanRecord;
  /** The plan is due again once this intent is no longer as it is here. */
  awaits: IntentRecord | null;
  /** The next step's turn has come. */
  isDue: boolean;
  /** It takes an earlier plan's success for the next step, with no admission. */
  inherits?: boolean;
}

/** The request key of a step that it decides with no intent of its own. A slower turn may be admitting one under it. */
export function keyClosedBy({ before, after, inherits }: PlanChange): string | null {
  return inherits || (after.refusal && !before.refusal) ? requestKeyOf(before, reachedOf(before)) : null;
}

/** `later`: nothing is written, and the plan stays due. */
export type Decided = { do: 'write'; change: PlanChange } | { do: 'later' };
export type Turn = Decided | { do: 'submit'; submission: Submission };

export function recordOf(id: string | null | undefined, { records }: PlanMoment): IntentRecord {
  const record = records.get(id ?? '');
  if (!record) throw new Error(`The receipt ${id} of a plan's step was not loaded.`);
  return record;
}

export const quotingNothing = (refused: Problem): Problem => ({
  ...refused,
  detail: plainDetails[refused.code] ?? refused.detail,
});

/** Whether a refused step may be accepted if it is asked again in a moment. */
export function mayPass({ code, receipt }: Problem, plan: PlanRecord, { catalog, now }: PlanMoment): boolean {
  // A reused request key means that another process has decided this step already.
  if (code === 'unavailable' || code === 'backlog_full' || code === 'idempotency_key_reused') return true;
  if (code === 'intent_in_progress' && receipt && isUnderWay(receipt.status)) return true;
  return catalog.hash !== plan.policy && now < plan.createdAt + reloadGraceMs;
}

export function withoutContent({ code, detail, errors, receipt }: Problem): StepRefusal {
  return { code, detail, ...(errors && { errors }), ...(receipt && { receiptId: receipt.id }) };
}
