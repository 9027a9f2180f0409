/* What a run has sent and received, and the line of JSON that reports it. */
#pragma once

#include "load/body.h"
#include "load/options.h"

/* Latencies are counted in 32 equal steps for each power of two. */
enum { LATENCY_STEP_BITS = 5, LATENCY_STEPS = 1 << LATENCY_STEP_BITS, LATENCY_BUCKETS = 64 * LATENCY_STEPS };

struct bitmap {
    uint8_t *bytes;
    size_t bits;
};

struct tally {
    const struct options *options;
    long published, confirmed, nacked;
    long consumed;           /* includes the rejected and the corrupt, but not the requeued */
    long requeued, rejected; /* by the consumers */
    long corrupt, duplicates;
    long disordered;                 /* publisher 0's messages that came after a later one of their group */
    struct bitmap seen[MAX_CLIENTS]; /* message numbers, by publisher */
    uint64_t *latest_of_group;
    long latencies[LATENCY_BUCKETS];
};

void tally_init(struct tally *tally, const struct options *options);

/* Records an intact message. */
void tally_arrival(struct tally *tally, struct stamp stamp, int64_t now_ns);

/* Beside the counters it prints `distinct`, the number of different messages, and three figures about the
 * numbers from publisher 0: all below `whole_prefix` arrived, and the lowest unbroken run of arrivals goes
 * from `run_start` to just before `run_end`. `error` must need no escaping. */
void tally_print(const struct tally *tally, double seconds, const char *error);
