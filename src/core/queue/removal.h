/* Takes the messages that a filter chooses out of a queue, without dead-lettering them. */
#pragma once

#include "core/queue/scan.h"

struct removal;

/* As a scan's `ended`. The counts may be told once broker_barrier is durable. */
typedef void removal_fn(struct removal *removal, const struct error *error);

/* Embed it, zeroed, and set `done` and the scan's filter. End it with scan_close, started or not. */
struct removal {
    removal_fn *done;
    struct scan scan;
    uint64_t removed;
    uint64_t leased; /* these stay */
};

/* `done` is called later, unless this fails. ERROR_CONFLICT for a stream. */
bool removal_start(struct removal *removal, const struct client *client, struct slice queue,
                   struct error *error);
