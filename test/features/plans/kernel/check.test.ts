import { beforeAll, describe, expect, test } from 'vitest';
import { checkPlan } from '../../../../services/features/plans/kernel/check.ts';
import { digestsOf, diverges } from '../../../../services/features/plans/kernel/divergence.ts';
import { draftPlan } from '../../../../services/features/plans/kernel/plan.ts';
import { emptyHistory } from '../../../../services/kernel/admission/history.ts';
import { unused } from '../../../../services/kernel/policy/limits.ts';
import { allowAll, thing, workspaceOf } from '../../../support/things.ts';
import { catalogOf } from '../../../support/workspace.ts';
import { step } from '../steps.ts';

const needs = { a: { action: 'things.a', key: { id: '${params.id}' } } };
const shaped = thing('shaped', { properties: { kind: { type: 'string' }, iban: { type: 'string' } } });
Object.assign(shaped.params, { if: { properties: { kind: { const: 'card' } } }, else: { required: ['iban'] } });
const actions = [
  thing('a', { properties: { tags: { type: 'array', items: { type: 'string', maxLength: 3 } } } }),
  thing('after', { needs }),
  thing('picky'),
  thing('capped'),
  thing('forbidden'),
  thing('pathed', { execute: { request: { method: 'POST', path: '/things/${params.id}/${params.amount}' } } }),
  shaped,
];
const rules = [
  { ...allowAll, actions: ['things.a', 'things.after', 'things.capped', 'things.pathed', 'things.shaped'] },
  { id: 'picky', actions: ['things.picky'], when: 'params.?note.orValue("") == "ok"', effect: 'allow' },
  { id: 'large', actions: ['*'], when: 'params.amount > 100', effect: 'deny' },
  { id: 'within', actions: ['things.after'], when: 'params.amount > needs.a.params.amount', effect: 'deny' },
  { id: 'live', actions: ['things.after'], when: 'needs.a.result.test == true', effect: 'deny' },
];
const limits = [{ id: 'cap', actions: ['things.capped'], sum: 'params.amount', max: 10, window: '1h' }];

let catalog;
beforeAll(async () => {
  catalog = await catalogOf(workspaceOf(actions, { rules, limits }), { SANDBOX_URL: 'http://127.0.0.1:1' });
});

function check(...steps) {
  const base = { principal: catalog.principals.get('bot'), catalog, salt: 'salt', now: 1000 };
  const plan = draftPlan({ key: 'k', steps }, { ...base, id: 'plan_1' });
  const empty = { records: new Map(), histories: { get: () => emptyHistory }, usages: { get: () => unused } };
  const { problem } = checkPlan(plan, { ...base, ...empty, ledgerId: 'ledger' });
  return problem && [problem.code, ...problem.errors.map(({ pointer }) => pointer)];
}

const one = step('one', 'x', { amount: 5, tags: ['p', 'q'] });
const later = { $from: 'one.result.value' };
const two = (more, kind = 'a') => step('two', 'y', more, kind);

describe('the check excuses what is still unknown', () => {
  test.each([
    ['a value of any type', two({ amount: later, tags: [later] })],
    ['a key field', two({ id: later })],
    ['all of the params', { ...two(), params: later }],
    ['references in params sent as a string', { ...two(), params: JSON.stringify({ id: 'y', amount: later }) }],
    ['an allow that reads it as an optional', two({ note: later }, 'picky')],
    ['a limit that sums it', two({ amount: later }, 'capped')],
    ['a schema branch that it chooses', two({ kind: later }, 'shaped')],
    ['a path that it fills', two({ amount: later }, 'pathed')],
    ['a need that an earlier step meets, and a rule on its result', two({ id: 'x' }, 'after')],
    ['a need that it names', two({ id: later }, 'after')],
    [
      'a second step under one key that may be the same',
      { ...one, id: 'two', params: { ...one.params, amount: later } },
    ],
    ['a second step that is the same', { ...one, id: 'two' }],
  ])('%s', (_, second) => expect(check(one, second)).toBeNull());

  test('a need beside 30,000 references under long names, without working through each name each time', () => {
    const many = Object.fromEntries(Array.from({ length: 30_000 }, (_, n) => [`m${n}`, later]));
    expect(check(one, two({ id: 'x', note: { ['n'.repeat(200_000)]: many } }, 'after'))).toBeNull();
  });

  test('a need that a step with an unknown key may meet', () => {
    expect(check(one, two({ id: later }), step('three', 'z', {}, 'after'))).toBeNull();
  });
});

