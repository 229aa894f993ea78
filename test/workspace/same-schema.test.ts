import { expect, test } from 'vitest';
import { isSameSchema } from '../../services/workspace/params/same-schema.ts';

const within = (schema) => ({ properties: { required: { items: [{ not: schema }] } } });
const [a, b] = [{ const: 'a' }, { enum: [1, 2] }];

test.each([
  [{ required: ['a', 'b'] }, { required: ['b', 'a'] }],
  [{ required: [] }, {}],
  [{ enum: [{ x: 1, y: 2 }, null, '\ud800'] }, { enum: ['\ud800', null, { y: 2, x: 1 }] }],
  [{ type: ['string', 'null'] }, { type: ['null', 'string'] }],
  [{ type: ['string'] }, { type: 'string' }],
  [{ properties: { a, b } }, { properties: { b, a } }],
  [{ anyOf: [a, b] }, { anyOf: [{ enum: [2, 1] }, a] }],
  [{ oneOf: [a, b] }, { oneOf: [b, a] }],
  [{ dependentRequired: { a: ['b', 'c'] } }, { dependentRequired: { a: ['c', 'b'] } }],
])('%j means the same as %j', (one, other) => {
  expect([isSameSchema(one, other), isSameSchema(within(one), within(other))]).toEqual([true, true]);
});

test.each([
  [{ required: ['a', 'b'] }, { required: ['a'] }],
  [{ enum: [[1, 2]] }, { enum: [[2, 1]] }],
  [{ enum: [1] }, { enum: ['1'] }],
  [{ default: { required: ['a', 'b'] } }, { default: { required: ['b', 'a'] } }],
  [{ prefixItems: [a, b] }, { prefixItems: [b, a] }],
  [{ items: [a, b] }, { items: [b, a] }],
  [{ oneOf: [a] }, { oneOf: [a, a] }],
  [{ description: 'A path.' }, { description: 'A path, and your keys.' }],
  [{ anyOf: 'One text.' }, { anyOf: 'Another.' }],
])('%j differs from %j', (one, other) => {
  expect([isSameSchema(one, other), isSameSchema(within(one), within(other))]).toEqual([false, false]);
});
