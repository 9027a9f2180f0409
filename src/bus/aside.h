/* Messages that a schema, a route or a workflow sets aside for somebody to look at. */
#pragma once

#include "core/message/message.h"

/* After a definition's name, that of its own queue for them. */
#define ASIDE_SUFFIX ".failed"

/* A header that says who set it aside, or why. */
struct aside_note {
    const char *name;
    struct slice text;
};

/* A copy with these headers in place of any of the same names. It loses its expiration, as a dead letter
 * does. */
struct message *aside_copy(const struct message *message, const struct aside_note *notes, size_t count);
