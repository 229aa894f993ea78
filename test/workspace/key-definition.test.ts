import { expect, test } from 'vitest';
import { catalogOf } from '../support/workspace.ts';
import { errorsOf, oneAction } from './shop.ts';

function base(key) {
  const properties = {
    id: { type: 'string' },
    kind: { type: 'string', enum: ['a', 'b'] },
    order: { type: 'object', required: ['no'], properties: { no: { type: 'integer' }, memo: { type: 'string' } } },
    pair: { type: 'array', prefixItems: [{ type: 'string', normalize: ['trim'] }, { type: 'string' }] },
    amount: { type: 'integer' },
    note: { type: 'string' },
  };
  return { key, cosmetic: ['note'], params: { type: 'object', required: ['id', 'kind', 'order', 'pair'], properties } };
}

const field = (name, more) => (action) => Object.assign(action.params.properties[name], more);
const set = (more) => (action) => Object.assign(action, more);

// Each row: an edit, and whether it changes the definition of a listed key and of `key: all`.
test.each([
  ['a description', field('id', { description: 'New.' }), false, false],
  ['a constraint', field('id', { maxLength: 9 }), false, false],
  ['one more enum value', field('kind', { enum: ['c', 'b', 'a'] }), false, false],
  ['a cosmetic field', field('note', { default: 'x', normalize: ['trim'] }), false, false],
  ['remember and repeat', set({ remember: '1d', repeat: 'allow' }), false, false],
  [
    'the order of fields and key',
    (action) => {
      action.params.properties = Object.fromEntries(Object.entries(action.params.properties).reverse());
      if (Array.isArray(action.key)) action.key.reverse();
    },
    false,
    false,
  ],
  [
    'a move into $defs',
    ({ params }) => {
      params.$defs = { id: params.properties.id };
      params.properties.id = { $ref: '#/$defs/id' };
    },
    false,
    false,
  ],
  ['cosmetic', set({ cosmetic: ['note', 'order.memo'] }), false, true],
  ["another field's default", field('amount', { default: 1 }), false, true],
  ["another field's type", field('amount', { type: 'string' }), false, true],
  ['scope', set({ scope: 'agent' }), true, true],
  ['the key', set({ key: ['id'] }), true, true],
  ['a type', field('id', { type: 'integer' }), true, true],
  ['normalize', field('id', { normalize: ['lowercase'] }), true, true],
  ['a default', field('id', { default: 'x' }), true, true],
  ["an enum's letter case", field('kind', { enum: ['A', 'B'] }), true, true],
  ['a default on the way', field('order', { default: { no: 1 } }), true, true],
  ['a nested type', field('order', { properties: { no: { type: 'string' } } }), true, true],
  ['which item is trimmed', ({ params }) => params.properties.pair.prefixItems.reverse(), true, true],
])('%s', async (_, edit, listedChanges, allChanges) => {
  const definition = async (action) =>
    JSON.stringify((await catalogOf(oneAction(action))).actions.get('a').keyDefinition);
  const changes = async (key) => {
    const action = base(structuredClone(key));
    edit(action);
    return (await definition(action)) !== (await definition(base(key)));
  };
  expect([await changes(['id', 'kind', 'order.no', 'pair']), await changes('all')]).toEqual([
    listedChanges,
    allChanges,
  ]);
});

test('a renamed action keeps its definition, so that it can keep its key space', async () => {
  const files = oneAction(base(['id']));
  const twin = { ...files['schemas/a.yaml'], action: 'b', key_space: 'a', cosmetic: [] };
  const { actions } = await catalogOf({ ...files, 'schemas/b.yaml': twin });
  const stored = { keySpace: 'a', keyDefinition: { scope: 'tenant', key: ['id'], fields: { id: { type: 'string' } } } };
  for (const { keySpace, keyDefinition } of actions.values()) expect({ keySpace, keyDefinition }).toEqual(stored);
});

test('a key field is required all along its path, and holds nothing cosmetic', async () => {
  const errors = async (edit) => {
    const action = base(['order.no']);
    edit(action);
    return (await errorsOf(oneAction(action))).join();
  };
  expect(await errors(({ params }) => params.required.splice(2, 1))).toContain('"order" is not');
  expect(await errors(field('order', { required: [] }))).toContain('"order.no" is not');
  expect(await errors(set({ cosmetic: ['order'] }))).toContain('"order" cannot be cosmetic');
  expect(await errors(set({ key: ['order'], cosmetic: ['order.memo'] }))).toContain('"order.memo" cannot be cosmetic');
});