describe('the check refuses what is certain', () => {
  const invalid = (field) => ['invalid_params', `/steps/1/params/${field}`];
  const at = (code) => [code, '/steps/1'];
  test.each([
    ['a wrong value beside an unknown one', two({ note: later, amount: 'many' }), invalid('amount')],
    ['a wrong item beside an unknown one', two({ tags: [later, 'too long'] }), invalid('tags/1')],
    ['an unknown member', two({ colour: later }), invalid('colour')],
    ['a blank key', two({ id: ' ', amount: later }), invalid('id')],
    ['a wrong value from earlier params', two({ amount: { $from: 'one.params.tags.1' } }), invalid('amount')],
    ['a value that cannot be sent', two({ id: '..', amount: later }, 'pathed'), invalid('id')],
    ['a rule on known values', two({ note: later, amount: 101 }), at('policy_denied')],
    ['an allow that does not match', two({ amount: later, note: 'no' }, 'picky'), at('policy_denied')],
    ['an action with no allow', { ...two({}, 'forbidden'), params: later }, at('policy_denied')],
    ["a rule on a need's params", two({ id: 'x', amount: 6 }, 'after'), at('policy_denied')],
    ['a need that no step meets', two({ note: later }, 'after'), at('prerequisite_missing')],
    ['a conflict between steps', two({ id: 'x', note: later }), at('intent_conflict')],
    ['a limit that one step alone exceeds', two({ id: later, amount: 11 }, 'capped'), at('limit_exceeded')],
  ])('%s', (_, second, expected) => expect(check(one, second)).toEqual(expected));

  test('a limit that the steps exceed together, counting a repeated step once', () => {
    const capped = (id, item) => step(id, item, { amount: 6 }, 'capped');
    expect(check(capped('a', 'x'), capped('b', 'x'))).toBeNull();
    expect(check(capped('a', 'x'), capped('b', 'y'))).toEqual(at('limit_exceeded'));
  });

  test.each([
    ...['two.result.id', 'three.result.id', 'one', 'one.error', 'one.result..id', 'one.result[0]', 'one.result.a + 1'],
    ...['one.params.nothing', 'one.params.constructor', 'one.params.__proto__', 'one.params.tags.length', 7, null],
  ])('$from %j', ($from) => {
    expect(check(one, two({ note: { $from } }), step('three', 'z'))).toEqual(invalid('note'));
  });

  test('$from with other members', () => {
    expect(check(one, two({ note: { ...later, or: 'else' } }))).toEqual(invalid('note'));
  });

  test('faults of form in every step, at once', () => {
    const wrong = { amount: 'many' };
    expect(check(step('one', 'x', wrong), two(wrong))).toEqual([
      'invalid_params',
      '/steps/0/params/amount',
      '/steps/1/params/amount',
    ]);
  });

  test('references that multiply a value past the size of a request', () => {
    const big = step('one', 'x', { note: 'n'.repeat(100_000) });
    const copies = Array.from({ length: 5000 }, () => ({ $from: 'one.params.note' }));
    expect(check(big, two({ tags: copies }))).toEqual(invalid('tags/10'));
  });
});

describe('diverged', () => {
  const recorded = [one, two({ amount: later })];
  const differs = (steps) => diverges(digestsOf(recorded, catalog, 'salt'), digestsOf(steps, catalog, 'salt'));

  test('is not about order of members, repairs, cosmetic fields, reasons or step ids', () => {
    const first = {
      ...one,
      id: 'first',
      reason: 'Why',
      params: { tags: ['p', 'q'], note: 'Hi', amount: '5', id: 'x' },
    };
    expect(differs([first, two({ amount: { $from: 'first.result.value' } })])).toBe(false);
  });

  test.each([
    ['a step less', [one]],
    ['another order', recorded.toReversed()],
    ['another value', [one, two({ amount: 1 })]],
    ['another reference', [one, two({ amount: { $from: 'one.result.other' } })]],
    ['another action', [one, two({ amount: later }, 'capped')]],
  ])('is about %s', (_, steps) => expect(differs(steps)).toBe(true));

  test('is not caused by an edit of the workspace', () => {
    const edited = { ...catalog, actions: new Map() };
    const steps = [two({ note: 'Hi' })];
    expect(diverges(digestsOf(steps, catalog, 'salt'), digestsOf(steps, edited, 'salt'))).toBe(false);
  });
});
