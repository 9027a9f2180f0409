/* cmocka, and what most unit tests need with it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"
#include "base/slice.h"

#define assert_slice_equal(a, b) assert_true(slice_equal(a, b))

static inline size_t pick(struct random *random, size_t count)
{
    return random_next(random) % count;
}
