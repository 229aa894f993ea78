import { principal, thing, workspaceOf } from '../../support/things.ts';

const text = { type: 'string' };
const address = { type: 'object', properties: { city: text, zip: text } };
const needsPlain = { first: { action: 'things.plain', key: { id: '${params.of}' } } };
const refund = thing('refund', { needs: needsPlain, properties: { of: text } });
refund.params.required.push('of');

const actions = [
  thing('plain', { properties: { address, tags: { type: 'array', items: text, normalize: ['sort'] } } }),
  thing('bare', { execute: { connector: 'bare' } }),
  thing('path', { execute: { request: { method: 'POST', path: '/things/path/${params.id}', json: {} } } }),
  thing('again', { repeat: 'allow' }),
  thing('again_reviewed', { repeat: 'review' }),
  thing('brief', { remember: '300ms' }),
  thing('mine', { scope: 'agent' }),
  thing('flowing', { scope: 'flow' }),
  thing('whole', { key: 'all' }),
  thing('card', { key_space: 'payment' }),
  thing('wallet', { key_space: 'payment' }),
  thing('guarded'),
  thing('risky'),
  thing('capped', { properties: { who: text } }),
  thing('rolling'),
  thing('watched'),
  thing('pausable'),
  refund,
];

const open = actions.map(({ action }) => action).filter((name) => name !== 'things.guarded');

export const workspace = workspaceOf(actions, {
  principals: [
    principal('bot', 'agent', { groups: ['trusted'] }),
    principal('other'),
    principal('junior'),
    principal('foreign', 'agent', { tenant: 'acme' }),
    principal('boss', 'operator'),
    principal('finance', 'operator', { groups: ['finance'] }),
    principal('legal', 'operator', { groups: ['legal'] }),
    principal('acme-boss', 'operator', { tenant: 'acme' }),
    principal('viewer', 'viewer'),
  ],
  rules: [
    { id: 'open', actions: open, effect: 'allow' },
    { id: 'trusted', actions: ['things.guarded'], groups: ['trusted'], effect: 'allow' },
    { id: 'small', actions: ['things.guarded'], agents: ['junior'], when: 'params.amount < 10', effect: 'allow' },
    { id: 'never', actions: ['things.guarded'], when: 'params.amount == 666', effect: 'deny', reason: 'Not that.' },
    { id: 'broken', actions: ['things.guarded'], when: "params.amount == 777 && params.note == 'x'", effect: 'review' },
    { id: 'large', actions: ['things.risky'], when: 'params.amount >= 500', effect: 'review', reason: 'It is large.' },
    {
      id: 'money',
      actions: ['things.risky'],
      when: 'params.amount >= 90000',
      effect: 'review',
      reviewers: ['finance'],
    },
    { id: 'law', actions: ['things.risky'], when: 'params.amount >= 90000', effect: 'review', reviewers: ['legal'] },
  ],
  limits: [
    { id: 'budget', actions: ['things.capped'], per: ['params.who'], sum: 'params.amount', max: 100, window: '1h' },
    { id: 'burst', actions: ['things.rolling'], max: 1, window: '1500ms' },
    { id: 'alike', actions: ['things.watched'], per: ['params.amount'], max: 1, window: '1h', effect: 'review' },
    {
      id: 'within',
      actions: ['things.refund'],
      per: ['params.of'],
      sum: 'params.amount',
      max: 'needs.first.params.amount',
      window: 'forever',
    },
  ],
});

let serial = 0;
/** An id that no other test uses, and that is no prefix of another. */
export const fresh = () => `id-${++serial}-`;

/** Makes the provider refuse the next sends for this id. */
export const decline = (sandbox, id, times = 1) =>
  sandbox.fault({ do: 'status', when: 'before', status: 402, body: id, times });
