/* Fields, properties and messages. */
#include "core/message/field_index.h"
#include "core/message/message.h"
#include "unit/unit.h"

#define EVERY_TYPE                                                                                           \
    SLICE("\1tt\2"                                                                                           \
          "\1bb\xFB"                                                                                         \
          "\1BB\xFB"                                                                                         \
          "\1ss\xFF\xFE"                                                                                     \
          "\1uu\xFF\xFE"                                                                                     \
          "\1II\xFF\xFF\xFF\xFD"                                                                             \
          "\1ii\xFF\xFF\xFF\xFD"                                                                             \
          "\1ll\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFC"                                                             \
          "\1TT\0\0\0\0\0\0\0\7"                                                                             \
          "\1ff\x3F\xC0\0\0"                                                                                 \
          "\1dd\xC0\2\0\0\0\0\0\0"                                                                           \
          "\1DD\2\0\0\1\x3A"                                                                                 \
          "\1SS\0\0\0\2hi"                                                                                   \
          "\1xx\0\0\0\1\0"                                                                                   \
          "\1VV"                                                                                             \
          "\1AA\0\0\0\3Vb\1"                                                                                 \
          "\1FF\0\0\0\3\1kV")

static struct field find(struct slice fields, const char *name)
{
    struct field field;
    assert_true(fields_find(fields, slice_of_string(name), &field));
    return field;
}

static void every_type_of_field_is_decoded(UNUSED void **state)
{
    static const char *const expected[][2] = {
        {"t", "true"},       {"b", "-5"},           {"B", "251"},
        {"s", "-2"},         {"u", "65534"},        {"I", "-3"},
        {"i", "4294967293"}, {"l", "-4"},           {"T", "the timestamp 7"},
        {"f", "1.5"},        {"d", "-2.25"},        {"D", "3.14"},
        {"S", "\"hi\""},     {"x", "a byte array"}, {"V", "void"},
        {"A", "an array"},   {"F", "a table"},
    };
    assert_true(fields_valid(EVERY_TYPE));
    for (size_t i = 0; i < count_of(expected); i++) {
        struct field field = find(EVERY_TYPE, expected[i][0]);
        char text[32];
        assert_string_equal(field_describe(&field, text, sizeof text), expected[i][1]);
    }
}

static void a_long_text_is_described_in_whole_characters(UNUSED void **state)
{
    struct field field = {.kind = FIELD_TEXT, .bytes = SLICE("ééééééé")};
    char text[11];
    assert_string_equal(field_describe(&field, text, sizeof text), "\"éé...\"");
}

static void fields_are_invalid_if_cut_or_of_an_unknown_type(UNUSED void **state)
{
    struct input in = input_of(EVERY_TYPE);
    size_t start = 0;
    for (struct field field; fields_next(&in, &field); start = EVERY_TYPE.length - in.left) {
        for (size_t length = start + 1; length < EVERY_TYPE.length - in.left; length++)
            assert_false(fields_valid(slice_of(EVERY_TYPE.data, length)));
    }
    assert_int_equal(start, EVERY_TYPE.length);
    assert_false(fields_valid(SLICE("\1k?")));
    assert_false(fields_valid(SLICE("\1kA\0\0\0\1?")));
}

static void equality_ignores_the_width_of_integers_at_any_depth(UNUSED void **state)
{
    struct slice fields = SLICE("\1aA\0\0\0\2b\5"
                                "\1bA\0\0\0\3s\0\5"
                                "\1cA\0\0\0\3b\5V"
                                "\1dA\0\0\0\2t\5");
    struct field a = find(fields, "a");
    struct field wider = find(fields, "b");
    struct field longer = find(fields, "c");
    struct field boolean = find(fields, "d");
    assert_true(field_equal(&a, &wider));
    assert_false(field_equal(&a, &longer) || field_equal(&longer, &a) || field_equal(&a, &boolean));
}

static void an_index_finds_what_a_scan_finds(UNUSED void **state)
{
    struct random random = random_seeded(1);
    struct field_index index = {0};
    for (int round = 0; round < 300; round++) {
        struct buffer fields = {0};
        for (size_t i = pick(&random, 30); i > 0; i--) {
            fields_put_name(&fields, slice_of("abcabd" + pick(&random, 4), pick(&random, 4)));
            fields_put_integer(&fields, (int64_t)i);
        }
        field_index_build(&index, buffer_slice(&fields));
        struct slice name = slice_of("abcabd" + pick(&random, 4), pick(&random, 4));
        struct field scanned;
        struct field indexed;
        bool found = fields_find(buffer_slice(&fields), name, &scanned);
        assert_int_equal(field_index_find(&index, name, &indexed), found);
        assert_true(!found || scanned.integer == indexed.integer);
        buffer_free(&fields);
    }
    field_index_free(&index);
}

