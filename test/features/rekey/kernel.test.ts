import { expect, test } from 'vitest';
import { rekeyer } from '../../../services/features/rekey/kernel/rekey.ts';
import { prepareSubmission } from '../../../services/kernel/admission/submission.ts';
import { thing, workspaceOf } from '../../support/things.ts';
import { catalogOf } from '../../support/workspace.ts';

const unit = (more = {}) => ({ key: 'all', properties: { unit: { type: 'string', ...more } } });
const tags = (more = {}) => ({
  key: 'all',
  properties: { tags: { type: 'array', items: { type: 'string', ...more } } },
});
const id = (...normalize) => ({ properties: { id: { type: 'string', normalize } } });
const timed = (...normalize) => ({ properties: { id: { type: 'string', format: 'date-time', normalize } } });
const dotted = (more = {}) => ({ key: 'all', properties: { 'a.b': { type: 'string', ...more } } });
const idOf = (type) => ({ properties: { id: { type } } });
const pair = (...steps) => ({
  key: 'all',
  properties: { pair: { type: 'array', prefixItems: steps.map((normalize) => ({ type: 'string', normalize })) } },
});
/** `to` and `cc` share one definition. */
const shared = (more) => ({
  key: 'all',
  params: {
    ...thing('a', { properties: { cc: { $ref: '#/$defs/group' }, to: { $ref: '#/$defs/group' } } }).params,
    $defs: { group: { type: 'object', properties: tags(more).properties } },
  },
});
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
  ['exact, for a value in ASCII', id(), id('exact'), {}],
  ['dropping a step that its format implies', timed('instant'), timed(), { id: '2027-03-01T10:00:00+01:00' }],
  ['dropping exact', id('exact'), id(), { id: 'cafe\u0301' }],
  ['a step that ignores more', id('email'), id('lowercase'), { id: 'A@B.test' }],
  ['a type that its value is repaired to', idOf('string'), idOf('integer'), { id: 42 }],
  ['a wider type that it cannot have used', idOf('string'), idOf(['string', 'integer']), {}],
  ['an edit beside a shared definition', shared(), { ...shared(), scope: 'agent' }, { to: { tags: ['A'] } }],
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

test.each([
  ['a number that is no longer read as a string', idOf('string'), idOf(['string', 'integer']), { id: 42 }],
  ['a string that is no longer read as a number', idOf('integer'), idOf(['string', 'integer']), { id: '42' }],
  ['a string that is no longer read as a boolean', idOf('boolean'), idOf('string'), { id: 'true' }],
  ['a field that has become exact', id('trim'), id('trim', 'exact'), { id: 'cafe\u0301' }],
  ['a time that is no longer put in UTC', id('instant'), id(), { id: '2027-03-01T10:00:00+01:00' }],
  ['a local part whose case now counts', id('lowercase'), id('email'), { id: 'A@b.test' }],
  ['the same in a list', tags(), tags({ type: ['string', 'number'] }), { tags: ['a', 7] }],
  ['a null that is no longer left out', unit(), unit({ type: ['string', 'null'] }), { unit: null }],
  ['a letter that capitals do not tell apart', id('uppercase'), id('lowercase'), { id: 'straße' }],
  ['a step that a field with a dot in its name has lost', dotted({ normalize: ['trim'] }), dotted(), { 'a.b': 'c ' }],
  ['a step that one item has lost', pair(['trim'], ['trim']), pair(['trim'], ['lowercase']), { pair: ['a', 'b '] }],
  ['a step that a shared definition has lost', shared({ normalize: ['trim'] }), shared(), { to: { tags: ['a '] } }],
])('an intent whose retry gets another key is at risk: %s', async (_, before, after, sent) => {
  const { identity, risk, retry } = await rekeyed(before, after, sent);
  expect(retry.errors).toEqual([]);
  expect(identity.key).not.toBe(retry.key);
  expect(risk).not.toBeNull();
});
