import { isJsonObject, type Json } from '../../contract/json.ts';

/**
 * Creations whose objects can be found again, each with the fields that narrow its list. `*` is an id. This and
 * `unlisted` follow the parameter types of the pinned API version: Stripe refuses `metadata` where it has none.
 */
const listFilters = new Map<string, readonly string[]>([
  ['payment_intents', ['customer']],
  ['charges', ['customer']],
  ['refunds', ['payment_intent', 'charge']],
  ['transfers', ['destination']],
  ['invoices', ['customer']],
  ['invoiceitems', ['customer']],
  ['credit_notes', ['invoice']],
  ['subscriptions', ['customer']],
  ['subscription_schedules', ['customer']],
  ['setup_intents', ['customer']],
  ['checkout/sessions', ['customer']],
  ...words(`accounts coupons customers customers/*/balance_transactions file_links identity/verification_sessions
    issuing/cardholders issuing/cards issuing/disputes payouts plans prices products promotion_codes radar/value_lists
    shipping_rates tax_rates topups transfers/*/reversals application_fees/*/refunds`).map(
    (name) => [name, []] as [string, string[]],
  ),
]);

/** Lists that have no `created` filter. They belong to one parent object, so they are short. */
const undated = new Set(words('transfers/*/reversals application_fees/*/refunds'));

/** Creations that take `metadata`, but have no list that is sure to show the new object. */
const unlisted = new Set(
  words(`accounts/*/external_accounts accounts/*/persons billing/credit_grants billing_portal/configurations
    climate/orders customers/*/sources entitlements/features forwarding/requests issuing/personalization_designs
    payment_links payment_methods payment_records/report_payment payouts/*/reverse quotes sources subscription_items
    tax/transactions/create_from_calculation tax/transactions/create_reversal terminal/locations terminal/readers
    treasury/credit_reversals treasury/debit_reversals treasury/financial_accounts treasury/inbound_transfers
    treasury/outbound_payments treasury/outbound_transfers webhook_endpoints`),
);

/** Requests that Stripe can answer with 200 before the money has moved, or when it has not. */
const finishLater = new Set(
  words(`charges charges/*/capture refunds payouts topups payment_intents/*/confirm payment_intents/*/capture
    setup_intents/*/confirm`),
);
const finishLaterIfConfirmed = new Set(words('payment_intents setup_intents'));

const refField = 'intentd_ref';

/** What is known about one POST. */
export interface Operation {
  /** The form to send. */
  body: string;
  /** The list that would show the object, with its query so far. */
  list: { path: string; query: URLSearchParams; dated: boolean } | null;
  /** Where the object can be read by its id, when its `status` says whether the effect happened. */
  collection: string | null;
}

export function operationOf(path: string, body: string | null, ref: string): Operation {
  const [plainPath = ''] = path.split('?');
  const name = nameOf(plainPath);
  const form = new URLSearchParams(body ?? '');
  const filters = listFilters.get(name);
  // A value from an agent must not pass one object off as another intent's.
  form.delete(`metadata[${refField}]`);
  // Only a creation is marked: marking an update would wipe the mark of the intent that made the object.
  if (filters !== undefined || unlisted.has(name)) {
    form.delete('metadata', '');
    form.append(`metadata[${refField}]`, ref);
  }
  const query = new URLSearchParams(name === 'subscriptions' ? { status: 'all' } : {});
  const filter = filters?.find((field) => form.get(field));
  if (filter !== undefined) query.set(filter, form.get(filter) ?? '');
  const isConfirmed = finishLaterIfConfirmed.has(name) && form.get('confirm')?.toLowerCase() === 'true';
  return {
    body: form.toString(),
    list: filters === undefined ? null : { path: plainPath, query, dated: !undated.has(name) },
    collection: isConfirmed || finishLater.has(name) ? `/v1/${name.split('/')[0]}` : null,
  };
}

export function isMarked(object: Json, ref: string): boolean {
  return isJsonObject(object) && isJsonObject(object.metadata) && object.metadata[refField] === ref;
}

/** A status that is not known here counts as still under way: it proves neither success nor failure. */
export function progressOf(operation: Operation, object: Json): 'succeeded' | 'pending' | 'failed' {
  if (operation.collection === null) return 'succeeded';
  if (!isJsonObject(object)) return 'pending';
  const { status } = object;
  if (status === 'succeeded' || status === 'paid' || status === 'requires_capture') return 'succeeded';
  if (status === 'failed' || status === 'canceled') return 'failed';
  // Without a recorded decline it may be half made, after a 500, and Stripe may yet complete it.
  const declined = isJsonObject(object.last_payment_error) || isJsonObject(object.last_setup_error);
  return status === 'requires_payment_method' && declined ? 'failed' : 'pending';
}

/** `/v1/transfers/tr_1/reversals` is named `transfers/{id}/reversals`, with a star for the id. */
function nameOf(path: string): string {
  const name = path.replace(/^\/v1\/|\/$/g, '');
  return unlisted.has(name) ? name : name.replace(/^([^/]+)\/[^/]+\/(?=[^/]+$)/, '$1/*/');
}

function words(text: string): string[] {
  return text.split(/\s+/);
}
