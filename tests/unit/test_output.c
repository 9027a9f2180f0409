#include "base/buffer.h"
#include "base/memory.h"
#include "base/random.h"
#include "net/output.h"
#include "unit/unit.h"

static void append(struct output *output, struct slice bytes)
{
    output_commit(output, slice_put(output_reserve(output, bytes.length), bytes));
}

/* Sends up to `most` bytes to `wire`. */
static void transmit(struct output *output, struct buffer *wire, size_t most)
{
    struct iovec vectors[5];
    size_t count = output_gather(output, vectors, count_of(vectors));
    size_t sent = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = min_u64(vectors[i].iov_len, most - sent);
        buffer_append(wire, slice_of(vectors[i].iov_base, length));
        sent += length;
    }
    output_advance(output, sent);
}

static void assert_sends(struct output *output, const char *expected)
{
    struct buffer wire = {0};
    transmit(output, &wire, SIZE_MAX);
    assert_true(slice_is(buffer_slice(&wire), expected));
    buffer_free(&wire);
}

static void a_heartbeat_passes_what_the_gate_holds(UNUSED void **state)
{
    struct spare_chunks spares = {0};
    struct output output = {.spares = &spares};
    append(&output, SLICE("free"));
    output_mark(&output, 7);
    append(&output, SLICE("held"));
    assert_sends(&output, "free");
    output_overtake(&output, SLICE("beat"));
    output_release(&output, 6);
    assert_sends(&output, "beat");
    output_release(&output, 7);
    assert_sends(&output, "held");
    assert_null(output.first);
}

static void bytes_leave_in_order_and_never_before_their_position(UNUSED void **state)
{
    struct random random = random_seeded(1);
    struct spare_chunks spares = {0};
    struct output output = {.spares = &spares};
    struct buffer expected = {0};
    struct buffer wire = {0};
    ARRAY_OF(size_t) starts = {0}; /* item n: where the bytes begin that wait for position n + 1 */
    uint64_t durable = 0;

    for (int step = 0; step < 5000; step++) {
        uint64_t choice = random_next(&random) % 8;
        size_t size = 1 + random_next(&random) % ((size_t)1 << random_next(&random) % 17);
        if (choice < 3) {
            uint8_t *bytes = memset(memory_alloc(size), step, size);
            buffer_append(&expected, slice_of(bytes, size));
            if (choice == 0) {
                output_borrow(&output, (struct loan){slice_of(bytes, size), free, bytes});
            } else {
                append(&output, slice_of(bytes, size));
                free(bytes);
            }
        } else if (choice == 3) {
            array_push(&starts, expected.length);
            output_mark(&output, starts.count);
        } else if (choice == 4) {
            durable = min_u64(durable + size % 3, starts.count);
            output_release(&output, durable);
        } else {
            transmit(&output, &wire, size);
            assert_true(durable == starts.count || wire.length <= starts.items[durable]);
        }
    }
    output_release(&output, starts.count);
    while (output_unsent(&output))
        transmit(&output, &wire, SIZE_MAX);
    assert_true(slice_equal(buffer_slice(&wire), buffer_slice(&expected)));
    assert_null(output.first);

    spare_chunks_free(&spares);
    buffer_free(&expected);
    buffer_free(&wire);
    free(starts.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heartbeat_passes_what_the_gate_holds),
        cmocka_unit_test(bytes_leave_in_order_and_never_before_their_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
