import { formatLoadError, loadWorkspace } from '../../services/workspace/load.ts';
import { writeWorkspace } from '../support/workspace.ts';

export const infra = `principals:
  - id: billing-bot
    role: agent
    groups: [billing]
    token: \${env.BOT_TOKEN}
  - id: olga
    role: operator
    groups: [finance]
    token_sha256: ${'ab'.repeat(32)}
connectors:
  billing:
    type: http
    url: https://billing.example.com/api
    headers: { Authorization: "Bearer \${env.BILLING_TOKEN}" }
    idempotency:
      window: 24h
notify:
  - { on: [held, unknown], url: "\${env.HOOK_URL}", secret: "\${env.HOOK_SECRET}" }
`;

export const charge = `action: payments.charge
description: Charge the customer's saved card for one order.
params:
  type: object
  required: [order_id, customer, amount, currency]
  properties:
    order_id: { type: string }
    customer: { type: string }
    amount: { type: integer, minimum: 1 }
    currency: { type: string, enum: [usd, eur], normalize: [trim, lowercase] }
    note: { type: string }
key: [order_id]
cosmetic: [note]
execute:
  connector: billing
  request:
    method: POST
    path: /orders/\${params.order_id}/charges
    json: { amount: "\${params.amount}", note: "\${params.note}", reference: "\${ref}" }
  result: \${response.body}
  lookup:
    request: { method: GET, path: /charges, query: { reference: "\${ref}" } }
    found: size(response.body.data) > 0
    result: \${response.body.data[0]}
    absent: size(response.body.data) == 0
    absent_after: 90s
  require:
    - request: { method: GET, path: "/orders/\${params.order_id}" }
      expect: response.body.status == 'unpaid'
      reason: The order is no longer unpaid.
`;

export const refund = `action: payments.refund
params:
  type: object
  required: [order_id, return_id, amount]
  properties:
    order_id: { type: string }
    return_id: { type: string }
    amount: { type: integer }
key: [return_id]
needs:
  charge: { action: payments.charge, key: { order_id: "\${params.order_id}" } }
execute:
  connector: billing
  request:
    path: /charges/\${needs.charge.result.id}/refunds
    json: { amount: "\${params.amount}" }
`;

export const policy = `rules:
  - id: billing-may-pay
    actions: [payments.*]
    groups: [billing]
    effect: allow
  - id: large-charges
    actions: [payments.charge]
    when: params.amount > 50000
    effect: review
    reviewers: [finance]
    reason: Charges above $500 need a person.
limits:
  - id: refunds-within-charge
    actions: [payments.refund]
    per: [params.order_id]
    sum: params.amount
    max: needs.charge.params.amount
    window: forever
  - id: daily-spend
    actions: [payments.charge]
    per: [params.customer]
    sum: params.amount
    window: 24h
    max: 200000
`;

export const INFRA = 'infra/intentd.yaml';
export const CHARGE = 'schemas/charge.yaml';
export const REFUND = 'schemas/refund.yaml';
export const POLICY = 'policies/main.yaml';

export const shop = { [INFRA]: infra, [CHARGE]: charge, [REFUND]: refund, [POLICY]: policy };

export const env = {
  BOT_TOKEN: 'bot-s3cret',
  BILLING_TOKEN: 'billing-s3cret',
  HOOK_URL: 'https://hooks.example.com/s3cret',
  HOOK_SECRET: 'whsec_czNjcmV0s3cretAA',
};

/** The shop with one piece of text replaced in one file. */
export function edited(file, from, to, files = shop) {
  if (!files[file].includes(from)) throw new Error(`${file} does not hold ${from}`);
  return { ...files, [file]: files[file].replace(from, () => to) };
}

export function load(files, options = {}) {
  return loadWorkspace(writeWorkspace(files), { env, secrets: 'all', ...options });
}

export async function errorsOf(files, options = {}) {
  const loaded = await load(files, options);
  return loaded.ok ? [] : loaded.errors.map(formatLoadError);
}

export function scopeOf(params, more = {}) {
  const agent = { id: 'billing-bot', groups: ['billing'], tenant: 'default' };
  const now = Date.parse('2026-03-02T10:00:00Z');
  return { params, action: 'payments.charge', agent, flow: null, now, needs: {}, ref: 'ref_1', ...more };
}

const text = { type: 'string' };
const properties = {
  text,
  note: text,
  count: { type: 'integer' },
  price: { type: 'number' },
  flag: { type: 'boolean' },
  maybe: { type: ['string', 'null'] },
  tags: { type: 'array', items: text },
  lines: { type: 'array', items: { type: 'object', properties: { sku: text, price: { type: 'number' } } } },
  address: { type: 'object', properties: { city: text } },
  extra: { type: 'object', additionalProperties: true },
};

/** A workspace of one action, `a`, with a parameter of each type, on one connector, `c`. */
export function oneAction({
  connector = { type: 'http', url: 'https://provider.test' },
  execute = { request: {} },
  ...action
} = {}) {
  return {
    [INFRA]: { principals: [], connectors: { c: connector } },
    'schemas/a.yaml': {
      action: 'a',
      params: { type: 'object', properties },
      key: 'all',
      ...action,
      execute: { connector: 'c', ...execute },
    },
  };
}
