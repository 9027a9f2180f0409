/* Holding a publisher back, and only between messages.
 *
 * While the disk is merely behind, the connection is not read. An alarm may last until consumers have made
 * room, and they may share the connection. So its publishes are set aside, with whatever must not overtake
 * them, and its acknowledgements are handled, until HOLD_BYTES_MAX bytes are waiting. */
#pragma once

#include "core/client.h"
#include "net/connection.h"

enum { HOLD_BYTES_MAX = 1 * MiB };

/* Fill in the first three members. */
struct hold {
    struct client *client;
    struct connection *connection;
    client_resume_fn *resume; /* the protocol's, which calls hold_release */
    bool blocked;             /* something is set aside */
    struct buffer bytes;
};

/* Whether a publish must be set aside. */
static inline bool hold_applies(const struct hold *hold)
{
    return hold->blocked || client_alarm(hold->client);
}

/* After a publish that said `slow_down`: reads no more until the disk has caught up. */
void hold_slow_down(struct hold *hold);

/* Sets input aside, as it was on the wire. */
void hold_add(struct hold *hold, struct slice bytes);

/* Reads again. What was set aside is received first. */
void hold_release(struct hold *hold);

/* The same, but what was set aside is lost. For a connection that is closing. */
void hold_discard(struct hold *hold);
