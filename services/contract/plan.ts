import { z } from 'zod';
import { AnyJson } from './json.ts';
import { Problem } from './problem.ts';
import { Next, Receipt, Status } from './receipt.ts';

const planStepsMax = 100;

export const PlanStepRequest = z.strictObject({
  id: z.string().regex(/^[A-Za-z0-9_-]{1,64}$/, 'A step id is 1 to 64 letters, digits, "_" or "-".'),
  action: z.string().min(1).max(200),
  params: AnyJson.describe('Any value may be { "$from": "<earlier step>.result.<path>" }.'),
  reason: z.string().max(4000).nullish(),
});
export type PlanStepRequest = z.infer<typeof PlanStepRequest>;

export const PlanRequest = z.strictObject({
  key: z.string().max(200).regex(/\S/, 'It cannot be blank.'),
  steps: z.array(PlanStepRequest).min(1).max(planStepsMax),
  flow: z.string().max(200).nullish(),
  reason: z.string().max(4000).nullish(),
  retry_of: z.string().max(200).nullish().describe('The stopped plan that this one replaces.'),
});
export type PlanRequest = z.infer<typeof PlanRequest>;

export const PlanStep = z.object({
  id: z.string(),
  action: z.string(),
  status: z.enum(['pending', ...Status.options]),
  receipt: Receipt.nullable().describe("Null while there is none, and for another agent's that you may not see."),
  problem: Problem.optional().describe('Why the step was refused when its turn came.'),
});
export type PlanStep = z.infer<typeof PlanStep>;

export const PlanStatus = z.enum(['running', 'waiting', 'succeeded', 'stopped']);
export type PlanStatus = z.infer<typeof PlanStatus>;

export const Plan = z.object({
  id: z.string(),
  key: z.string(),
  agent: z.string(),
  tenant: z.string(),
  flow: z.string().nullable(),
  status: PlanStatus,
  final: z.boolean(),
  steps: z.array(PlanStep),
  next: Next,
  follows: z.string().nullable().describe('The plan that this one replaces.'),
  followed_by: z.string().nullable(),
  created_at: z.string(),
  updated_at: z.string(),
});
export type Plan = z.infer<typeof Plan>;

export const SubmittedPlan = Plan.extend({ replayed: z.boolean(), diverged: z.boolean() });
export type SubmittedPlan = z.infer<typeof SubmittedPlan>;

export const PlanFilter = z.strictObject({
  key: z.string().max(200).optional(),
  status: z.array(PlanStatus).optional().describe('In a query string, separated by commas.'),
  limit: z.int().min(1).max(500).optional(),
  cursor: z.string().optional(),
});
export type PlanFilter = z.infer<typeof PlanFilter>;

export const PlanList = z.object({ data: z.array(Plan), next_cursor: z.string().nullable() });
export type PlanList = z.infer<typeof PlanList>;
