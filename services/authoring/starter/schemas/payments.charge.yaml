# yaml-language-server: $schema=../infra/editor/action.json
action: payments.charge
description: Charge the customer's saved card for one order.
# What people read first, in the inbox, in lists and in notices.
summary: Charge ${money(params.amount, 'usd')} to ${params.customer}
params:
  type: object
  required: [order_id, customer, amount]
  properties:
    order_id: { type: string, normalize: [trim] }
    customer: { type: string }
    amount: { type: integer, minimum: 1, description: In cents. }
    # One value has many spellings. The steps email, instant, uuid and phone make them one.
    receipt_email: { type: string, format: email, normalize: [trim, email] }
    note: { type: string }
# One order is charged once, however often and in whatever words an agent asks.
key: [order_id]
# A retry may word this differently. Any other difference is a conflict.
cosmetic: [note]
execute:
  connector: billing
  request:
    method: POST
    path: /orders/${params.order_id}/charges
    json:
      customer: ${params.customer}
      amount: ${params.amount}
      receipt_email: ${params.receipt_email}
      note: ${params.note}
      reference: ${ref}
