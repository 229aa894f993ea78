import { expect, test } from 'vitest';
import { rekeyer } from '../../services/kernel/rekey.ts';
import { prepareSubmission } from '../../services/kernel/submission.ts';
import { thing, workspaceOf } from '../support/things.ts';
import { catalogOf } from '../support/workspace.ts';

const unit = (more = {}) => ({ key: 'all', properties: { unit: { type: 'string', ...more } } });
const tags = (more = {}) => ({
  key: 'all',
  properties: { tags: { type: 'array', items: { type: 'string', ...more } } },
});
const id = (...normalize) => ({ properties: { id: { type: 'string', normalize } } });
const needsUnit = { key: 'all', params: { ...thing('a', unit()).params, required: ['id', 'amount', 'unit'] } };

async function submit(edit, params) {
  const catalog = await catalogOf(workspaceOf([thing('a', edit)]), { SANDBOX_URL: 'http://127.0.0.1:1' });
  const circumstances = { catalog, principal: catalog.principals.get('bot'), salt: 's', now: 0 };
  const { submission } = prepareSubmission(
    { action: 'things.a', params: { id: 'X', amount: 1, ...params } },
    circumstances,
  );
  return { submission, action: catalog.actions.get('things.a') };
}

async function rekeyed(before, after, sent, retried = sent) {
  const [was, now] = [await submit(before, sent), await submit(after, retried)];
  const recorded = { params: was.submission.params, flow: null, tenant: 'default', agent: 'bot' };
  return { ...rekeyer(now.action, was.action.keyDefinition, 's')(recorded), retry: now.submission };
}

test.each([
  ['another way to settle letter case', id('lowercase'), id('uppercase'), {}],
  ['a changed default that it did not use', unit({ default: 'kg' }), unit({ default: 'g' }), { unit: 'lb' }],
  ['a tighter constraint', unit(), unit({ maxLength: 1, normalize: ['trim'] }), { unit: 'lb' }],
  ['a field that the schema has dropped', unit(), { key: 'all' }, { unit: 'lb' }, {}],
])('an intent gets the key of its retry after %s', async (_, before, after, sent, retried = sent) => {
  const { identity, risk, retry } = await rekeyed(before, after, sent, retried);
  expect({ ...identity, risk }).toMatchObject({ key: retry.key, fingerprint: retry.fingerprint, risk: null });
});

test.each([
  [{}, { scope: 'flow' }, {}, 'no usable /flow'],
  [unit(), needsUnit, {}, 'no usable /params/unit'],
  [id('trim', 'lowercase'), id('lowercase'), {}, 'outer spaces of "id"'],
  [unit({ enum: ['kg'] }), unit(), { unit: 'KG' }, 'letter case of "unit"'],
  [tags({ normalize: ['lowercase'] }), tags(), { tags: ['A'] }, 'letter case of "tags.*"'],
  [unit({ default: 'kg' }), unit({ default: 'g' }), {}, '"unit" to its default'],
])('an intent is at risk where its record cannot tell: %#', async (before, after, sent, reason) => {
  expect((await rekeyed(before, after, sent)).risk).toContain(reason);
});
