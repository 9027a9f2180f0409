/* The way that a federated message or binding has come, as RabbitMQ records it: an array in its headers or
 * arguments with a table for each stop, the latest first. */
#pragma once

#include "core/message/fields.h"

#define TRAIL_OF_MESSAGE "x-received-from"
#define TRAIL_OF_BINDING "x-bound-from"

struct stop {
    struct slice broker; /* its cluster name */
    struct slice vhost;
};

/* The items of the array of that name. Empty if there is none. */
struct slice trail_find(struct slice fields, const char *name);

bool trail_passes(struct slice trail, struct stop stop);

/* Whether a message may cross one more link: it has crossed fewer than `max_hops`, and has not been there. */
bool trail_may_lead_to(struct slice trail, struct stop next, int64_t max_hops);

/* Writes the fields by which a stop is known. */
void trail_put_stop(struct buffer *out, struct stop stop);

/* Writes all of `fields`, with a table of the fields `stop` at the head of the trail of that name. */
void trail_extend(struct buffer *out, struct slice fields, const char *name, struct slice stop);
