import { expect, test } from 'vitest';
import { checkWorkspace } from '../../services/workspace/check.ts';
import { thing, undoneBy, workspaceOf } from '../support/things.ts';
import { writeWorkspace } from '../support/workspace.ts';

const check = (...actions) => checkWorkspace(writeWorkspace(workspaceOf(actions)));
const lintsOf = async (...actions) => {
  const { errors, warnings } = await check(...actions);
  expect(errors).toEqual([]);
  return warnings.flatMap(({ lint }) => lint ?? []);
};

const text = { type: 'string' };
const properties = {
  why: { enum: ['late', 'lost'] },
  tags: { type: 'array', items: text },
  to: { type: 'object', required: ['city'], properties: { city: text, zip: text } },
  extra: { type: 'object', additionalProperties: true },
  way: {
    oneOf: ['air', 'sea'].map((by) => ({
      required: ['by'],
      properties: { by: { const: by }, code: { const: by[0] } },
    })),
  },
};

test.each([
  [{ amount: undefined }, 'This undo lacks "amount", which things.cancel requires.'],
  [{ to: { zip: 'x' } }, 'This undo lacks "to.city"'],
  [{ nate: 'x' }, 'things.cancel has no param "nate". Did you mean "note"?'],
  [{ to: { city: 'x', town: 'x' } }, 'has no param "to.town"'],
  [{ amount: '${params.id}' }, 'takes "amount" as type integer, and this gives a string.'],
  [{ amount: '${double(params.amount) / 2.0}' }, 'a number that may have a fraction'],
  [{ amount: 'about ${params.amount}' }, 'this gives a string'],
  [{ id: '${params.amount > 1}' }, 'this gives a boolean'],
  [{ id: { of: '${result.id}' } }, 'this gives an object'],
  [{ tags: ['${params.id}', '${params.amount > 1}'] }, 'takes "tags.1" as type string'],
  [{ amount: 'all' }, 'would refuse this "amount"'],
  [{ why: 'bored' }, 'would refuse this "why"'],
  [{ id: '${params.amount}', amount: '${result.total}', why: 'late', extra: { any: '${result}' } }, null],
  [{ to: '${result.to}', tags: ['a'], way: { by: '${result.by}', code: 's' } }, null],
])('an undo with %j', async (params, message) => {
  const { errors } = await check(thing('book', undoneBy('cancel', params)), thing('cancel', { properties }));
  const error = { file: 'schemas/things.book.yaml', message: expect.stringContaining(message ?? '') };
  expect(errors).toMatchObject(message ? [error] : []);
});

const byResult = { id: '${result.id}' };
test.each([
  [{ repeat: 'allow' }, {}, {}, 'Under "repeat: allow", two things.book can stand under one key'],
  [{ repeat: 'review' }, {}, {}, 'Under "repeat: review"'],
  [{ key: 'none' }, {}, {}, 'Under "key: none"'],
  [{ scope: 'user' }, {}, {}, 'Give things.cancel "scope: user" too.'],
  [{ scope: 'agent' }, {}, { scope: 'user' }, 'Two agents'],
  [{ scope: 'flow' }, {}, {}, 'Two flows'],
  [{ key: ['id', 'amount'] }, {}, {}, 'can differ only in "amount"'],
  [{ key: 'all' }, {}, {}, 'can differ only in "amount"'],
  [{}, { id: 'fixed' }, {}, 'can differ only in "id"'],
  // The result reaches no key field.
  [{ repeat: 'allow' }, { note: '${result.id}' }, { key: 'all' }, 'Under "repeat: allow"'],
  [{ repeat: 'allow' }, byResult, {}, null],
  [{ repeat: 'allow', replaces: ['things.book'] }, {}, {}, null],
  [{ key: 'none' }, byResult, {}, null],
  [{ scope: 'user' }, byResult, {}, null],
  [{ scope: 'user' }, {}, { scope: 'user' }, null],
  [{ scope: 'user' }, { id: '${user}/${params.id}' }, {}, null],
  [{ key: ['id', 'amount'] }, {}, { key: 'all' }, null],
])('an action with %j, and an undo with %j by an action with %j', async (book, params, cancel, message) => {
  const { errors } = await check(thing('book', { ...undoneBy('cancel', params), ...book }), thing('cancel', cancel));
  const error = { file: 'schemas/things.book.yaml', message: expect.stringContaining(message ?? '') };
  expect(errors).toMatchObject(message ? [error] : []);
});

test('each action says what undoes it', async () => {
  expect((await check(thing('book', undoneBy('cancel')), thing('cancel'))).actions).toMatchObject([
    { action: 'things.book', undo: 'things.cancel' },
    { action: 'things.cancel', undo: null },
  ]);
});

test('an optional param may fill only an optional one', async () => {
  const lintsWith = (params) => lintsOf(thing('book', undoneBy('cancel', params)), thing('cancel'));
  expect(await lintsWith({ id: '${params.note}' })).toEqual(['optional-field']);
  expect(await lintsWith({ note: '${params.note}' })).toEqual([]);
});

const fee = { type: 'number' };
test.each([
  [{}, { properties: { fee } }, 1],
  [{}, { properties: { part: { properties: { fee } } } }, 1],
  [{ part: '${result.part}' }, { properties: { part: { properties: { fee } } } }, 0],
  [{ fee: 1 }, { properties: { fee } }, 0],
  [{}, { properties: { fee }, cosmetic: ['fee'] }, 0],
  [{}, { properties: { fee }, key: 'all' }, 0],
])('an undo with %j, by an action with %j, may be partial', async (params, cancel, count) => {
  const lints = await lintsOf(thing('book', undoneBy('cancel', params)), thing('cancel', cancel));
  expect(lints.filter((lint) => lint === 'undo-partial')).toHaveLength(count);
});

const sentBy = (method) => ({ request: { method, path: '/things' } });
test.each([
  ['all', sentBy('PUT'), ['key-all-setter']],
  ['all', sentBy('PATCH'), ['key-all-setter']],
  [['id'], sentBy('PUT'), []],
  ['none', {}, ['key-none']],
  ['none', { idempotent: true }, []],
])('key: %j with %j', async (key, execute, lints) => {
  expect(await lintsOf(thing('a', { key, execute }))).toEqual(lints);
});
