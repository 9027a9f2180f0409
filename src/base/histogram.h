/* How long something takes, counted in fixed steps from 100 microseconds to five minutes. Zeroed, it is
 * empty. */
#pragma once

#include "base/common.h"

enum { HISTOGRAM_BOUNDS = 18 };

/* In microseconds. A duration is counted under the first that it does not exceed. */
extern const uint64_t histogram_bounds[HISTOGRAM_BOUNDS];

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1];
    uint64_t sum; /* microseconds */
};

void histogram_add(struct histogram *histogram, uint64_t microseconds);

uint64_t histogram_count(const struct histogram *histogram);
