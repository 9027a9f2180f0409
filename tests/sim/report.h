/* What a run tells whoever started it. A run has a process of its own, so the first failure just ends it. */
#pragma once

#include <stdio.h>

#include "fake_disk.h"

/* What must happen often if the simulation is to mean anything. */
// clang-format off
#define EVENTS(X) \
    X(published) X(confirmed) X(delivered) X(redelivered) X(fetched) X(commits) X(purges) X(deletions) \
    X(dead_letters) X(expiries) X(overflows) X(refusals) X(full_targets) X(delivery_limits) X(delays) \
    X(retries) X(timeouts) X(late_acks) X(paced) X(duplicates) X(grouped) X(selected) X(prioritised) \
    X(sole_deliveries) X(stream_reads) X(group_reads) X(trimmed) X(blocked_publishers) X(clean_stops) \
    X(kills) X(power_cuts) X(crashed_recoveries) X(disk_failures) X(undone_commits) X(audits) \
    X(rekeys)
// clang-format on

/* In memory that the processes share. */
struct report {
    struct {
        EVENTS(EVENT_MEMBER)
    } counts;
    struct disk_counts disk;
    uint64_t rot_refused, rot_stopped_queue, rot_harmless;
    char failure[1024];
    FILE *trace; /* or NULL */
};

_Noreturn void report_failure(struct report *report, const char *format, ...) PRINTF_LIKE(2);

void report_trace(const struct report *report, const char *format, ...) PRINTF_LIKE(2);

/* Zeroed memory that stays shared with the processes that report_isolate starts. Release it with munmap. */
void *report_share(size_t size);

/* Calls `run` in a child process. False, with `report->failure` set, unless that ends well. */
bool report_isolate(struct report *report, void (*run)(void *context), void *context);
