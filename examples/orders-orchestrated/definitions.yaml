workflows:
  - name: fulfil
    from: {queue: new-orders}
    steps:
      - {name: pay, queue: payments, undo: refunds, timeout: 30s, retries: 3, backoff: 100ms}
      - {name: ship, queue: shipping, undo: recalls, timeout: 30s}
      - {name: confirm, queue: confirmations}
    done: {queue: fulfilled}
    failed: {queue: unfulfilled}
