import { effectsOn, thing } from '../../support/things.ts';

export const step = (id, item, more = {}, kind = 'a') => ({
  id,
  action: `things.${kind}`,
  params: { id: item, amount: 1, ...more },
});

/** Three steps, each of which notes what the provider called the one before. */
export const threeSteps = (key) => ({
  key,
  steps: [
    step('first', `${key}/0`),
    step('second', `${key}/1`, { note: { $from: 'first.result.id' } }),
    step('third', `${key}/2`, { note: { $from: 'second.result.id' } }),
  ],
});

export const counts = (sandbox, ...items) => items.map((item) => effectsOn(sandbox, item).length);

export const statuses = (plan) => plan.steps.map(({ status }) => status);

export const bare = (kind, more = {}) => thing(kind, { execute: { connector: 'bare' }, ...more });
