#include <stdio.h>

#include "core/selector/like.h"
#include "core/selector/selector.h"
#include "unit/unit.h"

enum truth { NO, YES, UNKNOWN };

static void put_text(struct buffer *headers, const char *name, const char *text)
{
    fields_put_name(headers, slice_of_string(name));
    fields_put_text(headers, slice_of_string(text));
}

static void put_headers(struct buffer *headers)
{
    static const char *const texts[][2] = {
        {"colour", "red"},  {"size", "5"},        {"limit", "10"},     {"price", "1.5"},
        {"urgent", "True"}, {"owner", "o'neil"},  {"blank", ""},       {"x-tenant", "acme"},
        {"größe", "é€_"},   {"app_id", "header"}, {"x-group-id", "g"}, {"word", "inf"},
    };
    for (size_t i = 0; i < count_of(texts); i++)
        put_text(headers, texts[i][0], texts[i][1]);
    fields_put_name(headers, SLICE("count"));
    fields_put_integer(headers, 7);
    fields_put_name(headers, SLICE("big"));
    fields_put_integer(headers, INT64_MAX);
    fields_put_name(headers, SLICE("ratio"));
    fields_put_real(headers, 0.25);
    fields_put_name(headers, SLICE("flag"));
    fields_put_boolean(headers, false);
    fields_put_name(headers, SLICE("list"));
    fields_end(headers, fields_begin_array(headers));
}

/* With `padded`, the headers are long enough to be indexed. */
static struct message *create_message(struct pool *pool, struct slice body, bool padded)
{
    struct buffer headers = {0};
    put_headers(&headers);
    for (int i = 0; padded && i < 200; i++)
        put_text(&headers, "colour", "a repeat");
    struct properties properties = {0};
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    properties_set(&properties, PROPERTY_DELIVERY_MODE, SLICE("\2"));
    properties_set(&properties, PROPERTY_CORRELATION_ID, SLICE(""));
    properties_set(&properties, PROPERTY_TIMESTAMP, SLICE("\0\0\0\0\0\0\0\7"));
    properties_set(&properties, PROPERTY_TYPE, SLICE("order"));
    properties_set(&properties, PROPERTY_APP_ID, SLICE("property"));
    struct buffer encoded = {0};
    properties_encode(&properties, &encoded);
    struct message_parts parts = {SLICE("shop"), SLICE("a.b"), false, buffer_slice(&encoded), body, 0};
    struct error error;
    struct message *message = message_create(pool, &parts, &error);
    assert_non_null(message);
    buffer_free(&headers);
    buffer_free(&encoded);
    return message;
}

static bool matches(struct slice text, struct slice body, bool padded)
{
    struct error error;
    struct selector *selector = selector_compile(text, &error);
    if (!selector)
        fail_msg("%.*s: %s", SLICE_ARGS(text), error.text);
    struct pool pool = {0};
    struct message *message = create_message(&pool, body, padded);
    bool result = selector_matches(selector, message);
    message_release(message);
    pool_trim(&pool);
    selector_free(selector);
    return result;
}

/* The negation tells false from unknown. */
static void check_on(struct slice body, const char *text, enum truth expected)
{
    struct buffer negation = {0};
    buffer_printf(&negation, "NOT (%s)", text);
    for (int padded = 0; padded < 2; padded++) {
        if (matches(slice_of_string(text), body, padded) != (expected == YES) ||
            matches(buffer_slice(&negation), body, padded) != (expected == NO))
            fail_msg("wrong result for %s", text);
    }
    buffer_free(&negation);
}

static void check(const char *text, enum truth expected)
{
    check_on(SLICE(""), text, expected);
}

static void a_blank_selector_matches_everything(UNUSED void **state)
{
    assert_true(matches((struct slice){0}, SLICE(""), false));
    assert_true(matches(SLICE("\xEF\xBB\xBF \t\r\n"), SLICE(""), false));
}

static void logic_has_three_values(UNUSED void **state)
{
    static const char *const operands[] = {[NO] = "FALSE", [YES] = "TRUE", [UNKNOWN] = "missing = 1"};
    for (enum truth a = NO; a <= UNKNOWN; a++) {
        for (enum truth b = NO; b <= UNKNOWN; b++) {
            bool unknown = a == UNKNOWN || b == UNKNOWN;
            char text[64];
            snprintf(text, sizeof text, "%s and %s", operands[a], operands[b]);
            check(text, a == NO || b == NO ? NO : unknown ? UNKNOWN : YES);
            snprintf(text, sizeof text, "%s oR %s", operands[a], operands[b]);
            check(text, a == YES || b == YES ? YES : unknown ? UNKNOWN : NO);
        }
    }
    check("TRUE OR TRUE AND FALSE", YES);
    check("NOT FALSE AND FALSE", NO);
    check("NOT count = 8", YES);
}

