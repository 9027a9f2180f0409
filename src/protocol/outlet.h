/* A consumer whose messages go out through a connection, and so may have to wait for room. */
#pragma once

#include "core/queue/consumer.h"
#include "net/connection.h"

/* A body up to this size is cheaper to copy into the output than to lend. */
enum { OUTLET_COPIED_BODY_MAX = 8 * KiB };

/* Embed it. Take `waiting` out of its list before freeing it. */
struct outlet {
    struct consumer consumer;
    struct link waiting; /* in the list of whatever it has no room in */
};

/* For the consumer's `has_room`. After a no it waits in `starved`, which `drained` is to wake. */
static inline bool outlet_has_room(struct outlet *outlet, struct connection *connection, struct list *starved)
{
    if (likely(connection_has_room(connection)))
        return true;
    list_include(starved, &outlet->waiting);
    return false;
}

/* Empties a list of waiting outlets, so that each gets its turn at being first. */
void outlet_wake_all(struct list *waiting);

/* Sends `piece`, which lies within the message, without copying it. Retains the message meanwhile. */
void outlet_lend(struct connection *connection, struct message *message, struct slice piece);
