/* Finds the known name that is nearest to what a user typed. Letter case, and '_' for '-', make no
 * difference. */
#pragma once

#include "base/common.h"

struct spelling {
    const char *typed;
    const char *nearest; /* of the names considered so far */
    size_t distance;     /* in letters added, removed, changed or swapped */
};

static inline struct spelling spelling_of(const char *typed)
{
    return (struct spelling){.typed = typed, .distance = SIZE_MAX};
}

void spelling_consider(struct spelling *spelling, const char *name);

/* So near that it can only be a slip. */
static inline bool spelling_is_near_miss(const struct spelling *spelling)
{
    return spelling->distance <= 2;
}
