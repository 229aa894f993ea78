import { z } from 'zod';
import { AnyJson } from './json.ts';
import { Problem } from './problem.ts';
import { Next, Receipt, Status } from './receipt.ts';

export const planStepsMax = 100;

export const PlanStepRequest = z.strictObject({
  id: z.string().regex(/^[A-Za-z0-9_-]{1,64}$/, 'A step id is 1 to 64 letters, digits, "_" or "-".'),
  action: z.string().min(1).max(200),
  params: AnyJson.describe('Any value may be { "$from": "<earlier step>.result.<path>" }.'),
  reason: z.string().max(4000).nullish(),
});
export type PlanStepRequest = z.infer<typeof PlanStepRequest>;

export const PlanRequest = z.strictObject({
  key: z.string().min(1).max(200),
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
  receipt: Receipt.nullable(),
  problem: Problem.optional().describe('Why the step was refused when its turn came.'),
});
export type PlanStep = z.infer<typeof PlanStep>;

export const Plan = z.object({
  id: z.string(),
  key: z.string(),
  agent: z.string(),
  status: z.enum(['running', 'waiting', 'succeeded', 'stopped']),
  final: z.boolean(),
  steps: z.array(PlanStep),
  next: Next,
  created_at: z.string(),
  updated_at: z.string(),
});
export type Plan = z.infer<typeof Plan>;

export const SubmittedPlan = Plan.extend({ replayed: z.boolean(), diverged: z.boolean() });
export type SubmittedPlan = z.infer<typeof SubmittedPlan>;

export const PlanList = z.object({ data: z.array(Plan) });
export type PlanList = z.infer<typeof PlanList>;
