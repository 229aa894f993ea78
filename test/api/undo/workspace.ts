import { allowAll, connectors, effectsOn, principal, thing, undoneBy, workspaceOf } from '../../support/things.ts';

const setter = (kind, more = {}) =>
  thing(kind, { key_space: 'file', replaces: ['things.write', 'things.delete'], ...more });
const bare = { execute: { connector: 'bare' } };

const actions = [
  // Its cancel has the booking's own key fields, as one by trip would.
  thing('book', undoneBy('cancel')),
  thing('cancel'),
  // Its undo is keyed by what the provider answered.
  thing('rent', undoneBy('return', { id: '${result.id}', note: 'as agreed' })),
  thing('return'),
  thing('hold', { ...undoneBy('release'), ...bare }),
  thing('release', bare),
  thing('close', undoneBy('reopen')),
  thing('reopen', undoneBy('close')),
  setter('write', undoneBy('delete', { amount: 0 })),
  setter('delete'),
  thing('toggle', { replaces: ['things.toggle'], superseded: 'run' }),
  thing('put', { replaces: ['things.put'], execute: { connector: 'brief', idempotent: true } }),
  thing('place', { ...undoneBy('clear'), execute: { connector: 'brief', idempotent: true } }),
  thing('clear', bare),
  // Two of these can stand under one key: one is repeated, and the other is soon forgotten.
  thing('lease', { ...undoneBy('unlease', { id: '${result.id}' }), repeat: 'allow' }),
  thing('unlease'),
  thing('loan', { ...undoneBy('repay'), remember: '1s' }),
  thing('repay'),
  thing('seat', { ...undoneBy('unseat'), scope: 'user' }),
  thing('unseat', { scope: 'user' }),
  thing('read', { key: 'none', execute: { idempotent: true } }),
  thing('charge'),
  thing('checkin', { needs: { stay: { action: 'things.book', key: { id: '${params.id}' } } } }),
];

export const workspace = workspaceOf(actions, {
  connectors: { ...connectors(), brief: connectors({ timeout: '500ms' }).bare },
  principals: [principal('bot', 'agent', { names_user: true }), principal('other'), principal('boss', 'operator')],
  rules: [
    allowAll,
    { id: 'large', actions: ['things.cancel', 'things.clear'], when: 'params.amount >= 500', effect: 'review' },
    { id: 'second', actions: ['things.write'], agents: ['other'], when: 'params.amount == 77', effect: 'review' },
  ],
  limits: [
    { id: 'few', actions: ['things.book'], when: 'params.amount == 7', per: ['params.id'], max: 2, window: '1h' },
  ],
});

/** What the provider did for one id, in order. */
export const doneTo = (sandbox, id) => effectsOn(sandbox, id).map(({ path }) => path.split('/').at(-1));

/** Aims a fault at the next send of one kind for one id. */
export const strike = (sandbox, kind, id, fault) =>
  sandbox.fault({ path: `/things/${kind}`, body: `"${id}"`, ...fault });
export const refusal = { do: 'status', when: 'before', status: 400 };

export const runner =
  (it) =>
  async (kind, id, amount = 1, more = {}) =>
    (await it.bot.run(`things.${kind}`, { id, amount }, more)).body;
export const reader =
  (it) =>
  async ({ id }) =>
    (await it.boss.get(`/v1/receipts/${id}`)).body;
