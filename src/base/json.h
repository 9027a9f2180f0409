/* JSON, by Jansson: reading what users send with errors that name the member, and writing any bytes as text.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

#define JSON_CONTENT_TYPE "application/json"

/* A byte-order mark is allowed, and a repeated key is not. NULL, with line and column in the error. */
json_t *json_parse(struct slice text, struct error *error);

/* Appends it, and takes over the reference to `value`. */
void json_write(struct buffer *out, json_t *value);

/* Bytes that are not UTF-8 become U+FFFD. */
json_t *json_of_slice(struct slice text);
json_t *json_of_base64(struct slice bytes);

/* Null for a slice that has no data. */
static inline json_t *json_of_optional(struct slice text)
{
    return text.data ? json_of_slice(text) : json_null();
}

/* Its data is NULL unless `value` is a string. */
static inline struct slice json_slice(const json_t *value)
{
    return slice_of(json_string_value(value), json_string_length(value));
}

/* Says what `name` must be and what it is. False. */
bool json_refuse(const char *name, const json_t *value, const char *expected, struct error *error);

/* Members of an object. Each leaves `value` alone if the member is missing or null, and fails with
 * ERROR_INVALID if it is of the wrong kind. Numbers and booleans may be written as strings. */
bool json_get_text(const json_t *object, const char *name, struct slice *value, struct error *error);
bool json_get_boolean(const json_t *object, const char *name, bool *value, struct error *error);
bool json_get_integer(const json_t *object, const char *name, int64_t min, int64_t max, int64_t *value,
                      struct error *error);

/* The same for one that must be there. */
bool json_require_text(const json_t *object, const char *name, struct slice *value, struct error *error);

/* A duration such as "30s" or "500ms", of at least `min` milliseconds and at most a year. */
bool json_get_duration(const json_t *object, const char *name, int64_t min, int64_t *value,
                       struct error *error);

/* That `object` is one, and has only members that are in `known`, each between spaces as in " a b ".
 * A member that is misspelled must not be taken for one that is left out. */
bool json_check_members(const json_t *object, const char *known, struct error *error);

/* Whether a name is in such a list. */
bool json_is_among(const char *words, const char *name);

/* NULL if it is missing or null. */
json_t *json_member(const json_t *object, const char *name);

/* These set members. The first takes over the reference to `value`. */
static inline void json_put(json_t *object, const char *name, json_t *value)
{
    json_object_set_new_nocheck(object, name, value);
}

static inline void json_put_text(json_t *object, const char *name, struct slice text)
{
    json_put(object, name, json_of_slice(text));
}

static inline void json_put_string(json_t *object, const char *name, const char *text)
{
    json_put_text(object, name, slice_of_string(text));
}

static inline void json_put_count(json_t *object, const char *name, uint64_t count)
{
    json_put(object, name, json_integer((json_int_t)count));
}

static inline void json_put_boolean(json_t *object, const char *name, bool value)
{
    json_put(object, name, json_boolean(value));
}
