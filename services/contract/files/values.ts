import { z } from 'zod';

const durationPattern = /^(\d{1,9}(?:\.\d{1,3})?)(ms|s|m|h|d)$/;
const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** A century: far inside what dates in JavaScript and Postgres can hold. */
const durationMsMax = 36_500 * unitMs.d;
const durationHelp = 'a duration such as 500ms, 30s, 10m, 24h or 7d';

/** NaN when the text is no duration. */
export function durationMs(text: string): number {
  const [, amount, unit] = durationPattern.exec(text) ?? [];
  return Math.round(Number(amount) * unitMs[unit as keyof typeof unitMs]);
}

export function durationMsOrNull(text: string): number | null {
  return text === 'forever' ? null : durationMs(text);
}

export const DurationOrZero = z
  .string(`must be ${durationHelp}`)
  .regex(durationPattern, { error: `must be ${durationHelp}`, abort: true })
  .refine((text) => durationMs(text) <= durationMsMax, 'must be at most 36500d');

export const Duration = DurationOrZero.refine((text) => durationMs(text) > 0, 'must be longer than zero');

export const DurationOrForever = z.union([z.literal('forever'), Duration], `must be "forever" or ${durationHelp}`);

export const Name = z
  .string()
  .max(200)
  .regex(/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.@:+-]*$/u, 'must be a name of letters, digits and _ . @ : + -');

export const ActionName = z
  .string()
  .max(128)
  .regex(/^[A-Za-z][\w-]*(\.[\w-]+)*$/, 'must be words of ASCII letters, digits, _ and -, joined by dots');

export const Text = z.string().regex(/\S/, 'must not be blank');

export const Condition = z.union([Text, z.boolean()], 'must be a CEL condition, such as params.amount > 100');

export const HeaderName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not a valid header name');

export const Scalar = z.union([z.string(), z.number(), z.boolean()], 'must be a string, a number or a boolean');
