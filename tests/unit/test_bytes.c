/* Slices, buffers and the reader of base/. */
#include "base/buffer.h"
#include "base/input.h"
#include "base/text.h"
#include "unit/unit.h"

static void cutting_gives_every_part_even_empty_ones(UNUSED void **state)
{
    struct slice rest = SLICE("a..bc");
    struct slice head;
    assert_true(slice_cut(&rest, '.', &head) && slice_is(head, "a"));
    assert_true(slice_cut(&rest, '.', &head) && slice_is(head, ""));
    assert_false(slice_cut(&rest, '.', &head));
    assert_true(slice_is(head, "bc") && rest.length == 0);
}

static void integers_are_parsed_to_their_limits_and_no_further(UNUSED void **state)
{
    int64_t value;
    assert_true(slice_to_integer(SLICE("9223372036854775807"), &value) && value == INT64_MAX);
    assert_true(slice_to_integer(SLICE("-9223372036854775808"), &value) && value == INT64_MIN);
    assert_true(slice_to_integer(SLICE("+007"), &value) && value == 7);
    const char *const bad[] = {
        "", "-", "--1", " 1", "1 ", "1.0", "0x1", "9223372036854775808", "-9223372036854775809"};
    for (size_t i = 0; i < count_of(bad); i++)
        assert_false(slice_to_integer(slice_of_string(bad[i]), &value));
}

static void utf8_excludes_overlong_forms_surrogates_and_fragments(UNUSED void **state)
{
    assert_true(slice_is_utf8(SLICE("a\0é€\xED\x9F\xBF\xF4\x8F\xBF\xBF")));
    const char *const bad[] = {"\x80",
                               "\xC3",
                               "\xC3(",
                               "\xC0\xAF",
                               "\xE0\x9F\xBF",
                               "\xED\xA0\x80",
                               "\xF0\x8F\xBF\xBF",
                               "\xF4\x90\x80\x80",
                               "\xFF"};
    for (size_t i = 0; i < count_of(bad); i++)
        assert_false(slice_is_utf8(slice_of_string(bad[i])));
}

static void text_is_cut_between_characters(UNUSED void **state)
{
    struct slice text = SLICE("a€😀");
    const size_t lengths[] = {0, 1, 1, 1, 4, 4, 4, 4, 8, 8};
    for (size_t most = 0; most < count_of(lengths); most++)
        assert_int_equal(text_beginning(text, most).length, lengths[most]);
    assert_int_equal(text_count_characters(text), 3);
    assert_int_equal(text_beginning(SLICE("\x80\x80\x80\x80\x80\x80"), 5).length, 2);
}

static void only_what_is_no_text_is_mended(UNUSED void **state)
{
    char sound[] = "é", broken[] = "é\xFF.";
    text_mend(sound, strlen(sound));
    text_mend(broken, strlen(broken));
    assert_string_equal(sound, "é");
    assert_string_equal(broken, "???.");
}

static void numbers_as_text_read_back_the_same(UNUSED void **state)
{
    struct digits digits;
    assert_slice_equal(text_of_integer(&digits, 0), SLICE("0"));
    assert_slice_equal(text_of_integer(&digits, INT64_MIN), SLICE("-9223372036854775808"));
    assert_slice_equal(text_of_real(&digits, 19.99), SLICE("19.99"));
    assert_slice_equal(text_of_real(&digits, 0.1 + 0.2), SLICE("0.30000000000000004"));
}

static void write_all_forms(struct buffer *out, uint64_t value)
{
    buffer_u8(out, (uint8_t)value);
    buffer_be16(out, (uint16_t)value);
    buffer_be32(out, (uint32_t)value);
    buffer_be64(out, value);
    buffer_le32(out, (uint32_t)value);
    buffer_le64(out, value);
    buffer_varint(out, value);
    buffer_signed_varint(out, (int64_t)~value);
    buffer_counted(out, slice_of(&value, value % 8));
}

static bool read_all_forms(struct input *in, uint64_t value)
{
    return input_u8(in) == (uint8_t)value && input_be16(in) == (uint16_t)value &&
           input_be32(in) == (uint32_t)value && input_be64(in) == value &&
           input_le32(in) == (uint32_t)value && input_le64(in) == value && input_varint(in) == value &&
           input_signed_varint(in) == (int64_t)~value &&
           slice_equal(input_counted(in), slice_of(&value, value % 8));
}

static void what_is_written_is_read_back_and_every_truncation_fails(UNUSED void **state)
{
    struct random random = random_seeded(1);
    for (unsigned round = 0; round < 640; round++) {
        uint64_t value = random_next(&random) >> round % 64;
        struct buffer out = {0};
        write_all_forms(&out, value);
        struct input in = input_of(buffer_slice(&out));
        assert_true(read_all_forms(&in, value) && input_finished(&in));
        for (size_t length = 0; length < out.length; length++) {
            in = input_of(slice_of(out.data, length));
            read_all_forms(&in, value);
            assert_false(input_ok(&in));
        }
        buffer_free(&out);
    }
}

static void byte_orders_are_as_named(UNUSED void **state)
{
    struct input in = input_of(SLICE("\1\2\3\4\1\2\3\4"));
    assert_int_equal(input_be32(&in), 0x01020304);
    assert_int_equal(input_le32(&in), 0x04030201);
}

static void a_failed_read_sticks(UNUSED void **state)
{
    struct input in = input_of(SLICE("abc"));
    assert_int_equal(input_be32(&in), 0);
    assert_int_equal(input_u8(&in), 0);
    assert_false(input_ok(&in) || input_finished(&in));
}

static void an_endless_varint_fails(UNUSED void **state)
{
    struct input in = input_of(SLICE("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"));
    input_varint(&in);
    assert_false(input_ok(&in));
}

static void a_buffer_formats_and_drops(UNUSED void **state)
{
    struct buffer out = {0};
    buffer_printf(&out, "%100s", "a");
    buffer_printf(&out, "%d", 42);
    buffer_drop(&out, 99);
    assert_slice_equal(buffer_slice(&out), SLICE("a42"));
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cutting_gives_every_part_even_empty_ones),
        cmocka_unit_test(integers_are_parsed_to_their_limits_and_no_further),
        cmocka_unit_test(utf8_excludes_overlong_forms_surrogates_and_fragments),
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(only_what_is_no_text_is_mended),
        cmocka_unit_test(numbers_as_text_read_back_the_same),
        cmocka_unit_test(what_is_written_is_read_back_and_every_truncation_fails),
        cmocka_unit_test(byte_orders_are_as_named),
        cmocka_unit_test(a_failed_read_sticks),
        cmocka_unit_test(an_endless_varint_fails),
        cmocka_unit_test(a_buffer_formats_and_drops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