static struct slice sample_value(enum property property)
{
    if (property == PROPERTY_DELIVERY_MODE || property == PROPERTY_PRIORITY)
        return SLICE("\2");
    return slice_of("0123456789abcdef", property == PROPERTY_TIMESTAMP ? 8 : property);
}

static void every_combination_of_properties_is_encoded_and_decoded(UNUSED void **state)
{
    struct buffer out = {0};
    for (unsigned set = 0; set < 1U << PROPERTY_COUNT; set++) {
        struct properties written = {0};
        for (enum property property = 0; property < PROPERTY_COUNT; property++) {
            if (set >> property & 1)
                properties_set(&written, property, sample_value(property));
        }
        out.length = 0;
        properties_encode(&written, &out);
        assert_int_equal(out.length, properties_size(&written));
        struct properties read;
        assert_false(properties_decode(slice_of(out.data, out.length - 1), &read));
        assert_true(properties_decode(buffer_slice(&out), &read));
        assert_int_equal(read.present, written.present);
        for (enum property property = 0; property < PROPERTY_COUNT; property++) {
            assert_slice_equal(read.values[property], written.values[property]);
            assert_slice_equal(properties_get(buffer_slice(&out), property), written.values[property]);
        }
    }
    buffer_free(&out);
}

static void destroy(struct message *message)
{
    struct pool *pool = message->pool;
    message_release(message);
    assert_int_equal(pool->used, 0);
    pool_trim(pool);
}

/* The flags of a message with one property, or its kind of error negated. */
static int outcome(enum property property, struct slice value)
{
    struct properties properties = {0};
    properties_set(&properties, property, value);
    struct buffer encoded = {0};
    properties_encode(&properties, &encoded);
    struct pool pool = {0};
    struct error error;
    struct message *message =
        message_create(&pool, &(struct message_parts){.properties = buffer_slice(&encoded)}, &error);
    buffer_free(&encoded);
    if (!message)
        return -(int)error.kind;
    int flags = message->flags;
    destroy(message);
    return flags;
}

static void flags_follow_the_properties(UNUSED void **state)
{
    assert_int_equal(outcome(PROPERTY_DELIVERY_MODE, SLICE("\1")), 0);
    assert_int_equal(outcome(PROPERTY_DELIVERY_MODE, SLICE("\2")), MESSAGE_PERSISTENT);
    assert_int_equal(outcome(PROPERTY_PRIORITY, SLICE("\0")), 0);
    assert_int_equal(outcome(PROPERTY_PRIORITY, SLICE("\3")), MESSAGE_PRIORITISED);
    assert_int_equal(outcome(PROPERTY_REPLY_TO, SLICE("replies")), 0);
    assert_int_equal(outcome(PROPERTY_REPLY_TO, SLICE(DIRECT_REPLY_TO)), MESSAGE_WANTS_REPLY);
    assert_int_equal(outcome(PROPERTY_USER_ID, SLICE("")), MESSAGE_NAMES_USER);
    assert_int_equal(outcome(PROPERTY_EXPIRATION, SLICE("315360000000")), MESSAGE_EXPIRES);
    assert_int_equal(outcome(PROPERTY_HEADERS, EVERY_TYPE), 0);
    assert_int_equal(outcome(PROPERTY_HEADERS, SLICE("\7x-delayb\1\12x-group-idb\1\3BCCA\0\0\0\0")),
                     MESSAGE_DELAYED | MESSAGE_GROUPED | MESSAGE_COPIED);
}

static void bad_properties_are_refused(UNUSED void **state)
{
    assert_int_equal(outcome(PROPERTY_EXPIRATION, SLICE("")), -ERROR_CONFLICT);
    assert_int_equal(outcome(PROPERTY_EXPIRATION, SLICE("-1")), -ERROR_CONFLICT);
    assert_int_equal(outcome(PROPERTY_EXPIRATION, SLICE("315360000001")), -ERROR_CONFLICT);
    assert_int_equal(outcome(PROPERTY_HEADERS, SLICE("\1kS\0\0\0\2k")), -ERROR_INVALID);
    struct properties properties;
    assert_false(properties_decode(SLICE("\0\1"), &properties));
    assert_false(properties_decode(SLICE("\0\0more"), &properties));
}

static void nesting_is_limited(UNUSED void **state)
{
    for (size_t depth = FIELDS_DEPTH_MAX; depth <= FIELDS_DEPTH_MAX + 1; depth++) {
        struct buffer headers = {0};
        size_t begun[FIELDS_DEPTH_MAX];
        fields_put_name(&headers, SLICE("k"));
        for (size_t i = 0; i < depth - 1; i++)
            begun[i] = fields_begin_array(&headers);
        for (size_t i = 0; i < depth - 1; i++)
            fields_end(&headers, begun[i]);
        bool allowed = depth == FIELDS_DEPTH_MAX;
        assert_int_equal(fields_valid(buffer_slice(&headers)), allowed);
        assert_int_equal(outcome(PROPERTY_HEADERS, buffer_slice(&headers)), allowed ? 0 : -ERROR_INVALID);
        buffer_free(&headers);
    }
}

