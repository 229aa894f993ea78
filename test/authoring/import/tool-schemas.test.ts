import fc from 'fast-check';
import { expect, test } from 'vitest';
import { yaml } from '../../../services/authoring/import/action-file.ts';
import { paramsOfTool } from '../../../services/authoring/import/schema.ts';
import { toolDefaults } from '../../../services/authoring/import/tool-defaults.ts';
import { parseSource } from '../../../services/workspace/files/document.ts';
import { compileParams } from '../../../services/workspace/params/compile.ts';
import { object, text } from './support.ts';

/** By way of a file, which can hold less than a schema can. */
async function loaded(schema) {
  const notes = [];
  const findings = { errors: [], warnings: [] };
  const source = await parseSource('a.yaml', yaml({ params: paramsOfTool(schema, notes) }), findings);
  expect(findings.errors).toEqual([]);
  const params = compileParams(source.at('params').value, { lazy: true });
  expect(params.errors).toBeUndefined();
  return { takes: (sent) => params.prepare(sent).errors.length === 0, notes };
}

const many = (count, name) => ({ anyOf: Array.from({ length: count }, (_, at) => object({ [name + at]: text })) });

// The schema of a required member, a value that its author meant it to take, and one that it must still refuse.
test.each([
  ['a null default', { type: 'string', default: null }, null, []],
  ['an object with no members', { type: 'object' }, { any: 1 }, 5],
  ['an object that only requires', { type: 'object', anyOf: [{ required: ['a'] }] }, { a: 1, b: 2 }, { b: 2 }],
  ['a keyword of another type', { type: 'array', items: text, required: ['x'] }, ['a'], [[]]],
  ['the bounds of an int64', { type: 'integer', minimum: 0, maximum: 2 ** 63 }, 5, -1],
  [
    "Python's types",
    { type: 'dict', properties: { a: { type: 'float' }, b: { type: 'any' } } },
    { a: 1.5, b: [] },
    { a: [] },
  ],
  ['a bare type name', object({ a: 'string' }), { a: 'x' }, { a: [] }],
  ['draft 3', object({ a: { type: 'string', required: true } }), { a: 'x' }, {}],
  ['a tuple of draft 7', { type: 'array', items: [text], additionalItems: false }, ['a'], ['a', 'b']],
  ['dependencies', { ...object({ a: text, b: text }), dependencies: { a: ['b'] } }, { a: 'x', b: 'y' }, { a: 'x' }],
  ['choices on a list', { type: 'array', enum: ['a', 'b'] }, ['a'], ['c']],
  ['choices in quotes', { type: 'integer', enum: ['1', '2'] }, 1, 3],
  ['choices of two types', { type: 'integer', enum: [1, 'all'] }, 'all', 3],
  ['a lookahead', { type: 'string', pattern: '^(?!x)', maxLength: 2 }, 'a', 'abc'],
  ['a lookahead under not', { type: 'string', not: { pattern: '^(?=x)' } }, 'a', []],
  ['a lookahead for names', { type: 'object', patternProperties: { '^(?!_)': text } }, { a: 'x' }, 5],
  ['a required name that is not declared', object({ a: text }, ['b']), { b: 1 }, {}],
  ['a readOnly member', object({ a: { ...text, readOnly: true } }), { a: 'x' }, { b: 'x' }],
  ['a reference to nothing', object({ a: { $ref: 'other.json' } }), { a: 1 }, { b: 1 }],
  ['a reference to a sibling', object({ a: text, b: { $ref: '#/properties/x/properties/a' } }), { b: 'x' }, { b: [] }],
  ['a reference to the whole', { type: 'array', items: { $ref: '#' } }, [{ x: [] }], [{ x: 5 }]],
  ['too many alternatives', { allOf: [many(40, 'a'), many(40, 'b')] }, { a1: 'x', b2: 'y' }, undefined],
  ['text that no file can hold', { type: 'string', description: 'a\0b', enum: ['a', '\ud800'] }, 'a', []],
])('%s', async (_name, x, meant, refused) => {
  const { takes } = await loaded(object({ x }, ['x']));
  expect([takes({ x: meant }), takes({ x: refused })]).toEqual([true, false]);
});

test('a tool with no schema takes anything, and one with an empty list of params takes nothing', async () => {
  const takesStray = async (schema) => (await loaded(schema)).takes({ stray: 1 });
  expect(await Promise.all([undefined, {}, { type: 'object' }, object({})].map(takesStray))).toEqual([
    true,
    true,
    true,
    false,
  ]);
});

test('a null default lets null pass: as absent, or as it is where no value may change', () => {
  const schema = object({ note: { type: 'string', default: null }, at: { type: 'string', format: 'date-time' } });
  const prepared = (verbatim) =>
    compileParams(paramsOfTool(schema, [], { verbatim }), { verbatim }).prepare({
      note: null,
      at: '2027-03-01T10:00:00+01:00',
    });
  expect([prepared(false), prepared(true)].map(({ params, errors }) => [params, errors])).toEqual([
    [{ at: '2027-03-01T10:00:00+01:00' }, []],
    [{ note: null, at: '2027-03-01T10:00:00+01:00' }, []],
  ]);
});

test('what is dropped is told', async () => {
  const schema = object({
    a: { type: 'array', required: ['x'] },
    b: { type: 'string', format: 'till' },
    _intent: text,
  });
  expect((await loaded(schema)).notes).toEqual([
    expect.stringContaining('"_intent"'),
    'Left to the provider to check: /properties/b/format "till"',
    'Dropped, as it has no meaning there: /properties/a/required ["x"]',
  ]);
});

test('any schema at all loads, and is left unchanged', async () => {
  const odd = fc.constantFrom(
    ...[
      null,
      true,
      false,
      0,
      -1,
      1.5,
      1e300,
      '',
      'a',
      'object',
      'array',
      'string',
      'uuid',
      '(',
      '\0',
      '#',
      '#/$defs/a',
    ],
    ...[[], ['a'], ['a', 'a'], ['string', null], {}],
  );
  const keyword = (words) => fc.constantFrom(...words.split(' '));
  const { schema } = fc.letrec((tie) => {
    const child = fc.oneof({ maxDepth: 3, depthIdentifier: 'schema' }, odd, tie('schema'), tie('schema'));
    const entry = fc.oneof(
      fc.tuple(
        keyword('type enum const required $ref format pattern minimum maxLength default nullable description'),
        odd,
      ),
      fc.tuple(keyword('items not if then else contains additionalProperties propertyNames'), child),
      fc.tuple(keyword('anyOf oneOf allOf prefixItems'), fc.array(child, { maxLength: 2 })),
      fc.tuple(
        keyword('properties properties $defs patternProperties dependencies'),
        fc.array(fc.tuple(keyword('a b ( << __proto__ _intent'), child), { maxLength: 2 }).map(Object.fromEntries),
      ),
    );
    return { schema: fc.array(entry, { maxLength: 4 }).map(Object.fromEntries) };
  });
  const check = async (given) => {
    const before = JSON.stringify(given);
    await loaded(given);
    expect(JSON.stringify(given)).toBe(before);
  };
  await fc.assert(fc.asyncProperty(schema, check), { seed: 17, numRuns: 150 });
});

test("a tool's hints give its key, and only when they are true", () => {
  const keyOf = (hints) => [toolDefaults(hints).kind, toolDefaults(hints).members.key];
  expect([{ readOnlyHint: true }, { idempotentHint: true }, { readOnlyHint: 'true' }, null].map(keyOf)).toEqual([
    ['read', 'none'],
    ['idempotent', 'none'],
    ['write', 'all'],
    ['write', 'all'],
  ]);
});
