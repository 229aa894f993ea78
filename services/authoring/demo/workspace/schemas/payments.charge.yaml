action: payments.charge
description: Charge the customer's saved card for one order.
params:
  type: object
  required: [order_id, amount, currency]
  properties:
    order_id: { type: string }
    amount: { type: integer, minimum: 1 }
    currency: { type: string, enum: [usd, eur] }
    note: { type: string }
key: [order_id]
cosmetic: [note]
execute:
  connector: shop
  request: { method: POST, path: /charges, json: "${params}" }
