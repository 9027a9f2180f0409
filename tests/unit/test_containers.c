/* The containers of base/, each driven at random beside a model that is too simple to be wrong. */
#include <stdio.h>

#include "base/map.h"
#include "base/number_set.h"
#include "base/pool.h"
#include "base/ring.h"
#include "base/timer.h"
#include "unit/unit.h"

enum { NUMBERS = 5000 };

static uint64_t model_next(const bool *absent, uint64_t from, bool wanted)
{
    while (from < NUMBERS && absent[from] != wanted)
        from++;
    return from == NUMBERS && wanted ? UINT64_MAX : from;
}

static void change_number_set(struct random *random, struct number_set *set, bool *absent)
{
    size_t from = pick(random, min_u64(set->tail + 300, NUMBERS));
    size_t choice = pick(random, 10);
    if (choice < 5) {
        number_set_add(set, from);
        absent[from] = false;
    } else if (choice < 9) {
        number_set_remove(set, from);
        absent[from] = true;
    } else {
        size_t end = min_u64(from + pick(random, pick(random, 20) ? 40 : 2500), NUMBERS);
        number_set_remove_range(set, from, end);
        memset(absent + from, true, end - from);
    }
}

static void number_set_agrees_with_an_array(UNUSED void **state)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct random random = random_seeded(seed);
        struct number_set set = {0};
        bool absent[NUMBERS] = {0};
        for (int step = 0; step < 1500; step++) {
            change_number_set(&random, &set, absent);
            size_t from = pick(&random, NUMBERS);
            assert_int_equal(number_set_next(&set, from), model_next(absent, from, false));
            assert_int_equal(number_set_next_absent(&set, from), model_next(absent, from, true));
        }
        struct number_set copy = {0};
        number_set_copy(&copy, &set);
        number_set_free(&set);
        for (size_t i = 0; i < NUMBERS; i++)
            assert_int_equal(number_set_has(&copy, i), !absent[i]);
        number_set_free(&copy);
    }
}

static void number_set_emptied_in_order_holds_no_block(UNUSED void **state)
{
    struct number_set set = {0};
    number_set_remove(&set, NUMBERS);
    for (uint64_t i = 0; i < NUMBERS; i++)
        number_set_remove(&set, i);
    assert_int_equal(set.blocks.count, 0);
    assert_int_equal(number_set_next(&set, 0), NUMBERS + 1);
    number_set_free(&set);
}

struct entry {
    char text[8];
    struct slice name;
    bool present;
};

static void toggle(struct map *by_name, struct map *by_number, struct entry *entry, uint64_t number)
{
    if (entry->present) {
        map_remove(by_name, &entry->name);
        map_remove_number(by_number, number);
    } else {
        map_add(by_name, &entry->name);
        map_add_number(by_number, number, entry);
    }
    entry->present = !entry->present;
}

static void map_finds_what_is_present_while_it_grows_and_shrinks(UNUSED void **state)
{
    struct entry entries[500] = {0};
    for (size_t i = 0; i < count_of(entries); i++)
        entries[i].name = slice_of(entries[i].text, (size_t)sprintf(entries[i].text, "%zu", i));
    struct random random = random_seeded(1);
    struct map by_name = {.seed = 7};
    struct map by_number = {.seed = 8};
    for (int phase = 0; phase < 10; phase++) {
        for (int step = 0; step < 5000; step++) {
            size_t i = pick(&random, count_of(entries));
            if (entries[i].present == phase % 2 || pick(&random, 200) == 0)
                toggle(&by_name, &by_number, &entries[i], i);
            i = pick(&random, count_of(entries));
            struct entry *expected = entries[i].present ? &entries[i] : NULL;
            assert_ptr_equal(map_find(&by_name, entries[i].name, struct entry, name), expected);
            assert_ptr_equal(map_find_number(&by_number, i), expected);
        }
        size_t unvisited = 0;
        for (size_t i = 0; i < count_of(entries); i++)
            unvisited += entries[i].present;
        assert_int_equal(by_name.count, unvisited);
        struct entry *entry;
        map_each (entry, &by_number)
            unvisited -= entry->present;
        assert_int_equal(unvisited, 0);
    }
    assert_in_range(by_name.capacity, 0, 256);
    map_free(&by_name);
    map_free(&by_number);
}