static void copies_are_limited(UNUSED void **state)
{
    struct buffer headers = {0};
    fields_put_name(&headers, SLICE("CC"));
    size_t begun = fields_begin_array(&headers);
    for (int i = 0; i < MESSAGE_COPIES_MAX; i++)
        fields_put_text(&headers, SLICE("k"));
    fields_end(&headers, begun);
    assert_int_equal(outcome(PROPERTY_HEADERS, buffer_slice(&headers)), MESSAGE_COPIED);
    buffer_append(&headers, SLICE("\3BCCA\0\0\0\6S\0\0\0\1k"));
    assert_int_equal(outcome(PROPERTY_HEADERS, buffer_slice(&headers)), -ERROR_LIMIT);
    buffer_free(&headers);
}

/* Priority 5, and an expiration of 60 ms. */
static struct message *create_sample(struct pool *pool)
{
    struct message_parts parts = {SLICE("x"), SLICE("a/b"), true, SLICE("\x09\0\5\00260"), SLICE("body"), 0};
    struct error error;
    struct message *message = message_create(pool, &parts, &error);
    assert_non_null(message);
    message->epoch = 3;
    message->serial = UINT64_MAX;
    return message;
}

static void a_body_takes_memory_as_it_arrives(UNUSED void **state)
{
    enum { FINAL = 100004 };
    struct pool pool = {0};
    struct message *message = create_sample(&pool);
    while (message->body_length < FINAL) {
        message = message_extend(message, SLICE("0123456789"), FINAL);
        assert_in_range(pool.used, message->body_length,
                        min_u64(2 * (size_t)message->body_length, FINAL) + 100);
    }
    assert_true(slice_starts_with(message_body(message), SLICE("body01234567890")));
    assert_slice_equal(slice_after(message_body(message), FINAL - 11), SLICE("90123456789"));
    destroy(message);
}

static void a_stored_message_is_loaded_whole_or_not_at_all(UNUSED void **state)
{
    struct pool pool = {0};
    struct message *message = create_sample(&pool);
    struct buffer out = {0};
    message_store(message, &out);
    destroy(message);
    for (size_t length = 0; length < out.length; length++) {
        struct input in = input_of(slice_of(out.data, length));
        assert_null(message_load(&pool, &in));
    }
    struct input in = input_of(buffer_slice(&out));
    message = message_load(&pool, &in);
    assert_true(input_finished(&in));
    assert_true(message->epoch == 3 && message->serial == UINT64_MAX && message->priority == 5);
    assert_int_equal(message->flags, MESSAGE_SLASHED_KEY | MESSAGE_PRIORITISED | MESSAGE_EXPIRES);
    assert_int_equal(message_time_to_live(message), 60);
    assert_slice_equal(message_exchange(message), SLICE("x"));
    assert_slice_equal(message_key(message), SLICE("a/b"));
    assert_slice_equal(message_body(message), SLICE("body"));
    destroy(message);
    buffer_free(&out);
}

static void a_rewritten_message_keeps_its_id_and_body(UNUSED void **state)
{
    struct pool pool = {0};
    struct message *original = create_sample(&pool);
    struct properties properties = {0};
    properties_set(&properties, PROPERTY_DELIVERY_MODE, SLICE("\2"));
    struct message *message = message_rewrite(original, SLICE("dead"), SLICE(""), &properties);
    message_release(original);
    assert_true(message->epoch == 3 && message->serial == UINT64_MAX && message->priority == 0);
    assert_int_equal(message->flags, MESSAGE_SLASHED_KEY | MESSAGE_PERSISTENT);
    assert_int_equal(message_time_to_live(message), NEVER);
    assert_slice_equal(message_exchange(message), SLICE("dead"));
    assert_slice_equal(message_body(message), SLICE("body"));
    destroy(message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_of_field_is_decoded),
        cmocka_unit_test(a_long_text_is_described_in_whole_characters),
        cmocka_unit_test(fields_are_invalid_if_cut_or_of_an_unknown_type),
        cmocka_unit_test(equality_ignores_the_width_of_integers_at_any_depth),
        cmocka_unit_test(an_index_finds_what_a_scan_finds),
        cmocka_unit_test(every_combination_of_properties_is_encoded_and_decoded),
        cmocka_unit_test(flags_follow_the_properties),
        cmocka_unit_test(bad_properties_are_refused),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(copies_are_limited),
        cmocka_unit_test(a_body_takes_memory_as_it_arrives),
        cmocka_unit_test(a_stored_message_is_loaded_whole_or_not_at_all),
        cmocka_unit_test(a_rewritten_message_keeps_its_id_and_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
