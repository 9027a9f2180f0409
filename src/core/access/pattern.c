#include "core/access/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

enum { MATCH_MEMORY_KIB = 8192 };

void matcher_free(struct matcher *matcher)
{
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->limits);
    *matcher = (struct matcher){0};
}

struct pattern *pattern_compile(struct slice text, struct error *error)
{
    if (text.length > PATTERN_LENGTH_MAX) {
        error_format(error, ERROR_LIMIT, "a regular expression may have at most %d bytes, not %zu",
                     PATTERN_LENGTH_MAX, text.length);
        return NULL;
    }
    int cause;
    size_t offset;
    /* Without this option, "^mine$" would match "mine\n" too. */
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)slice_chars(text), text.length, PCRE2_DOLLAR_ENDONLY, &cause,
                                     &offset, NULL);
    if (!code) {
        PCRE2_UCHAR words[256];
        pcre2_get_error_message(cause, words, sizeof words);
        error_format(error, ERROR_INVALID, "invalid regular expression: %s at offset %zu of '%.*s'", words,
                     offset, SLICE_ARGS(text));
    }
    return (struct pattern *)code;
}

void pattern_free(struct pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
}

bool pattern_matches(const struct pattern *pattern, struct slice subject, struct matcher *matcher)
{
    if (!matcher->data) {
        matcher->data = pcre2_match_data_create(1, NULL);
        matcher->limits = pcre2_match_context_create(NULL);
        pcre2_set_match_limit(matcher->limits, PATTERN_STEPS_MAX);
        pcre2_set_heap_limit(matcher->limits, MATCH_MEMORY_KIB);
    }
    return pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)slice_chars(subject), subject.length, 0, 0,
                       matcher->data, matcher->limits) >= 0;
}

void pattern_quote(struct buffer *out, struct slice literal)
{
    for (size_t i = 0; i < literal.length; i++) {
        if (isalpha(literal.data[i]))
            buffer_u8(out, literal.data[i]);
        else
            buffer_printf(out, "\\x%02x", literal.data[i]);
    }
}
