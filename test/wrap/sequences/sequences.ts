import { afterAll } from 'vitest';
import { browsing } from './browsing.ts';
import { coding } from './coding.ts';
import { storing } from './storing.ts';

/** Everyday work on real servers, with the wrap's default settings. */
export function sequences(dir) {
  const counts = { sequences: 0, repeats: 0, asked: 0 };
  for (const define of [coding, storing, browsing]) define({ dir, counts });
  afterAll(() =>
    console.info(
      `${counts.sequences} sequences passed. Of ${counts.repeats} wanted repeats, ${counts.asked} were asked.`,
    ),
  );
}
