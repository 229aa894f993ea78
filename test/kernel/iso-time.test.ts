import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isoTime } from '../../services/kernel/iso-time.ts';

test('a time is written as Date writes it', () => {
  const times = fc.oneof(
    fc.integer({ min: 1.79e12, max: 1.791e12 }),
    fc.double({ min: -8.64e15, max: 8.64e15, noNaN: true }),
    fc.date({ noInvalidDate: true }).map(Number),
  );
  const property = fc.property(times, (time) => {
    expect(isoTime(time)).toBe(new Date(time).toISOString());
  });
  fc.assert(property, { seed: 1, numRuns: 5000, examples: [[0], [-1], [86_399_999], [86_400_000], [0.9], [-0.9]] });
});
