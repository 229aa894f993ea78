import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileParams } from '../../../services/workspace/params/compile.ts';

// Few names and values, so that random schemas and random params often meet.
const name = fc.constantFrom('a', 'b');
const leaf = fc.constantFrom(
  {},
  { type: 'string' },
  { type: 'string', normalize: ['trim', 'uppercase'] },
  { type: 'integer', minimum: 1 },
  { type: ['number', 'null'] },
  { type: 'boolean' },
  { enum: ['x', 'y'] },
  { const: 'x' },
);
const { object: schemas } = fc.letrec((tie) => ({
  any: fc.oneof({ maxDepth: 3, depthIdentifier: 'schema' }, leaf, tie('object'), tie('array'), tie('union')),
  member: fc.oneof({ arbitrary: tie('any'), weight: 5 }, fc.constant({ type: 'integer', default: 2 })),
  plain: fc.tuple(fc.dictionary(name, tie('member')), name, fc.boolean()).map(([properties, required, isOpen]) => ({
    type: 'object',
    properties,
    required: required in properties && !properties[required].default ? [required] : [],
    ...(isOpen && { additionalProperties: true }),
  })),
  object: fc.oneof(
    tie('plain'),
    fc
      .tuple(fc.constantFrom('allOf', 'anyOf', 'oneOf'), tie('plain'), tie('plain'))
      .map(([how, ...parts]) => ({ [how]: parts })),
  ),
  array: tie('any').map((items) => ({ type: 'array', items, normalize: ['sort'] })),
  union: fc.tuple(tie('any'), tie('any')).map((anyOf) => ({ anyOf })),
}));
const scalar = fc.constantFrom(null, true, 0, 1, 1.5, '1', 'true', 'x', 'X', ' y', 'e\u0301', 'ΐ', '');
const { object: params } = fc.letrec((tie) => ({
  any: fc.oneof({ maxDepth: 2 }, scalar, tie('object'), fc.array(tie('any'), { maxLength: 3 })),
  object: fc.dictionary(
    name,
    fc.oneof(
      { arbitrary: tie('any'), weight: 6 },
      scalar.map((a) => JSON.stringify({ a })),
    ),
    { noNullPrototype: true },
  ),
}));

test('on any schema, prepare leaves its input alone, is idempotent, and passes only what the shown schema does', () => {
  const ajv = new Ajv2020({ strict: false, validateSchema: false });
  const seen = { valid: 0, repaired: 0, invalid: 0 };
  const property = fc.property(schemas, fc.array(params, { minLength: 60, maxLength: 60 }), (schema, samples) => {
    const compiled = compileParams(schema);
    fc.pre(compiled.ok);
    const isShownValid = ajv.compile(compiled.schema);
    for (const sample of samples) {
      const before = JSON.stringify(sample);
      const first = compiled.prepare(sample);
      const second = compiled.prepare(first.params);
      expect(JSON.stringify(sample)).toBe(before);
      expect([second.params, second.repairs]).toEqual([first.params, []]);
      expect(second.errors.length === 0).toBe(first.errors.length === 0);
      if (first.errors.length === 0) expect(isShownValid(first.params), before).toBe(true);
      seen[first.errors.length > 0 ? 'invalid' : first.repairs.length > 0 ? 'repaired' : 'valid']++;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 80 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(50);
});

test('on any schema, params in NFD are compared as the same params in NFC are recorded', () => {
  let respelled = 0;
  const property = fc.property(schemas, fc.array(params, { minLength: 60, maxLength: 60 }), (schema, samples) => {
    const compiled = compileParams(schema);
    fc.pre(compiled.ok);
    for (const sample of samples) {
      const [nfd, nfc] = ['NFD', 'NFC'].map((form) =>
        compiled.prepare(JSON.parse(JSON.stringify(sample).normalize(form))),
      );
      expect(nfd.errors).toEqual(nfc.errors);
      expect(compiled.comparable(nfd.params)).toEqual(nfc.params);
      if (JSON.stringify(nfd.params) !== JSON.stringify(nfc.params)) respelled++;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 80 });
  expect(respelled).toBeGreaterThan(20);
});

test('every spelling of an intent is prepared to the same params', () => {
  const line = { type: 'object', properties: { sku: { type: 'string' }, count: { type: 'integer' } } };
  const { prepare } = compileParams({
    properties: {
      name: { type: 'string', normalize: ['trim', 'lowercase'] },
      price: { type: 'number' },
      gift: { type: 'boolean' },
      lines: { type: 'array', items: line, normalize: ['sort'] },
      note: { type: 'string' },
    },
  });
  const intent = fc.record({
    name: fc.string({ unit: 'grapheme' }),
    price: fc.integer().map((cents) => cents / 100),
    gift: fc.boolean(),
    lines: fc.array(fc.record({ sku: fc.nat().map(String), count: fc.maxSafeInteger() })),
  });
  const property = fc.property(intent, fc.infiniteStream(fc.boolean()), (clean, coins) => {
    const maybe = (value, mistake) => (coins.next().value ? mistake(value) : value);
    const lines = clean.lines.map(({ sku, count }) =>
      maybe({ count: maybe(count, String), sku: maybe(sku, Number) }, JSON.stringify),
    );
    const respelt = {
      ...maybe({}, () => ({ note: null })),
      lines: maybe(lines.reverse(), JSON.stringify),
      gift: maybe(clean.gift, String),
      price: maybe(clean.price, (price) => price.toFixed(2)),
      name: maybe(clean.name, (text) => `${text.normalize('NFD')} `),
    };
    const { params: prepared, errors } = prepare(maybe(respelt, JSON.stringify));
    expect([prepared, errors]).toEqual([prepare(clean).params, []]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('normalizing any text twice changes nothing', () => {
  const tricky = fc.constantFrom(
    'ß',
    'İ',
    'ΐ',
    'Σ',
    'ǰ',
    'ᾳ',
    'α',
    '\u0345',
    '\u0301',
    '\u0307',
    '\u0323',
    ' ',
    '\u2000',
    'J',
  );
  for (const step of ['lowercase', 'uppercase']) {
    const { normalize } = compileParams({ properties: { x: { normalize: ['trim', step] } } });
    const property = fc.property(fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: tricky })), (x) => {
      expect(normalize(normalize({ x }))).toEqual(normalize({ x }));
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  }
});
