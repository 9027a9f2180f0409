/* Regular expressions over names, as PCRE2 reads them: on bytes, and not anchored. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { PATTERN_LENGTH_MAX = 16 * KiB, PATTERN_STEPS_MAX = 100000 };

struct pattern;

/* Working memory for matches. Zeroed, it holds none yet. */
struct matcher {
    struct pcre2_real_match_data_8 *data;
    struct pcre2_real_match_context_8 *limits;
};

void matcher_free(struct matcher *matcher);

/* ERROR_INVALID with the place and the cause, or ERROR_LIMIT. */
struct pattern *pattern_compile(struct slice text, struct error *error);

/* Accepts NULL. */
void pattern_free(struct pattern *pattern);

/* A match that takes more than PATTERN_STEPS_MAX steps is given up, and is false. */
bool pattern_matches(const struct pattern *pattern, struct slice subject, struct matcher *matcher);

/* Writes a piece of a pattern that matches these bytes and nothing else. */
void pattern_quote(struct buffer *out, struct slice literal);
