/* Quantities as people write them: 512MiB, 1.5 GB, 30s. */
#pragma once

#include "base/common.h"

struct unit {
    const char *name;
    uint64_t factor;
};

/* Each ends with a NULL name. Sizes are in bytes and durations in milliseconds. */
extern const struct unit units_of_size[], units_of_time[], units_of_count[];

/* False if the unit is unknown, or the number is malformed or not a whole number of the smallest unit.
 * Zero needs no unit. A quantity too large to hold comes out as UINT64_MAX. */
bool units_parse(const struct unit *units, const char *text, uint64_t *value);

struct quantity_text {
    char text[32];
};

/* In the first unit that fits exactly. */
struct quantity_text units_format(const struct unit *units, uint64_t value);
