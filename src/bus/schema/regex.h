/* Regular expressions as JSON Schema has them: JavaScript's, on characters, and not anchored. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "bus/schema/budget.h"

struct regex;

/* For matches. Zeroed, it holds nothing yet. */
struct regex_memory {
    struct pcre2_real_match_data_8 *data;
    struct pcre2_real_match_context_8 *context;
};

void regex_memory_free(struct regex_memory *memory);

struct regex *regex_compile(struct slice text, struct error *error);

/* Accepts NULL. */
void regex_free(struct regex *regex);

/* `subject` must be UTF-8. A match that is given up spends the whole budget. */
bool regex_matches(const struct regex *regex, struct slice subject, struct regex_memory *memory,
                   struct budget *budget);
