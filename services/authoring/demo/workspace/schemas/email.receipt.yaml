action: email.receipt
description: Mail the customer a receipt.
params:
  type: object
  required: [order_id, to, charge_id]
  properties:
    order_id: { type: string }
    to: { type: string, format: email }
    charge_id: { type: string }
key: [order_id]
execute:
  connector: shop
  request: { method: POST, path: /emails, json: "${params}" }
