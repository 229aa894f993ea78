action: stock.release
description: Put an order's goods back on sale.
params:
  type: object
  required: [order_id]
  properties:
    order_id: { type: string }
key: [order_id]
execute:
  connector: shop
  request: { method: POST, path: /things/release, json: "${params}" }
