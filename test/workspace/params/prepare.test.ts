import { describe, expect, test } from 'vitest';
import { compileParams } from '../../../services/workspace/params/compile.ts';

function compiled(schema) {
  const result = compileParams(schema);
  if (!result.ok) throw new Error(JSON.stringify(result.errors));
  return result;
}
const field = (schema, more = {}) => compiled({ properties: { x: schema }, required: ['x'], ...more });
const pointers = (list) => list.map(({ pointer }) => pointer);

const charge = compiled({
  type: 'object',
  required: ['order_id', 'amount', 'currency'],
  properties: {
    order_id: { type: 'string' },
    amount: { type: 'integer', minimum: 1 },
    currency: { type: 'string', enum: ['usd', 'eur'] },
    capture: { type: 'boolean', default: true },
    address: { type: 'object', properties: { zip: { type: 'string', normalize: ['trim', 'uppercase'] } } },
    note: { type: 'string' },
  },
});
const clean = { order_id: '42', amount: 4999, currency: 'usd', capture: true, address: { zip: 'N1' } };

describe('repairs', () => {
  test('clean params pass unchanged', () => {
    expect(charge.prepare(clean)).toEqual({ params: clean, repairs: [], errors: [] });
  });

  test.each([
    [{ amount: '4999' }, '/params/amount'],
    [{ amount: '4999.0' }, '/params/amount'],
    [{ order_id: 42 }, '/params/order_id'],
    [{ capture: 'true' }, '/params/capture'],
    [{ currency: 'USD' }, '/params/currency'],
    [{ address: '{"zip":" n1"}' }, '/params/address'],
    [{ note: null }, '/params/note'],
    [{ capture: null }, '/params/capture'],
  ])('%j is the same intent as the clean call', (mistake, pointer) => {
    expect(charge.prepare({ ...clean, ...mistake })).toMatchObject({ repairs: [{ pointer }], errors: [] });
    expect(charge.prepare({ ...clean, ...mistake }).params).toEqual(clean);
  });

  test('params sent as a JSON string are read, and repaired in turn', () => {
    const { params, repairs } = charge.prepare(JSON.stringify({ ...clean, amount: '4999' }));
    expect(params).toEqual(clean);
    expect(pointers(repairs)).toEqual(['/params', '/params/amount']);
  });

  test.each([
    '',
    true,
    null,
    '1e400',
    '1e3',
    '007',
    ' 5',
    '+5',
    '1,000',
    '$5',
    '49.99',
    '0x10',
    '9007199254740993',
    [[5]],
  ])('an amount of %j is not guessed at', (amount) => {
    const { repairs, errors } = charge.prepare({ ...clean, amount });
    expect(repairs).toEqual([]);
    expect(errors).toEqual([{ pointer: '/params/amount', detail: expect.stringContaining('an integer (at least 1)') }]);
  });

  test.each([
    [{ type: 'string' }, 1.1],
    [{ type: 'string' }, true],
    [{ type: 'boolean' }, 1],
    [{ type: 'boolean' }, 'yes'],
    [{ type: 'number' }, '0.12345678901234567890'],
    [{ type: 'array' }, 'a'],
    [{ enum: ['Ab', 'aB'] }, 'ab'],
  ])('%j does not take %j', (schema, x) => {
    expect(field(schema).prepare({ x })).toMatchObject({ repairs: [], errors: [{ pointer: '/params/x' }] });
  });

  test.each([
    [{ type: ['integer', 'string'] }, '5', '5'],
    [{ type: ['string', 'object'] }, '{}', '{}'],
    [{ type: ['string', 'null'] }, null, null],
    [{}, '5', '5'],
    [{ type: 'number' }, '49.90', 49.9],
    [{ enum: [1, 2] }, '2', 2],
    [{ anyOf: [{ type: 'integer' }, { const: 'all' }] }, '5', 5],
    [{ anyOf: [{ type: 'integer' }, { const: 'all' }] }, 'ALL', 'all'],
    [{ type: 'array', prefixItems: [{ type: 'string' }], items: { type: 'integer' } }, '[1,"2"]', ['1', 2]],
    [{ type: 'object', additionalProperties: { type: 'integer' } }, { a: '1' }, { a: 1 }],
    [{ type: 'object', patternProperties: { '^n': { type: 'integer' } } }, { n1: '1' }, { n1: 1 }],
  ])('%j reads %j as %j', (schema, x, expected) => {
    const { params, errors } = field(schema).prepare({ x });
    expect({ params, errors }).toEqual({ params: { x: expected }, errors: [] });
  });

  test.each([
    ['{"zip":"a","zip":"b"}', '/params/address/zip', 'repeated'],
    ['{"zip":9007199254740993}', '/params/address/zip', 'send it as a string'],
    ['{"zip":"\\u0000"}', '/params/address/zip', 'NUL'],
    ["{'zip':1}", '/params/address', 'not valid JSON'],
    [`{"zip":${'['.repeat(62)}${']'.repeat(62)}}`, '/params/address', 'nested too deeply'],
  ])('JSON in a string is parsed strictly, case %#', (address, pointer, cause) => {
    expect(charge.prepare({ ...clean, address }).errors[0]).toEqual({
      pointer,
      detail: expect.stringContaining(cause),
    });
  });
});

