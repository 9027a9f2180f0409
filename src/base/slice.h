/* A run of bytes that someone else owns. It need not be text and does not end in a NUL. */
#pragma once

#include "base/common.h"

struct slice {
    const uint8_t *data; /* may be NULL if `length` is 0 */
    size_t length;
};

/* SLICE("text") is a value; SLICE_INIT("text") initialises a static one. */
#define SLICE_INIT(literal)                                                                                  \
    {                                                                                                        \
        (const uint8_t *)"" literal, sizeof(literal) - 1                                                     \
    }
#define SLICE(literal) ((struct slice)SLICE_INIT(literal))

/* The two arguments for printf's "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).length, slice_chars(slice)

static inline struct slice slice_of(const void *data, size_t length)
{
    return (struct slice){data, length};
}

static inline struct slice slice_of_string(const char *text)
{
    return slice_of(text, strlen(text));
}

static inline const char *slice_chars(struct slice slice)
{
    return slice.data ? (const char *)slice.data : "";
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* Byte by byte, as memcmp does; a prefix comes first. */
static inline int slice_compare(struct slice a, struct slice b)
{
    int order = memcmp(slice_chars(a), slice_chars(b), min_u64(a.length, b.length));
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equal(slice, slice_of_string(text));
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix)
{
    return slice.length >= prefix.length && slice_equal(slice_of(slice.data, prefix.length), prefix);
}

/* What is left after the first `count` bytes, which must be there. */
static inline struct slice slice_after(struct slice slice, size_t count)
{
    assert(count <= slice.length);
    return count ? slice_of(slice.data + count, slice.length - count) : slice;
}

/* Copies the bytes to `to` and returns the address after them. */
static inline uint8_t *slice_put(uint8_t *to, struct slice slice)
{
    if (slice.length)
        memcpy(to, slice.data, slice.length);
    return to + slice.length;
}

/* Moves the bytes before the first `separator` from `rest` to `head` and drops the separator.
 * Without one it moves everything and returns false. */
bool slice_cut(struct slice *rest, uint8_t separator, struct slice *head);

/* Without the spaces and tabs at either end. */
struct slice slice_trim(struct slice text);

/* Whether they differ only in the case of ASCII letters. */
bool slice_equal_any_case(struct slice a, struct slice b);

static inline bool slice_is_any_case(struct slice slice, const char *text)
{
    return slice_equal_any_case(slice, slice_of_string(text));
}

/* Parses decimal digits with an optional sign, and nothing else. False if they do not fit. */
bool slice_to_integer(struct slice text, int64_t *value);

bool slice_is_utf8(struct slice text);

/* A copy on the heap, with a NUL after it. Release it with slice_free. */
struct slice slice_copy(struct slice slice);
void slice_free(struct slice *slice);
