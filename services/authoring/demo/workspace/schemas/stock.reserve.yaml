action: stock.reserve
description: Set an order's goods aside.
params:
  type: object
  required: [order_id]
  properties:
    order_id: { type: string }
key: [order_id]
undo: { action: stock.release, params: { order_id: "${params.order_id}" } }
execute:
  connector: shop
  request: { method: POST, path: /things/reservation, json: "${params}" }
