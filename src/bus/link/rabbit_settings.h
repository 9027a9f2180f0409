/* What RabbitMQ's shovels and federation upstreams have in common, read from their parameters. */
#pragma once

#include "base/json.h"
#include "bus/route/flow.h"

/* A member that must be one of `choices`, each between spaces as in " a b ", if it is there. */
bool rabbit_check_choice(const json_t *object, const char *member, const char *choices, struct error *error);

/* ack-mode and reconnect-delay. Every ack-mode is served as on-confirm is, which keeps the promises of all.
 */
bool rabbit_check_link(const json_t *value, struct error *error);

/* A new source or sink for a flow: {amqp: {uri, reconnect_delay}}, from the member `uri` and from
 * reconnect-delay. `*inner` is the object under "amqp". */
json_t *rabbit_far_end(const json_t *value, const char *uri, json_t **inner);

/* Sets the prefetch in such an object. 0 is RabbitMQ's "no limit". */
void rabbit_put_prefetch(json_t *inner, int64_t count);

/* Makes a name that the broker has put together short enough for a queue, with room for a suffix.
 * Different names stay different. */
void rabbit_fit_name(struct buffer *name);

struct rabbit_words {
    const char *state; /* the member that is "starting", "running", or else `failed` */
    const char *failed;
    const char *cause; /* the member that then says why */
};

/* Adds those and the flow's counts. Without a flow, `down` says why, or else it is starting. */
void rabbit_put_status(json_t *status, const struct flow *flow, const struct error *down,
                       const struct rabbit_words *words);