static void a_missing_header_is_null(UNUSED void **state)
{
    check("Colour = 'red'", UNKNOWN);
    check("missing <> 'red'", UNKNOWN);
    check("missing NOT IN ('red')", UNKNOWN);
    check("missing NOT LIKE 'r%'", UNKNOWN);
    check("missing NOT BETWEEN 1 AND 2", UNKNOWN);
    check("missing + 1 > 0", UNKNOWN);
    check("missing IS NULL AND blank IS NOT NULL AND list IS NOT NULL", YES);
}

static void text_converts_to_meet_a_number_or_a_boolean(UNUSED void **state)
{
    check("size = 5 AND size = 5.0 AND price > 1.25 AND size < limit AND size + 1 = 6 AND size < count", YES);
    check("urgent AND urgent = TRUE AND urgent <> flag", YES);
    check("size = '5.0'", NO);
    check("colour", UNKNOWN);
}

static void unlike_types_compare_as_false(UNUSED void **state)
{
    check("colour > 1 OR colour <> 1 OR word > 1 OR blank = 0 OR colour = FALSE OR colour <> TRUE", NO);
    check("count = '7' OR count LIKE '7' OR count = TRUE OR flag = 0 OR list = list OR '5' = 5", NO);
    check("colour NOT BETWEEN 1 AND 2", NO);
}

static void numbers_are_written_as_in_java(UNUSED void **state)
{
    check("0x1F = 31 AND 0xe+1 = 15 AND 010 = 8 AND 7L = 7 AND 7. = 7 AND .25 = ratio", YES);
    check("7E3 = 7000 AND -57.9e-1 < -5 AND 0.5f = 0.5D AND 09.5 = 9.5", YES);
    check("-9223372036854775808 = -big - 1", YES);
}

static void arithmetic_is_exact_where_it_can_be_and_never_wraps(UNUSED void **state)
{
    check("2 + 4 * 2 = 10 AND (2 + 4) * 2 = 12 AND 10 - 3 - 2 = 5 AND - -count = +count", YES);
    check("count / 2 = 3.5 AND count % 4 = 3 AND 24 / 4 / 2 = 3", YES);
    check("big - 1 < big AND big + 1 > big AND big * big > 0 AND (-big - 1) / -1 > big", YES);
    check("count / 0 = 1 OR count % 0 = 1 OR colour + 1 = 1", UNKNOWN);
}

static void lists_and_ranges(UNUSED void **state)
{
    check("colour IN ('blue', 'red') AND size IN (-1, 5) AND owner IN ('o''neil')", YES);
    check("colour IN ('Red')", NO);
    check("count BETWEEN 7 AND 7 AND count NOT BETWEEN 8 AND 9 AND count NOT BETWEEN 9 AND 1", YES);
}

static void like_goes_by_characters(UNUSED void **state)
{
    check("größe LIKE '___' AND größe LIKE '%€_' AND größe LIKE '__§_' ESCAPE '§'", YES);
    check("größe LIKE '____' OR colour LIKE 're!_' ESCAPE '!' OR colour LIKE 'e' OR colour LIKE 'r.d'", NO);
    check("'5%!' LIKE '_!%!!' ESCAPE '!' AND 'a!b!' LIKE 'a!b!' ESCAPE '!' AND blank LIKE '%'", YES);
}

static bool naive_like(const char *pattern, const char *text)
{
    if (*pattern == '%')
        return naive_like(pattern + 1, text) || (*text && naive_like(pattern, text + 1));
    if (!*pattern || !*text)
        return *pattern == *text;
    return (*pattern == '_' || *pattern == *text) && naive_like(pattern + 1, text + 1);
}

/* Writes 'e' in `plain` where `encoded` gets a character of three bytes. */
static void make_up(struct random *random, const char *alphabet, char plain[8], struct buffer *encoded)
{
    size_t length = pick(random, 8);
    for (size_t i = 0; i < length; i++) {
        plain[i] = alphabet[pick(random, strlen(alphabet))];
        buffer_append(encoded, plain[i] == 'e' ? SLICE("€") : slice_of(plain + i, 1));
    }
    plain[length] = '\0';
}

