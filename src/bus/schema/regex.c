/* PCRE2's own limit on steps begins afresh at each place where a match is tried, so it would let a long
 * subject take quadratic time. Here it calls back before each element of the pattern, and the budget does the
 * count. */
#include "bus/schema/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "bus/schema/validator.h"

enum { MATCH_MEMORY_KIB = 32 * KiB };

struct meter {
    struct budget *budget;
    size_t position;
};

void regex_memory_free(struct regex_memory *memory)
{
    pcre2_match_data_free(memory->data);
    pcre2_match_context_free(memory->context);
    *memory = (struct regex_memory){0};
}

struct regex *regex_compile(struct slice text, struct error *error)
{
    const uint32_t as_javascript = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_BSUX |
                                   PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF |
                                   PCRE2_NEVER_BACKSLASH_C;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_set_compile_extra_options(context, PCRE2_EXTRA_ALT_BSUX);
    int cause;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)slice_chars(text), text.length,
                                     as_javascript | PCRE2_AUTO_CALLOUT, &cause, &offset, context);
    pcre2_compile_context_free(context);
    if (!code) {
        PCRE2_UCHAR words[256];
        pcre2_get_error_message(cause, words, sizeof words);
        error_format(error, ERROR_INVALID, "invalid regular expression: %s at offset %zu", words, offset);
    }
    return (struct regex *)code;
}

void regex_free(struct regex *regex)
{
    pcre2_code_free((pcre2_code *)regex);
}

static int charge(pcre2_callout_block *callout, void *context)
{
    struct meter *meter = context;
    size_t scanned = callout->current_position - min_u64(meter->position, callout->current_position);
    meter->position = callout->current_position;
    return budget_spend(meter->budget, 1 + scanned / BYTES_IN_A_STEP) ? 0 : PCRE2_ERROR_CALLOUT;
}

bool regex_matches(const struct regex *regex, struct slice subject, struct regex_memory *memory,
                   struct budget *budget)
{
    if (!budget_spend(budget, 1 + subject.length / BYTES_IN_A_STEP))
        return false;
    if (!memory->data) {
        memory->data = pcre2_match_data_create(1, NULL);
        memory->context = pcre2_match_context_create(NULL);
        pcre2_set_match_limit(memory->context, VALIDATION_STEPS_MAX);
        pcre2_set_heap_limit(memory->context, MATCH_MEMORY_KIB);
    }
    struct meter meter = {.budget = budget};
    pcre2_set_callout(memory->context, charge, &meter);
    int outcome = pcre2_match((const pcre2_code *)regex, (PCRE2_SPTR)slice_chars(subject), subject.length, 0,
                              PCRE2_NO_UTF_CHECK, memory->data, memory->context);
    budget->is_spent |= outcome < PCRE2_ERROR_NOMATCH;
    return outcome >= 0;
}
