# What both regions have. `run` adds each one's name and the address of the other.
exchanges:
  - {name: orders, type: topic}
queues:
  - {name: all-orders}
bindings:
  - {source: orders, destination: all-orders, destination_type: queue, routing_key: "order.#"}
policies:
  - name: share-orders
    pattern: ^orders$
    apply-to: exchanges
    definition: {federation-upstream: other-region}