static void like_agrees_with_a_naive_matcher(UNUSED void **state)
{
    struct random random = random_seeded(1);
    for (int round = 0; round < 30000; round++) {
        char plain_pattern[8];
        char plain_text[8];
        struct buffer pattern = {0};
        struct buffer text = {0};
        make_up(&random, "ae%%_", plain_pattern, &pattern);
        make_up(&random, "ae", plain_text, &text);
        struct like *like = like_compile(buffer_slice(&pattern), SLICE(""));
        size_t steps = 200;
        assert_true(
            value_is(like_match(like, buffer_slice(&text), &steps), naive_like(plain_pattern, plain_text)));
        steps = 0;
        assert_true(value_is_unknown(like_match(like, buffer_slice(&text), &steps)));
        free(like);
        buffer_free(&pattern);
        buffer_free(&text);
    }
}

static void standard_names_yield_to_headers(UNUSED void **state)
{
    check("JMSType = 'order' AND type = 'order' AND JMSCorrelationID = '' AND JMSMessageID IS NULL", YES);
    check("JMSDeliveryMode = 'PERSISTENT' AND delivery_mode = 2 AND JMSPriority = 4 AND priority IS NULL",
          YES);
    check("JMSTimestamp = 7000 AND timestamp = 7 AND JMSXGroupID = 'g'", YES);
    check("routing_key = 'a.b' AND exchange = 'shop' AND app_id = 'header' AND \"x-tenant\" = 'acme'", YES);
}

static void paths_lead_into_a_json_body(UNUSED void **state)
{
    struct slice body =
        SLICE("\xEF\xBB\xBF{\"a\": {\"b\": 2.5, \"in\": true}, \"x-y\": \"5\", \"none\": null,"
              "\"items\": [{\"id\": 9007199254740993}], \"nul\": \"a\\u0000b\"}\r\n");
    check_on(body, "body.a.b > 2 AND body.a.in AND body.\"x-y\" = '5' AND body.nul LIKE 'a_b'", YES);
    check_on(body, "body.items[0].id = 9007199254740993 AND body.items[0].id <> 9007199254740992", YES);
    check_on(body,
             "body.none IS NULL AND body.a.b.c IS NULL AND body.items[1] IS NULL AND body.a IS NOT NULL",
             YES);
    check_on(body, "body.\"x-y\" = 5 OR body.a = 1", NO);
    check_on(SLICE("{\"id\": 123456789012345678901234567890, \"n\": 3}"), "body.n = 3 AND body.id > 1e29",
             YES);
}

static void a_body_that_is_not_json_matches_no_test(UNUSED void **state)
{
    static const char *const bodies[] = {"", "words", "{\"a\": 1", "{\"a\": 1} more", "\xFF"};
    for (size_t i = 0; i < count_of(bodies); i++) {
        struct slice body = slice_of_string(bodies[i]);
        check_on(body, "body.a = 1", UNKNOWN);
        check_on(body, "body.a IS NULL", UNKNOWN);
        check_on(body, "body.a = 1 OR colour = 'red'", YES);
    }
}

static void a_body_past_the_limit_is_not_parsed(UNUSED void **state)
{
    struct buffer body = {0};
    buffer_printf(&body, "%*s", (int)SUBJECT_JSON_MAX, "{\"a\": 1}");
    check_on(buffer_slice(&body), "body.a = 1", YES);
    buffer_u8(&body, ' ');
    check_on(buffer_slice(&body), "body.a = 1", UNKNOWN);
    buffer_free(&body);
}

static void check_refused(struct slice text, const char *expected)
{
    struct error error;
    if (selector_compile(text, &error))
        fail_msg("accepted %.*s", SLICE_ARGS(text));
    assert_int_equal(error.kind, ERROR_INVALID);
    if (!strstr(error.text, expected))
        fail_msg("%.*s: %s", SLICE_ARGS(text), error.text);
}

static void errors_give_the_position_and_the_reason(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"colour =", "position 9: expected a name or a value, found the end"},
        {"größe = 'red", "position 9: the quote ' that opens here is not closed"},
        {"(a = 1", "position 7: expected ), found the end"},
        {"a == 1", "position 3: write = instead of =="},
        {"a IN ()", "position 7: expected a name or a value, found )"},
        {"a IN (\"b\")", "position 7: expected a string in single quotes or a number"},
        {"a BETWEEN 1", "position 12: expected AND"},
        {"a LIKE 5", "position 8: expected a string in single quotes, found 5"},
        {"a LIKE 'a' ESCAPE 'ab'", "position 19: ESCAPE needs exactly one character"},
        {"1 + 1", "position 1: expected a condition, found a number"},
        {"a AND 'b'", "position 7: expected a condition, found a string"},
        {"a > 'b'", "position 5: expected a number, found a string"},
        {"a = NULL", "position 5: NULL is no value"},
        {"a = 1 b", "position 7: expected an operator or the end, found b"},
        {"a NOT 1", "position 7: expected BETWEEN, IN or LIKE"},
        {"a.b = 1", "position 1: only body has fields"},
        {"body. = 1", "position 7: expected the name of a field"},
        {"a = 12ab", "position 5: 12ab is not a number"},
        {"a = 99999999999999999999", "out of range"},
        {"a ? b", "position 3: unexpected character ?"},
    };
    for (size_t i = 0; i < count_of(cases); i++)
        check_refused(slice_of_string(cases[i][0]), cases[i][1]);
}

