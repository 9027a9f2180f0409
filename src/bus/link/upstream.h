/* The value of a federation-upstream parameter, with RabbitMQ's keys. */
#pragma once

#include "base/json.h"
#include "bus/link/amqp_uri.h"

/* Its names point into the value. */
struct upstream {
    amqp_uris uris;
    struct slice exchange;         /* without data, it has the name of the exchange that is federated */
    struct buffer queue_arguments; /* of the queue in which messages wait upstream */
    int64_t prefetch, max_hops;
    bool trusts_user_id, keeps_queue;
};

/* Free it also if this fails. */
bool upstream_read(struct upstream *upstream, const json_t *value, struct error *error);
void upstream_free(struct upstream *upstream);

/* For the value of a federation-upstream-set: a list of objects, each of which names an "upstream" and may
 * set anew anything but its uri. */
bool upstream_set_check(const json_t *value, struct error *error);
