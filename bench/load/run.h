/* The state that the clients of a run share. It lasts until the process ends, and is never freed. */
#pragma once

#include "load/body.h"
#include "load/options.h"
#include "load/tally.h"

#define SECOND INT64_C(1000000000)

struct run {
    struct options options;
    const struct protocol *protocol;
    struct body_format bodies;
    struct tally tally;
    char **queue_names;
    int64_t now, started, last_progress; /* in nanoseconds; `started` is 0 until the timing begins */
};

void run_init(struct run *run, const struct protocol *protocol); /* once the options are set */

/* Reads the clock into `now`. */
void run_tick(struct run *run);

/* Begins the timing, unless it has begun. */
void run_start(struct run *run);

/* Checks and counts a delivered body. */
void run_consume(struct run *run, const uint8_t *body, size_t size);

/* These print the report and end the process. */
_Noreturn void run_finish(const struct run *run);
_Noreturn void run_fail(const struct run *run, const char *why);
