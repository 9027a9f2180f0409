/* The relay's connections, and what it makes of their frames. It trusts its one client, the load generator,
 * and follows only the scoreboard's loads. */
#pragma once

#include "relay/journal.h"

enum { MAX_CONNECTIONS = 64, MAX_QUEUES = 128, EVERY_QUEUE = -1 };

struct connection {
    int socket; /* 0 in a free slot */
    struct bytes in, out;
    /* Places in `out`: how far it may go once the running sync ends, may go now, and has gone. */
    size_t syncing, released, sent;
    bool greeted, wants_confirms;
    int queue;       /* of the message that is arriving */
    bool persistent; /* likewise */
    uint64_t published, confirmed, delivered;
};

struct relay {
    int listener;
    struct journal journal;
    struct connection connections[MAX_CONNECTIONS];
    struct connection *readers[MAX_QUEUES];
};

/* Takes the whole frames out of the connection's input and acts on them. */
void relay_handle_input(struct relay *relay, struct connection *connection);
