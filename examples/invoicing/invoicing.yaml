routes:
  - name: orders
    from: {outbox: outbox, uri: "sqlite:shop.db"}
    to: {queue: to-invoice}
schemas:
  - name: order
    queue: to-invoice
    schema:
      type: object
      required: [order, cents]
      properties:
        order: {type: integer}
        cents: {type: integer, minimum: 1}
