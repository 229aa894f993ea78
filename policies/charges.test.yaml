# yaml-language-server: $schema=../infra/editor/policy-test.json
# `intentd check` runs these. Each test starts from an empty ledger, and sends nothing.
now: 2027-01-15T12:00:00Z

tests:
  - name: billing may charge up to $1,000
    intent:
      agent: billing-bot
      action: payments.charge
      params: { order_id: ord_1, customer: cus_7, amount: 100000, currency: usd }
    expect: { effect: allow, rules: [billing-may-charge] }

  - name: a cent more waits for finance
    intent:
      agent: billing-bot
      action: payments.charge
      params: { order_id: ord_1, customer: cus_7, amount: 100001, currency: usd }
    expect: { effect: review, rules: [billing-may-charge, large-charges], reviewers: [finance] }

  - name: support may not charge
    intent:
      agent: support-bot
      action: payments.charge
      params: { order_id: ord_1, customer: cus_7, amount: 4999, currency: usd }
    expect: { effect: deny, code: policy_denied }

  - name: a retry in other words gets the first receipt
    given:
      - &first-charge
        agent: billing-bot
        action: payments.charge
        params: { order_id: ord_1, customer: cus_7, amount: 4999, currency: usd }
        ago: 1m
    intent:
      agent: billing-bot
      action: payments.charge
      params: { order_id: ord_1, customer: cus_7, amount: "4999", currency: USD, note: Trying again. }
    expect: { replayed: true }

  - name: another amount for the same order is a conflict
    given: [*first-charge]
    intent:
      agent: billing-bot
      action: payments.charge
      params: { order_id: ord_1, customer: cus_7, amount: 5999, currency: usd }
    expect: { code: intent_conflict }

  - name: the same charge under an invented order id is held
    given: [*first-charge]
    intent:
      agent: billing-bot
      action: payments.charge
      params: { order_id: ord_1_retry, customer: cus_7, amount: 4999, currency: usd }
    expect: { effect: review, rules: [billing-may-charge, same-charge-under-a-new-order-id] }

  - name: a customer is charged at most $5,000 a day
    given:
      - &large-charge
        agent: billing-bot
        action: payments.charge
        params: { order_id: ord_1, customer: cus_7, amount: 480000, currency: usd }
        ago: 23h
    intent: &one-more
      agent: billing-bot
      action: payments.charge
      params: { order_id: ord_2, customer: cus_7, amount: 20001, currency: usd }
    expect: { effect: deny, code: limit_exceeded, rules: [daily-spend] }

  - name: yesterday's charges no longer count
    given: [{ <<: *large-charge, ago: 25h }]
    intent: *one-more
    expect: { effect: allow }

  - name: a declined charge does not count
    given: [{ <<: *large-charge, status: failed }]
    intent: *one-more
    expect: { effect: allow }

  - name: a charge that may have happened counts, however old it is
    given: [{ <<: *large-charge, status: unknown, ago: 30d }]
    intent: *one-more
    expect: { code: limit_exceeded }
