/* One federated exchange and one of its upstreams. Upstream, the link keeps what RabbitMQ's does:
 *
 *     exchange --(mirrored bindings)--> collector --> queue ==(a flow)==> the federated exchange, here
 *
 * The queue is durable, so messages wait in it while the link is down. */
#pragma once

#include "bus/link/mirror.h"
#include "bus/link/upstream.h"

struct federation_link {
    struct link link;              /* for its owner */
    struct definition *definition; /* the upstream's, which must outlive it */
    struct exchange *exchange;     /* and so must this */
    json_t *value;                 /* the upstream's, with what a set has changed */
    struct upstream upstream;
    struct buffer queue, collectors[2]; /* their names */
    char id[sizeof "0123abcd"];

    struct flow *flow;       /* NULL while an upstream on this broker cannot be set up */
    struct amqp_client *far; /* NULL for an upstream on this broker */
    struct error down;       /* why that cannot be set up */
    struct mirror mirror;
    struct slice own_name;
    bool must_start, is_mirroring;
    bool has_plain_collector; /* the upstream lacks the type x-federation-upstream */
    struct bus_task task;
    struct timer retry;
};

/* Takes over the reference to `value`, which has been checked. */
struct federation_link *federation_link_open(struct definition *definition, struct exchange *exchange,
                                             json_t *value);

/* It leaves the upstream as it is. */
void federation_link_close(struct federation_link *link);

/* Sets the upstream up again when the turn ends. */
void federation_link_restart(struct federation_link *link);

/* These two may be called from within the core. The second is for any exchange of this broker. */
void federation_link_note_binding(struct federation_link *link, const struct binding *binding, bool added);
void federation_link_note_removal(struct federation_link *link, const struct exchange *exchange);

/* A new object, as RabbitMQ's /api/federation-links has them. */
json_t *federation_link_status(const struct federation_link *link);
