# yaml-language-server: $schema=../infra/editor/policy.json
# An intent passes when some rule allows it and none denies it.
rules:
  - id: agent-may-charge
    actions: [payments.charge]
    agents: [agent]
    effect: allow
  - id: large-charges
    actions: [payments.charge]
    when: params.amount > 50000
    effect: review
    reason: Charges above $500 need a person.
limits:
  - id: daily-spend
    actions: [payments.charge]
    per: [params.customer]
    sum: params.amount
    max: 200000
    window: 24h
