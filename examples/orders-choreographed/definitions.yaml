exchanges: [{name: orders, type: topic}]
# The shop may send an order again if it misses the confirm. Its id is the same, so the queue drops it.
queues:
  - {name: payments, arguments: {x-dedup-window: 3600000}}
  - {name: shipping}
  - {name: mail}
bindings:
  - {source: orders, destination: payments, destination_type: queue, routing_key: order.placed}
  - {source: orders, destination: shipping, destination_type: queue, routing_key: order.paid}
  - {source: orders, destination: payments, destination_type: queue, routing_key: order.unshippable}
  - {source: orders, destination: mail, destination_type: queue, routing_key: order.shipped}
  - {source: orders, destination: mail, destination_type: queue, routing_key: order.refunded}
