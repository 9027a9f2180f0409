/* An error is a kind and a sentence for the user, made where the cause is known.
 * Each protocol maps the kinds to its own codes. */
#pragma once

#include "base/common.h"

enum error_kind {
    ERROR_NONE,
    ERROR_INVALID,   /* the request is wrong in itself */
    ERROR_CONFLICT,  /* it does not fit what exists */
    ERROR_NOT_FOUND, /* it names something that does not exist */
    ERROR_DENIED,    /* this client may not do that */
    ERROR_LOCKED,    /* another client or process has it */
    ERROR_LIMIT,     /* it goes past a limit */
    ERROR_DISK_FULL,
    ERROR_DAMAGED, /* stored data is not what was written */
    ERROR_SYSTEM,  /* the operating system refused */
};

struct error {
    enum error_kind kind;
    char text[768];
};

RARE void error_format(struct error *error, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);

/* Fills in the error and is false, so that a function can end with `return error_set(...)`. */
#define error_set(error, kind, ...) (error_format(error, kind, __VA_ARGS__), error_failure())

/* Puts context before the sentence, as in "queue 'jobs': ". Is false too. */
#define error_prefix(error, ...) (error_format_prefix(error, __VA_ARGS__), error_failure())

RARE void error_format_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_failure(void)
{
    return false;
}
