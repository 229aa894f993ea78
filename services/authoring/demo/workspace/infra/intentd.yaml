principals:
  - { id: billing-bot, role: agent, token: "${env.DEMO_TOKEN}" }
connectors:
  shop:
    type: http
    url: ${env.SANDBOX_URL}
    timeout: 3s
    retry: { attempts: 20, first: 500ms, max: 2s }
    idempotency: { header: Idempotency-Key, window: 24h }
