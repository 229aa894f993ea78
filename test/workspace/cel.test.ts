import { expect, test } from 'vitest';
import { catalogOf } from '../support/workspace.ts';
import { errorsOf, oneAction, POLICY, scopeOf } from './shop.ts';

const filesOf = (when, action) => ({
  ...oneAction(action),
  [POLICY]: { rules: [{ id: 'r', actions: ['*'], effect: 'deny', when }] },
});
const conditionOf = async (when, action) => (await catalogOf(filesOf(when, action))).actions.get('a').rules[0].when;
const evaluate = async (when, params, action) => (await conditionOf(when, action))(scopeOf(params, { action: 'a' }));

const params = {
  text: 'café',
  count: 10,
  price: 10,
  flag: true,
  maybe: null,
  tags: ['a', 'b'],
  lines: [
    { sku: 'x', price: 3 },
    { sku: 'y', price: 0.5 },
  ],
  extra: { n: 2, half: 0.5, constructor: 'x' },
};

test.each([
  'params.price == 10 && params.count == 10.0 && params.price == params.count && params.price != 11',
  'params.price > 9 && params.count < 10.5 && params.count <= params.price',
  'params.price / 4 == 2.5 && params.count / 4 == 2 && params.count * 0.5 == 5 && params.price * params.count == 100',
  'params.price in [5, 10] && params.count in [10.0, 0.5]',
  'params.?price.orValue(0) > 5 && (params.flag ? params.price : 0) == 10',
  'params.extra.n == 2.0 && params.extra.n + params.extra.half == 2.5 && params.extra.constructor == "x"',
  'params.lines.all(line, line.price / 2 > 0) && params.lines[0].price / 2 == 1.5',
  'params.lines.map(line, line.sku) == ["x", "y"] && params.tags.join("-") == "a-b"',
  'cel.bind(first, params.lines[0], first.sku == "x")',
  '!has(params.note) && has(params.text) && params.?address.?city.orValue("none") == "none"',
  'params.maybe == null && flow == null && action == "a"',
  '"billing" in agent.groups && agent.tenant == "default" && agent.id.startsWith("billing")',
  'now.getHours() == 10 && now - duration("1h") < now && now > timestamp("2026-01-01T00:00:00Z")',
  'params.text.matches("^caf\\\\pL$") && matches(params.text, "(?i)CAF") && params.tags.all(t, t.matches("(?i)[AB]"))',
  'params.text == "cafe\u0301"',
  true,
])('%s', async (when) => {
  expect(await evaluate(when, params)).toEqual({ ok: true, value: true });
  expect(await evaluate(`!(${when})`, params)).toEqual({ ok: true, value: false });
});

test('matches() does not backtrack', async () => {
  // A backtracking engine would not finish this in a lifetime.
  expect(await evaluate('params.text.matches("^(a+)+$")', { text: `${'a'.repeat(200)}!` })).toEqual({
    ok: true,
    value: false,
  });
});

test.each([
  ['params.note == "a"', { error: 'params.note is absent', pointer: '/params/note' }],
  ['1 / (params.count - 10) == 1', { error: 'division by zero' }],
  ['params.extra.n', { error: 'the condition gave no boolean' }],
  ['params.extra.n > "a"', {}],
  ['params.text.matches(params.tags[0] + "(")', {}],
])('%s fails as a value', async (when, failure) => {
  expect(await evaluate(when, params)).toMatchObject({ ok: false, ...failure });
});

test.each([
  'params.lines.exists(line, has(line.skew))',
  'params.lines.filter(line, true).all(kept, has(kept.skew))',
  'params.lines[0].?skew.hasValue()',
  'cel.bind(first, params.lines[0], has(first.skew))',
])('the misspelt field in %s is found', async (when) => {
  expect(await errorsOf(filesOf(when))).toEqual([expect.stringContaining('has no field "skew"')]);
});

test('fields are known through $ref, allOf and anyOf, however recursive', async () => {
  const names = [...'abcdefghijkl'];
  const links = Object.fromEntries(names.map((name) => [name, { $ref: `#/$defs/${name}` }]));
  const $defs = Object.fromEntries(
    names.map((name) => [name, { type: 'object', properties: { ...links, n: { type: 'number' } } }]),
  );
  const either = { anyOf: [{ type: 'integer' }, { type: 'null' }] };
  const action = { params: { $defs, allOf: [{ properties: { a: links.a } }, { properties: { either } }] } };
  const when = 'params.a.b.a.b.n / 2 == 0.5 && params.either == null';
  expect((await evaluate(when, { a: { b: { a: { b: { n: 1 } } } }, either: null }, action)).value).toBe(true);
  expect(await errorsOf(filesOf('has(params.a.b.a.b.zzz)', action))).toEqual([
    expect.stringContaining('no field "zzz"'),
  ]);
});

test('one rule reads a field by the type that each action gives it', async () => {
  const typed = (action, type) => ({
    ...oneAction()['schemas/a.yaml'],
    action,
    params: { properties: { n: { type } } },
  });
  const files = {
    ...filesOf('params.n / 2 > 1'),
    'schemas/a.yaml': typed('a', 'integer'),
    'schemas/b.yaml': typed('b', 'number'),
  };
  const { actions } = await catalogOf(files);
  const results = ['a', 'b'].map((action) => actions.get(action).rules[0].when(scopeOf({ n: 3 }, { action })).value);
  expect(results).toEqual([false, true]);
});

test('a scope is converted once, and only the parts that are read', async () => {
  const rules = ['params.count > 1', 'params.count > 2'].map((when, n) => ({
    id: `r${n}`,
    actions: ['a'],
    effect: 'deny',
    when,
  }));
  const action = (await catalogOf({ ...oneAction(), [POLICY]: { rules } })).actions.get('a');
  const reads = [];
  const scope = new Proxy(scopeOf({ count: 2 }, { action: 'a' }), {
    get: (target, name) => reads.push(name) && target[name],
  });
  expect(action.rules.map(({ when }) => when(scope).value)).toEqual([true, false]);
  // Once for their canonical spelling, and once for CEL.
  expect(reads).toEqual(['action', 'params', 'action', 'params']);
});
