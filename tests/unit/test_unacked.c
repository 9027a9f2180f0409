#include "base/random.h"
#include "protocol/unacked.h"
#include "unit/unit.h"

enum { TAGS = 50000 };

static void it_agrees_with_a_plain_array(UNUSED void **state)
{
    struct random random = random_seeded(1);
    struct unacked unacked = {0};
    struct lease *leases = memory_zeroed(TAGS * sizeof *leases); /* `tag` is 0 while it is not held */
    uint64_t oldest = 1;
    for (uint64_t last = 1; last < TAGS; last++) {
        if (random_next(&random) % 4) {
            leases[last].tag = last;
            unacked_add(&unacked, last, &leases[last]);
        }
        uint64_t tag = last - random_next(&random) % min_u64(last, 200);
        assert_int_equal(unacked_has(&unacked, tag), leases[tag].tag != 0);
        assert_ptr_equal(unacked_take(&unacked, tag), leases[tag].tag ? &leases[tag] : NULL);
        leases[tag].tag = 0;
        for (; last % 3000 == 0 && oldest <= tag; oldest++) {
            if (leases[oldest].tag)
                assert_ptr_equal(unacked_take_oldest(&unacked, tag), &leases[oldest]);
            leases[oldest].tag = 0;
        }
        assert_null(unacked_take_oldest(&unacked, oldest - 1));
    }
    unacked_free(&unacked);
    free(leases);
}

static void one_stuck_delivery_does_not_make_it_grow(UNUSED void **state)
{
    struct unacked unacked = {0};
    struct lease stuck;
    struct lease passing;
    unacked_add(&unacked, 1, &stuck);
    for (uint64_t tag = 2; tag < TAGS; tag++) {
        unacked_add(&unacked, tag, &passing);
        assert_ptr_equal(unacked_take(&unacked, tag), &passing);
    }
    assert_in_range(unacked.capacity, 1, 64);
    assert_ptr_equal(unacked_take_oldest(&unacked, TAGS), &stuck);
    unacked_free(&unacked);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_plain_array),
        cmocka_unit_test(one_stuck_delivery_does_not_make_it_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
