rules:
  - id: billing-may-charge-and-mail
    actions: [payments.charge, email.receipt]
    agents: [billing-bot]
    effect: allow
  - id: billing-may-fulfil
    actions: [stock.reserve, stock.release, orders.set_address]
    agents: [billing-bot]
    effect: allow
