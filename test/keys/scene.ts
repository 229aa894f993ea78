import { allowAll, connectors, lookupOf, thing, undoneBy, workspaceOf } from '../support/things.ts';

const time = { type: 'string', format: 'date-time' };
const uuid = { type: 'string', format: 'uuid' };
const email = { type: 'string', format: 'email' };
const byTime = { properties: { id: time } };
const absence = { absent: 'size(response.body.data) == 0', absent_after: '0s' };

/** Three spellings of one time. The first is canonical. */
export function spellingsOf(day) {
  const date = `2027-03-${String(day).padStart(2, '0')}`;
  return [`${date}T09:00:00Z`, `${date}T10:00:00+01:00`, `${date}T09:00:00.000Z`];
}

export const anId = '123e4567-e89b-42d3-a456-426614174abc';

/** No field declares how it is spelled, but for `exact` and `upper`. */
export const files = workspaceOf(
  [
    thing('time', { ...byTime, repeat: 'allow' }),
    thing('uuid', { properties: { id: uuid } }),
    thing('email', { properties: { id: email }, repeat: 'allow' }),
    thing('name'),
    thing('exact', { properties: { id: { ...time, normalize: ['exact'] } } }),
    thing('upper', { properties: { id: { ...uuid, normalize: ['uppercase'] } } }),
    thing('verbatim', { verbatim: true, key: 'all', properties: { at: time } }),
    thing('dated', { properties: { at: time } }),
    thing('asked', { ...byTime, execute: { connector: 'quick', lookup: lookupOf('asked', absence) } }),
    thing('book', { ...byTime, ...undoneBy('cancel') }),
    thing('cancel', byTime),
    thing('remind', { ...byTime, needs: { booked: { action: 'things.book', key: { id: '${params.id}' } } } }),
    thing('set', { properties: { at: time }, replaces: ['things.set'] }),
    thing('open', { properties: { id: uuid }, key_space: 'doors', replaces: ['things.shut'] }),
    thing('shut', { key_space: 'doors', replaces: ['things.open'] }),
    thing('mail', { properties: { to: email } }),
  ],
  {
    rules: [
      allowAll,
      { id: 'large', actions: ['*'], when: 'params.amount == 500', effect: 'review' },
      { id: 'rival', actions: ['things.mail'], when: 'params.to.endsWith("@rival.example")', effect: 'deny' },
      { id: 'jose', actions: ['things.name', 'things.verbatim'], when: 'params.id == "Jos\u00e9"', effect: 'deny' },
    ],
    limits: [{ id: 'one-each', actions: ['things.mail'], per: ['params.to'], max: 1, window: '1h' }],
    connectors: { ...connectors(), quick: { ...connectors().bare, timeout: '1s' } },
  },
);

export async function run(service, kind, id, { amount = 1, headers = {}, retry_of, repeat_of, ...params } = {}) {
  const request = { action: `things.${kind}`, params: { id, amount, ...params }, retry_of, repeat_of };
  return (await service.as('bot').post('/v1/intents?wait=30', request, headers)).body;
}

/** The ids, as they were sent, of what the provider did for one kind among these. */
export const done = ({ sandbox }, kind, ids) =>
  sandbox
    .effects({ path: `/things/${kind}` })
    .map(({ body }) => (typeof body === 'string' ? JSON.parse(body) : body).item)
    .filter((item) => ids.includes(item));
