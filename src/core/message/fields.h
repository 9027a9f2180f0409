/* Ordered, typed, repeatable name-value pairs, kept encoded: a message's headers, and the arguments of
 * queues, exchanges, bindings and consumers. The encoding is that of an AMQP 0-9-1 field table as RabbitMQ
 * reads it, without the leading length, so an empty slice is an empty table.
 *
 * Everything here but the checks expects fields that are valid. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"

enum { FIELDS_DEPTH_MAX = 32, FIELD_NAME_MAX = 255 };

enum field_kind {
    FIELD_VOID,
    FIELD_BOOLEAN, /* `integer` is 0 or 1 */
    FIELD_INTEGER, /* of any width */
    FIELD_REAL,    /* floating point or decimal */
    FIELD_TIME,    /* `integer` is seconds since 1970 */
    FIELD_TEXT,
    FIELD_BYTES,
    FIELD_ARRAY, /* `bytes` are items, for fields_next_item */
    FIELD_TABLE, /* `bytes` are fields */
};

/* Points into the encoded fields. */
struct field {
    struct slice name;
    enum field_kind kind;
    int64_t integer;
    double real;
    struct slice bytes;
    struct slice encoded; /* the value as it stands, type and all */
};

/* Whole, of known types and not nested too deeply. */
bool fields_valid(struct slice fields);

/* The same check in steps, for a caller that looks at each field anyway: the input has not failed when
 * fields_next stops, and this is true of every field that it gave. */
bool field_contents_valid(const struct field *field);

/* False at the end. */
bool fields_next(struct input *fields, struct field *field);
bool fields_next_item(struct input *items, struct field *item);

/* Finds the first field of that name. */
bool fields_find(struct slice fields, struct slice name, struct field *field);

/* Compares values, not names. The width of an integer makes no difference. */
bool field_equal(const struct field *a, const struct field *b);

/* A whole number, given as one or as decimal text, which is all that some protocols have. */
bool field_to_integer(const struct field *field, int64_t *value);

/* The value for a message to a person, such as 5 or "5s", cut to fit. Returns `text`. */
const char *field_describe(const struct field *field, char *text, size_t size);

/* To write a field, write its name and then one value. An item of an array is a value alone. */
void fields_put_name(struct buffer *out, struct slice name);
void fields_put_void(struct buffer *out);
void fields_put_boolean(struct buffer *out, bool value);
void fields_put_integer(struct buffer *out, int64_t value);
void fields_put_real(struct buffer *out, double value);
void fields_put_time(struct buffer *out, int64_t seconds);
void fields_put_text(struct buffer *out, struct slice text);
void fields_put_bytes(struct buffer *out, struct slice bytes);

/* A name and its value. */
void fields_add_text(struct buffer *out, const char *name, struct slice text);
void fields_add_integer(struct buffer *out, const char *name, int64_t value);

/* A nested value: write its contents, then pass what these returned to fields_end. */
size_t fields_begin_array(struct buffer *out);
size_t fields_begin_table(struct buffer *out);
void fields_end(struct buffer *out, size_t begun);

/* Writes a field that was read, name and value. */
void fields_put_field(struct buffer *out, const struct field *field);

/* Writes all of `fields` but those of this name. */
void fields_put_all_but(struct buffer *out, struct slice fields, struct slice name);