static struct slice repeat(struct buffer *text, const char *before, const char *middle, const char *after,
                           int times)
{
    text->length = 0;
    for (int i = 0; i < times; i++)
        buffer_printf(text, "%s", before);
    buffer_printf(text, "%s", middle);
    for (int i = 0; i < times; i++)
        buffer_printf(text, "%s", after);
    return buffer_slice(text);
}

static void nesting_and_length_are_limited_but_long_chains_are_not_nesting(UNUSED void **state)
{
    struct buffer text = {0};
    assert_true(matches(repeat(&text, "(", "TRUE", ")", SELECTOR_DEPTH_MAX), SLICE(""), false));
    check_refused(repeat(&text, "(", "TRUE", ")", SELECTOR_DEPTH_MAX + 1), "nests deeper");
    check_refused(repeat(&text, "NOT ", "TRUE", "", 10000), "nests deeper");
    check_refused(repeat(&text, "-", "1 = 1", "", 10000), "nests deeper");
    assert_true(matches(repeat(&text, "1+", "0 = 30000", "", 30000), SLICE(""), false));
    assert_true(matches(repeat(&text, "a OR ", "TRUE", "", 10000), SLICE(""), false));
    check_refused(repeat(&text, " ", "", "", SELECTOR_LENGTH_MAX + 1), "65535 bytes at most");
    buffer_free(&text);
}

static void any_run_of_tokens_is_refused_with_a_position_or_can_be_evaluated(UNUSED void **state)
{
    static const char *const tokens[] = {
        "size",      "list", "body", ".a",    "[0]",  "1",     "0",    "2.5",  "'r%'",   "'",
        "\"",        "TRUE", "NULL", " AND ", " OR ", " NOT ", " IS ", " IN ", " LIKE ", " ESCAPE ",
        " BETWEEN ", "(",    ")",    ",",     "=",    "<",     "-",    "/",    " ",      "\xC3",
    };
    struct random random = random_seeded(2);
    struct buffer text = {0};
    unsigned accepted = 0;
    for (int round = 0; round < 50000; round++) {
        text.length = 0;
        for (size_t i = 1 + pick(&random, 7); i > 0; i--)
            buffer_printf(&text, "%s", tokens[pick(&random, count_of(tokens))]);
        struct error error;
        struct selector *selector = selector_compile(buffer_slice(&text), &error);
        if (selector)
            accepted += matches(buffer_slice(&text), SLICE("{\"a\": [1]}"), false);
        else
            assert_non_null(strstr(error.text, "at position"));
        selector_free(selector);
    }
    assert_in_range(accepted, 100, 10000);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blank_selector_matches_everything),
        cmocka_unit_test(logic_has_three_values),
        cmocka_unit_test(a_missing_header_is_null),
        cmocka_unit_test(text_converts_to_meet_a_number_or_a_boolean),
        cmocka_unit_test(unlike_types_compare_as_false),
        cmocka_unit_test(numbers_are_written_as_in_java),
        cmocka_unit_test(arithmetic_is_exact_where_it_can_be_and_never_wraps),
        cmocka_unit_test(lists_and_ranges),
        cmocka_unit_test(like_goes_by_characters),
        cmocka_unit_test(like_agrees_with_a_naive_matcher),
        cmocka_unit_test(standard_names_yield_to_headers),
        cmocka_unit_test(paths_lead_into_a_json_body),
        cmocka_unit_test(a_body_that_is_not_json_matches_no_test),
        cmocka_unit_test(a_body_past_the_limit_is_not_parsed),
        cmocka_unit_test(errors_give_the_position_and_the_reason),
        cmocka_unit_test(nesting_and_length_are_limited_but_long_chains_are_not_nesting),
        cmocka_unit_test(any_run_of_tokens_is_refused_with_a_position_or_can_be_evaluated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
