# yaml-language-server: $schema=../infra/editor/policy-test.json
# `intentd check` runs these. Each test starts from an empty ledger, and sends nothing.
now: 2027-01-15T12:00:00Z
tests:
  - name: a charge above $500 waits for a person
    intent:
      agent: agent
      action: payments.charge
      params: { order_id: ord_1, customer: cus_1, amount: 50001 }
    expect: { effect: review, rules: [agent-may-charge, large-charges] }
  - name: a customer is charged at most $2,000 a day
    given:
      - agent: agent
        action: payments.charge
        params: { order_id: ord_1, customer: cus_1, amount: 200000 }
        ago: 23h
    intent:
      agent: agent
      action: payments.charge
      params: { order_id: ord_2, customer: cus_1, amount: 1 }
    expect: { effect: deny, code: limit_exceeded, rules: [daily-spend] }
