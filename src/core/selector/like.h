/* The patterns of LIKE: '_' is any one UTF-8 character and '%' is any run of them. */
#pragma once

#include "core/selector/value.h"

struct like;

/* `escape` is one character, or empty. It makes a wildcard or another escape after it stand for itself.
 * Release the result with free(). */
struct like *like_compile(struct slice pattern, struct slice escape);

/* Takes at most as many steps as the product of the two lengths, and deducts them from `*steps_left`.
 * A boolean, or NULL if the steps run out. */
struct value like_match(const struct like *like, struct slice text, size_t *steps_left);

/* How many bytes the first character of `text` has. */
size_t like_character_length(struct slice text);
