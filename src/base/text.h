/* Slices that are meant to be UTF-8. None of these minds if they are not. */
#pragma once

#include "base/slice.h"

/* What some editors put at the start of a file. */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct slice text_without_mark(struct slice text);

/* As JSON and XML have it. */
static inline bool text_is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

/* Without such bytes at either end. */
struct slice text_trim(struct slice text);

/* Whether the byte is within a character, and not its first. */
static inline bool text_is_continuation(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

size_t text_count_characters(struct slice text);

/* The first `most` bytes, or up to three fewer so as not to split a character. */
struct slice text_beginning(struct slice text, size_t most);

/* For a sentence that may quote any bytes, and goes to a client that would fail on them: unless it is UTF-8,
 * those beyond ASCII become '?'. */
void text_mend(void *text, size_t length);

/* Room for a number as text. */
struct digits {
    char text[32];
};

/* Both are in `digits`. A real has no more of them than it takes to read the same number back. */
struct slice text_of_integer(struct digits *digits, int64_t integer);
struct slice text_of_real(struct digits *digits, double real);
