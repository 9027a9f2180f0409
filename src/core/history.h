/* The last few minutes of traffic through a queue or a broker, for rates and charts. There is a sample for
 * each interval in which something changed, so nothing is done or kept for one that is idle. Zeroed, it is
 * empty. */
#pragma once

#include "base/memory.h"

enum { HISTORY_INTERVAL_MS = 2000, HISTORY_SPAN_MS = 240000 };

/* Totals since the broker started, but for `ready`. */
struct sample {
    int64_t time;
    uint64_t published, delivered, acknowledged;
    uint64_t ready;
    uint64_t processed, processing_ms; /* acknowledgements by consumers, and how long those took together */
};

struct history {
    ARRAY_OF(struct sample) samples; /* the first may be older than the span: it is how things stood then */
};

/* Messages a second. */
struct rates {
    double published, delivered, acknowledged;
    double growth; /* of the ready messages; negative while they drain */
};

void history_free(struct history *history);

void history_record(struct history *history, const struct sample *sample);

/* Forgets all but the latest sample. */
void history_shrink(struct history *history);

/* How things stood at `time`. It is exact at the end of an interval, and from the latest sample on. */
struct sample history_at(const struct history *history, int64_t time);

/* From `start`, which is where an interval begins, until `now`. */
struct rates history_rates_since(const struct history *history, int64_t start, int64_t now);

/* Over the last two to four seconds. */
struct rates history_rates(const struct history *history, int64_t now);
