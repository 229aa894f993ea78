action: orders.set_address
description: Set the address that an order is shipped to.
params:
  type: object
  required: [order_id, address]
  properties:
    order_id: { type: string }
    address: { type: string }
key: [order_id]
replaces: [orders.set_address]
execute:
  connector: shop
  request: { method: PUT, path: /things/address, json: "${params}" }
