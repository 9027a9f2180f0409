#include "base/histogram.h"

#define MS UINT64_C(1000)
#define SECONDS UINT64_C(1000000)

const uint64_t histogram_bounds[HISTOGRAM_BOUNDS] = {
    100,         300,         1 * MS,       2 * MS,       5 * MS,       10 * MS,
    25 * MS,     50 * MS,     100 * MS,     250 * MS,     500 * MS,     1 * SECONDS,
    2 * SECONDS, 5 * SECONDS, 10 * SECONDS, 30 * SECONDS, 60 * SECONDS, 300 * SECONDS,
};

void histogram_add(struct histogram *histogram, uint64_t microseconds)
{
    size_t step = 0;
    while (step < HISTOGRAM_BOUNDS && microseconds > histogram_bounds[step])
        step++;
    histogram->counts[step]++;
    histogram->sum += microseconds;
}

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;
    for (size_t i = 0; i < count_of(histogram->counts); i++)
        count += histogram->counts[i];
    return count;
}
