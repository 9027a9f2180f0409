/* A connection to a database, on a thread of its own, which runs one query at a time. It connects when it is
 * needed, and afresh after a failure. */
#pragma once

#include "bus/bus.h"
#include "bus/database/driver.h"

struct database;

struct database_owner {
    /* The query is the owner's again. */
    void (*done)(void *context, struct query *query);
    /* It is taking long. `done` may still follow. */
    void (*stalled)(void *context, const struct error *error);
};

/* The URI has been checked, and is copied. */
struct database *database_open(struct bus *bus, struct slice uri, const struct database_owner *owner,
                               void *context);

/* Nothing is called back afterwards. A query that is running may still take effect. */
void database_close(struct database *database);

/* Takes over the query. It must not be busy. */
void database_run(struct database *database, struct query *query);
bool database_is_busy(const struct database *database);

/* The milliseconds to wait after a failure, given the last such wait, or 0 after a success. */
static inline int64_t database_next_pause(int64_t last)
{
    return min_i64(max_i64(2 * last, 100), 5000);
}
