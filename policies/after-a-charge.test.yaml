# yaml-language-server: $schema=../infra/editor/policy-test.json
now: 2027-01-15T12:00:00Z

tests:
  - name: refunds may add up to the charge
    given:
      - &charge
        agent: billing-bot
        action: payments.charge
        params: { order_id: ord_1, customer: cus_7, amount: 5000, currency: usd }
        result: { id: ch_1 }
        ago: 90d
      - &first-refund
        agent: support-bot
        action: payments.refund
        params: { return_id: ret_1, order_id: ord_1, amount: 3000 }
        ago: 60d
    intent:
      agent: support-bot
      action: payments.refund
      params: { return_id: ret_2, order_id: ord_1, amount: 2000 }
    expect: { effect: allow }

  - name: refunds never exceed the charge
    given: [*charge, *first-refund]
    intent:
      agent: support-bot
      action: payments.refund
      params: { return_id: ret_2, order_id: ord_1, amount: 2001 }
    expect: { effect: deny, code: limit_exceeded, rules: [refunds-within-the-charge] }

  - name: a receipt goes out for a charge
    given: [*charge]
    intent: &receipt
      agent: billing-bot
      action: email.receipt
      params: { order_id: ord_1, to: customer@example.com }
    expect: { effect: allow }

  - name: no receipt goes out for a charge that failed
    given: [{ <<: *charge, status: failed }]
    intent: *receipt
    expect: { code: prerequisite_missing }