describe('normalizing', () => {
  test('text is put in NFC where only that fits the schema', () => {
    const { prepare } = compiled({
      properties: {
        'caf\u00e9': { enum: ['\u00e9'] },
        free: { type: 'string' },
        code: { type: 'string', pattern: '^[A-Z]$' },
      },
    });
    expect(prepare({ 'cafe\u0301': 'e\u0301', free: 'e\u0301' }).params).toEqual({
      'caf\u00e9': '\u00e9',
      free: 'e\u0301',
    });
    expect(prepare({ code: '\u212a' })).toMatchObject({ params: { code: 'K' }, errors: [] });
  });

  test('values and names are kept as written and compared in NFC, and two spellings of one name are refused', () => {
    const map = compiled({ additionalProperties: true });
    const written = { 'e\u0301': ['e\u0301'] };
    expect([map.prepare(written).params, map.comparable(written)]).toEqual([written, { é: ['é'] }]);
    expect(map.prepare({ 'e\u0301': 1, é: 2 }).errors[0].detail).toContain('repeated');
    expect(field({ enum: ['e\u0301'] }).prepare({ x: 'é' }).errors).toEqual([]);
  });

  test('items are sorted after they are normalized, and errors count them as sent', () => {
    const tags = field({ type: 'array', normalize: ['sort'], items: { normalize: ['lowercase'], maxLength: 1 } });
    expect(tags.prepare({ x: ['B', 10, 'a', 9, { k: 1 }] }).params.x).toEqual([9, 10, 'a', 'b', { k: 1 }]);
    expect(pointers(tags.prepare({ x: ['zz', 'a'] }).errors)).toEqual(['/params/x/0']);
  });

  test('normalize adds no default and refuses nothing', () => {
    expect(charge.normalize({ order_id: 42, address: { zip: 'n1 ' } })).toEqual({
      order_id: '42',
      address: { zip: 'N1' },
    });
  });

  test('a default is copied, never shared', () => {
    const list = compiled({ properties: { x: { type: 'array', default: [] } } });
    list.prepare({}).params.x.push(1);
    expect(list.prepare({}).params).toEqual({ x: [] });
  });
});