static void ring_agrees_with_an_array(UNUSED void **state)
{
    char items[256];
    void *model[600];
    size_t count = 0;
    struct random random = random_seeded(2);
    struct ring ring = {0};
    for (int step = 0; step < 12000; step++) {
        bool grow = (step / 1000 % 2 == 0) != (pick(&random, 8) == 0);
        if (!count || (grow && count < count_of(model))) {
            size_t at = pick(&random, count + 1);
            memmove(model + at + 1, model + at, (count++ - at) * sizeof *model);
            model[at] = items + pick(&random, sizeof items);
            ring_insert(&ring, at, model[at]);
        } else {
            size_t at = pick(&random, count);
            assert_ptr_equal(ring_remove(&ring, at), model[at]);
            memmove(model + at, model + at + 1, (--count - at) * sizeof *model);
        }
        assert_int_equal(ring.count, count);
        assert_ptr_equal(ring_first(&ring), count ? model[0] : NULL);
        assert_ptr_equal(ring_last(&ring), count ? model[count - 1] : NULL);
    }
    ring_free(&ring);
}

static void ring_counts_sorted_numbers_up_to_any_number(UNUSED void **state)
{
    uint64_t numbers[70];
    struct ring ring = {0};
    for (size_t count = 0; count < count_of(numbers); count++) {
        for (uint64_t number = 0; number < 3 * count + 5; number++)
            assert_int_equal(ring_count_up_to(&ring, number), min_u64(number / 3, count));
        numbers[count] = 3 * (count + 1);
        ring_append(&ring, &numbers[count]);
    }
    ring_free(&ring);
}

struct alarm {
    struct timer timer;
    int64_t due; /* the model: NEVER while stopped */
    int64_t *last_fired;
};

static void ring_alarm(struct timer *timer)
{
    struct alarm *alarm = container_of(timer, struct alarm, timer);
    assert_false(timer_running(timer));
    assert_in_range(alarm->due, *alarm->last_fired, NEVER - 1);
    *alarm->last_fired = alarm->due;
    alarm->due = NEVER;
}

static void change_alarm(struct random *random, struct timers *timers, struct alarm *alarm)
{
    int64_t due = pick(random, 10) ? timers->now + (int64_t)pick(random, 300) : NEVER;
    if (pick(random, 2)) {
        timer_start(timers, &alarm->timer, due, ring_alarm);
        alarm->due = due;
    } else {
        timer_start_by(timers, &alarm->timer, due, ring_alarm);
        alarm->due = min_i64(alarm->due, due);
    }
}

static void timers_fire_in_order_and_exactly_when_due(UNUSED void **state)
{
    struct alarm alarms[100];
    int64_t last_fired = 0;
    for (size_t i = 0; i < count_of(alarms); i++)
        alarms[i] = (struct alarm){.due = NEVER, .last_fired = &last_fired};
    struct random random = random_seeded(3);
    struct timers timers = {0};
    for (int step = 0; step < 20000; step++) {
        change_alarm(&random, &timers, &alarms[pick(&random, count_of(alarms))]);
        if (pick(&random, 10) == 0) {
            timers.now += (int64_t)pick(&random, 30);
            timers_fire(&timers, SIZE_MAX);
            assert_true(last_fired <= timers.now && timers_next(&timers) > timers.now);
        }
        int64_t first = NEVER;
        for (size_t i = 0; i < count_of(alarms); i++)
            first = min_i64(first, alarms[i].due);
        assert_int_equal(timers_next(&timers), first);
    }
    timers_free(&timers);
}

static void pool_keeps_blocks_apart_and_counts_them(UNUSED void **state)
{
    struct {
        uint8_t *data;
        size_t size;
    } blocks[64] = {0};
    struct random random = random_seeded(4);
    struct pool pool = {0};
    size_t used = 0;
    for (int step = 0; step < 5000; step++) {
        size_t i = pick(&random, count_of(blocks));
        size_t old_size = blocks[i].size;
        size_t size = 1 + pick(&random, POOL_LARGEST + 200);
        if (old_size)
            assert_true(blocks[i].data[0] == i && blocks[i].data[old_size - 1] == i);
        if (old_size && pick(&random, 2)) {
            blocks[i].data = pool_resize(&pool, blocks[i].data, old_size, size);
        } else {
            if (old_size)
                pool_free(&pool, blocks[i].data, old_size);
            blocks[i].data = pool_alloc(&pool, size);
        }
        blocks[i].size = size;
        memset(blocks[i].data, (int)i, size);
        used += round_up(size, POOL_GRAIN) - round_up(old_size, POOL_GRAIN);
        assert_int_equal(pool.used, used);
    }
    for (size_t i = 0; i < count_of(blocks); i++)
        pool_free(&pool, blocks[i].data, blocks[i].size);
    assert_int_equal(pool.used, 0);
    pool_trim(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(number_set_agrees_with_an_array),
        cmocka_unit_test(number_set_emptied_in_order_holds_no_block),
        cmocka_unit_test(map_finds_what_is_present_while_it_grows_and_shrinks),
        cmocka_unit_test(ring_agrees_with_an_array),
        cmocka_unit_test(ring_counts_sorted_numbers_up_to_any_number),
        cmocka_unit_test(timers_fire_in_order_and_exactly_when_due),
        cmocka_unit_test(pool_keeps_blocks_apart_and_counts_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
