/* One page of a queue's messages, left as they are: by priority and age, and then the delayed ones by due
 * time. A cursor says where the next page begins, and holds nothing in the broker. */
#pragma once

#include "core/queue/scan.h"

/* A page ends before a message that would take it past this, unless that is its first. */
#define BROWSE_BYTES_MAX (8 * MiB)

struct browse_cursor {
    char text[64];
};

struct browse;

/* As a scan's `ended`. */
typedef void browse_fn(struct browse *browse, const struct error *error);

/* Embed it, zeroed, and set `limit`, `done` and the scan's filter. */
struct browse {
    size_t limit;
    browse_fn *done;
    struct scan scan;

    ARRAY_OF(struct sighting) page;
    struct browse_cursor next; /* empty if this is the last page */
    bool shows_offsets;        /* the places are a stream's offsets */

    uint64_t bytes;
    struct delay_key after;   /* the delayed messages up to this one were on earlier pages */
    struct delay_key horizon; /* and those from this one on are for later pages */
};

/* `cursor` is empty for the first page. `done` is called later, unless this fails. */
bool browse_start(struct browse *browse, const struct client *client, struct slice queue, struct slice cursor,
                  struct error *error);

/* Stops it and frees what it holds, whether or not it was started. */
void browse_close(struct browse *browse);