describe('errors', () => {
  test('a misnamed member is told the valid names, and all faults come at once', () => {
    expect(charge.prepare({ order_id: 'a', amount_cents: 5, currency: 'usdd' }).errors).toEqual([
      {
        pointer: '/params/amount_cents',
        detail:
          'Unknown member. Did you mean "amount"? Valid members: order_id, amount, currency, capture, address, note.',
      },
      { pointer: '/params/amount', detail: 'Missing. It is required, and must be an integer (at least 1).' },
      { pointer: '/params/currency', detail: 'Must be one of "usd", "eur". Did you mean "usd"?' },
    ]);
  });

  test.each([[null], [5], ['text'], [[]], [undefined]])('params of %j are not an object', (params) => {
    expect(charge.prepare(params)).toMatchObject({ params: {}, errors: [{ pointer: '/params' }] });
  });

  test.each([
    [{ type: 'string', format: 'date' }, '31/01/2030', 'such as "2030-01-31"'],
    [{ type: 'string', format: 'byte' }, '!!!\n', 'format byte'],
    [{ type: 'string', pattern: '^\\u0061+$' }, 'b', 'pattern'],
    [{ type: 'string' }, 'a\0', 'NUL'],
    [{ type: 'string' }, 2 ** 53, 'send it as a string'],
    [{ type: 'number', multipleOf: 0.01 }, 19.999, 'a multiple of 0.01'],
    [{ type: 'array', uniqueItems: true }, [{ a: 1, b: 2 }, 0, { b: 2, a: 1 }], 'Items 0 and 2 are equal'],
    [{ type: 'array', contains: { const: 1 } }, [2], 'At least 1 of the items'],
    [{ anyOf: [{ type: 'integer', minimum: 1 }, { type: 'null' }] }, 0, 'Must be at least 1.'],
    [{ anyOf: [{ type: 'integer' }, { type: 'null' }] }, 'x', 'Must be an integer, or null.'],
    [{ not: { const: 1 } }, 1, 'Must not fit'],
    [false, 1, 'Leave it out'],
  ])('%j refuses %j', (schema, x, detail) => {
    expect(field(schema).prepare({ x }).errors).toEqual([
      { pointer: '/params/x', detail: expect.stringContaining(detail) },
    ]);
  });

  test('multipleOf is decimal, and each pattern is its own', () => {
    expect(field({ type: 'number', multipleOf: 0.01 }).prepare({ x: 19.99 }).errors).toEqual([]);
    const two = compiled({ properties: { a: { pattern: '^a$' }, b: { pattern: '^b$' } } });
    expect(two.prepare({ a: 'a', b: 'b' }).errors).toEqual([]);
  });

  test('names that objects inherit are ordinary data', () => {
    const sent = JSON.parse('{"__proto__":{"amount":1},"constructor":1,"toJSON":1,"valueOf":1}');
    expect(pointers(charge.prepare({ ...clean, ...sent }).errors)).toEqual(
      Object.keys(sent).map((name) => `/params/${name}`),
    );
    const open = compiled({ additionalProperties: true, required: ['toString'] }).prepare(sent);
    expect(JSON.stringify(open.params)).toBe(JSON.stringify(sent));
    expect(pointers(open.errors)).toEqual(['/params/toString']);
    expect(field({ uniqueItems: true }).prepare({ x: [sent, {}] }).errors).toEqual([]);
  });
});

