import { expect, test } from 'vitest';
import { strictSchema } from '../../services/client/strict-schema.ts';

const closed = (properties, required = []) => ({ type: 'object', properties, required, additionalProperties: false });
const orNull = (schema) => ({ anyOf: [schema, { type: 'null' }] });

test('optional members become required and nullable, at every depth', () => {
  const line = closed({ sku: { type: 'string', minLength: 1 }, count: { type: 'integer', default: 1 } }, ['sku']);
  const schema = closed({ lines: { type: 'array', items: line, uniqueItems: true }, to: { type: 'string' } }, [
    'lines',
  ]);
  const count = orNull({ type: 'integer', description: 'Default: 1.' });
  const items = closed({ sku: { type: 'string' }, count }, ['sku', 'count']);
  expect(strictSchema(schema)).toEqual(
    closed({ lines: { type: 'array', items }, to: orNull({ type: 'string' }) }, ['lines', 'to']),
  );
});

test.each([
  ['an open object', { type: 'object', additionalProperties: { type: 'string' } }],
  ['a value of any type', {}],
  ['an array of anything', { type: 'array' }],
  ['oneOf', { oneOf: [{ type: 'string' }, { type: 'integer' }] }],
  ['an optional member for which null means something', { type: ['string', 'null'] }],
  ['an optional member inside a union', { anyOf: [closed({ a: { type: 'string' } }), { type: 'string' }] }],
])('%s has no strict form', (_name, member) => {
  expect(strictSchema(closed({ member }))).toBeNull();
});
