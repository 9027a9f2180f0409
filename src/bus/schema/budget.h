/* The work that one validation may still do. Running out sticks, so that "not" cannot make a success of it.
 */
#pragma once

#include "base/common.h"

enum { BYTES_IN_A_STEP = 16 };

struct budget {
    uint64_t steps;
    bool is_spent;
};

static inline bool budget_spend(struct budget *budget, uint64_t steps)
{
    budget->is_spent |= steps > budget->steps;
    budget->steps -= min_u64(steps, budget->steps);
    return !budget->is_spent;
}