describe('composed objects', () => {
  const card = { required: ['kind', 'last4'], properties: { kind: { const: 'card' }, last4: { type: 'string' } } };
  const bank = {
    required: ['kind', 'iban'],
    properties: { kind: { const: 'bank' }, iban: { type: 'string', normalize: ['uppercase'] }, days: { default: 2 } },
  };
  const method = field({ oneOf: [{ $ref: '#/$defs/card' }, { $ref: '#/$defs/bank' }] }, { $defs: { card, bank } });

  test('the branch that is meant gives the repairs, normalizing and defaults', () => {
    expect(method.prepare({ x: { kind: 'Card', last4: 4242 } }).params.x).toEqual({ kind: 'card', last4: '4242' });
    expect(method.prepare({ x: { kind: 'bank', iban: 'de1' } }).params.x).toEqual({
      kind: 'bank',
      iban: 'DE1',
      days: 2,
    });
  });

  test('errors are those of the branch that is meant', () => {
    expect(pointers(method.prepare({ x: { kind: 'card', iban: 'a' } }).errors)).toEqual([
      '/params/x/iban',
      '/params/x/last4',
    ]);
    expect(method.prepare({ x: { kind: 'cash' } }).errors[0].detail).toMatch(/kind: "card", last4.*kind: "bank", iban/);
  });

  test('parts share their members, at every level, and the whole is closed', () => {
    const part = (name) => ({ properties: { [name]: {}, inner: { properties: { [name]: { type: 'integer' } } } } });
    const both = compiled({ allOf: [{ $ref: '#/$defs/a' }, part('b')], $defs: { a: part('a') } });
    expect(both.prepare({ a: 1, b: 1, inner: { a: '1', b: 2 } }).errors).toEqual([]);
    expect(pointers(both.prepare({ constructor: 1, inner: { c: 1 } }).errors)).toEqual([
      '/params/constructor',
      '/params/inner/c',
    ]);
  });

  test('a definition is closed where it stands alone, and extended elsewhere', () => {
    const base = { $ref: '#/$defs/base' };
    const { prepare } = compiled({
      properties: { plain: base, more: { ...base, properties: { b: {} } } },
      $defs: { base: { type: 'object', properties: { a: {} } } },
    });
    expect(pointers(prepare({ plain: { a: 1, b: 1 }, more: { a: 1, b: 1 } }).errors)).toEqual(['/params/plain/b']);
  });

  test('conditions are not closed, and may add members', () => {
    const { prepare } = compiled(
      JSON.parse(`{ "properties": { "country": {}, "city": {} },
        "if": { "properties": { "country": { "const": "US" } } },
        "then": { "required": ["zip"], "properties": { "zip": { "type": "string" } } } }`),
    );
    expect(pointers(prepare({ country: 'US', city: 'a' }).errors)).toEqual(['/params/zip']);
    expect(prepare({ country: 'US', city: 'a', zip: 10001 })).toMatchObject({ params: { zip: '10001' }, errors: [] });
  });

  test('one of two members', () => {
    const { prepare } = compiled({ properties: { a: {}, b: {} }, oneOf: [{ required: ['a'] }, { required: ['b'] }] });
    expect(prepare({ b: 1 }).errors).toEqual([]);
    expect(prepare({}).errors).toEqual([
      { pointer: '/params', detail: 'Must be an object with a, or an object with b.' },
    ]);
    expect(prepare({ a: 1, b: 1 }).errors[0].detail).toContain('more than one');
  });
});

// With quadratic or exponential work, each of these would run for minutes.
describe('large input', () => {
  const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

  test('unique objects', () => {
    const x = many(80_000, (n) => ({ n }));
    expect(field({ type: 'array', uniqueItems: true }).prepare({ x }).errors).toEqual([]);
  });

  test('a pattern that would backtrack, and a run of combining marks', () => {
    expect(field({ pattern: '^(a+)+$' }).prepare({ x: `${'a'.repeat(100_000)}!` }).errors).toHaveLength(1);
    expect(field({}).prepare({ x: `a${'\u0301\u0316'.repeat(250_000)}` }).errors[0].detail).toContain('combining');
  });

  test('errors and repairs are bounded', () => {
    const unknown = Object.fromEntries(many(20_000, (n) => [`${'k'.repeat(n < 30 ? 5000 : 1)}${n}`, 1]));
    expect(JSON.stringify(charge.prepare(unknown).errors).length).toBeLessThan(25_000);
    const tree = field({ type: 'array', items: { $ref: '#' } });
    expect(tree.prepare({ x: many(300_000, () => ({})) }).errors).toHaveLength(1);
    const { params, repairs } = field({ items: { type: 'integer' } }).prepare({ x: many(1000, String) });
    expect([params.x[999], repairs.length]).toEqual([999, 100]);
  });

  test('many items that a contains does not count', () => {
    const { prepare } = field({ contains: { $ref: '#' }, maxContains: 1 });
    const ones = many(400_000, () => 1);
    expect(prepare({ x: [...ones, { x: 1 }] }).errors).toEqual([]);
    expect(prepare({ x: [{ x: 1 }, { x: 2 }] }).errors[0].detail).toContain('At least 1 and at most 1');
  });

  test('alternatives that recurse', () => {
    const branch = (name) => ({ properties: { next: { $ref: '#' }, [name]: {} } });
    const chain = many(60, () => 0).reduce((next) => ({ next }), 1);
    expect(compiled({ anyOf: [branch('a'), branch('b')] }).prepare(chain).errors[0].detail).toContain('too deeply');
  });

  test('nesting without end', () => {
    const x = JSON.parse('['.repeat(100_000) + ']'.repeat(100_000));
    expect(field({}).prepare({ x }).errors[0].detail).toContain('deeper than 64');
  });
});
