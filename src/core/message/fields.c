#include "core/message/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"

static void read_integer(struct field *field, enum field_kind kind, int64_t value)
{
    field->kind = kind;
    field->integer = value;
}

static void read_real(struct field *field, double value)
{
    field->kind = FIELD_REAL;
    field->real = value;
}

static void read_sized(struct field *field, enum field_kind kind, struct input *in)
{
    field->kind = kind;
    field->bytes = input_bytes(in, input_be32(in));
}

static double input_float(struct input *in)
{
    union {
        uint32_t bits;
        float value;
    } number = {input_be32(in)};
    return number.value;
}

static double input_double(struct input *in)
{
    union {
        uint64_t bits;
        double value;
    } number = {input_be64(in)};
    return number.value;
}

static double input_decimal(struct input *in)
{
    uint8_t places = input_u8(in);
    return (int32_t)input_be32(in) / pow(10, places);
}

static void read_typed(struct field *field, uint8_t type, struct input *in)
{
    switch (type) {
    case 'V':
        break;
    case 't':
        read_integer(field, FIELD_BOOLEAN, input_u8(in) != 0);
        break;
    case 'b':
        read_integer(field, FIELD_INTEGER, (int8_t)input_u8(in));
        break;
    case 'B':
        read_integer(field, FIELD_INTEGER, input_u8(in));
        break;
    case 's':
        read_integer(field, FIELD_INTEGER, (int16_t)input_be16(in));
        break;
    case 'u':
        read_integer(field, FIELD_INTEGER, input_be16(in));
        break;
    case 'I':
        read_integer(field, FIELD_INTEGER, (int32_t)input_be32(in));
        break;
    case 'i':
        read_integer(field, FIELD_INTEGER, input_be32(in));
        break;
    case 'l':
    case 'L':
        read_integer(field, FIELD_INTEGER, (int64_t)input_be64(in));
        break;
    case 'T':
        read_integer(field, FIELD_TIME, (int64_t)input_be64(in));
        break;
    case 'f':
        read_real(field, input_float(in));
        break;
    case 'd':
        read_real(field, input_double(in));
        break;
    case 'D':
        read_real(field, input_decimal(in));
        break;
    case 'S':
        read_sized(field, FIELD_TEXT, in);
        break;
    case 'x':
        read_sized(field, FIELD_BYTES, in);
        break;
    case 'A':
        read_sized(field, FIELD_ARRAY, in);
        break;
    case 'F':
        read_sized(field, FIELD_TABLE, in);
        break;
    default:
        input_fail(in);
    }
}

static bool read_value(struct input *in, struct slice name, struct field *field)
{
    struct slice start = input_rest(in);
    *field = (struct field){.name = name};
    read_typed(field, input_u8(in), in);
    field->encoded = slice_of(start.data, start.length - in->left);
    return input_ok(in);
}

bool fields_next(struct input *fields, struct field *field)
{
    return fields->left && read_value(fields, input_bytes(fields, input_u8(fields)), field);
}

bool fields_next_item(struct input *items, struct field *item)
{
    return items->left && read_value(items, (struct slice){0}, item);
}

static bool next_in(enum field_kind container, struct input *in, struct field *field)
{
    return container == FIELD_TABLE ? fields_next(in, field) : fields_next_item(in, field);
}

static bool is_container(const struct field *field)
{
    return field->kind == FIELD_TABLE || field->kind == FIELD_ARRAY;
}

static bool contents_valid(enum field_kind container, struct slice contents, unsigned depth)
{
    if (depth > FIELDS_DEPTH_MAX)
        return false;
    struct input in = input_of(contents);
    for (struct field field; next_in(container, &in, &field);) {
        if (is_container(&field) && !contents_valid(field.kind, field.bytes, depth + 1))
            return false;
    }
    return input_ok(&in);
}

bool fields_valid(struct slice fields)
{
    return contents_valid(FIELD_TABLE, fields, 1);
}

bool field_contents_valid(const struct field *field)
{
    return !is_container(field) || contents_valid(field->kind, field->bytes, 2);
}

APART bool fields_find(struct slice fields, struct slice name, struct field *field)
{
    for (struct input in = input_of(fields); fields_next(&in, field);) {
        if (slice_equal(field->name, name))
            return true;
    }
    return false;
}

static bool contents_equal(const struct field *a, const struct field *b)
{
    struct input in_a = input_of(a->bytes);
    struct input in_b = input_of(b->bytes);
    for (struct field of_a, of_b; next_in(a->kind, &in_a, &of_a);) {
        if (!next_in(b->kind, &in_b, &of_b) || !slice_equal(of_a.name, of_b.name) ||
            !field_equal(&of_a, &of_b))
            return false;
    }
    return in_b.left == 0;
}

bool field_equal(const struct field *a, const struct field *b)
{
    if (a->kind != b->kind)
        return false;
    if (is_container(a))
        return contents_equal(a, b);
    if (a->kind == FIELD_REAL)
        return a->real == b->real || (isnan(a->real) && isnan(b->real));
    return a->integer == b->integer && slice_equal(a->bytes, b->bytes);
}

bool field_to_integer(const struct field *field, int64_t *value)
{
    if (field->kind == FIELD_TEXT)
        return slice_to_integer(field->bytes, value);
    if (field->kind != FIELD_INTEGER)
        return false;
    *value = field->integer;
    return true;
}

static void describe_text(struct slice value, char *text, size_t size)
{
    size_t room = size > sizeof "\"...\"" ? size - sizeof "\"...\"" : 0;
    struct slice shown = text_beginning(value, room);
    snprintf(text, size, "\"%.*s%s\"", SLICE_ARGS(shown), shown.length < value.length ? "..." : "");
}

const char *field_describe(const struct field *field, char *text, size_t size)
{
    switch (field->kind) {
    case FIELD_VOID:
        snprintf(text, size, "void");
        break;
    case FIELD_BOOLEAN:
        snprintf(text, size, "%s", field->integer ? "true" : "false");
        break;
    case FIELD_INTEGER:
        snprintf(text, size, "%" PRId64, field->integer);
        break;
    case FIELD_REAL:
        snprintf(text, size, fabs(field->real) < 1e15 && field->real == floor(field->real) ? "%.1f" : "%.15g",
                 field->real);
        break;
    case FIELD_TIME:
        snprintf(text, size, "the timestamp %" PRId64, field->integer);
        break;
    case FIELD_TEXT:
        describe_text(field->bytes, text, size);
        break;
    case FIELD_BYTES:
        snprintf(text, size, "a byte array");
        break;
    case FIELD_ARRAY:
        snprintf(text, size, "an array");
        break;
    case FIELD_TABLE:
        snprintf(text, size, "a table");
        break;
    }
    return text;
}

void fields_put_name(struct buffer *out, struct slice name)
{
    assert(name.length <= FIELD_NAME_MAX);
    buffer_u8(out, (uint8_t)name.length);
    buffer_append(out, name);
}

void fields_put_void(struct buffer *out)
{
    buffer_u8(out, 'V');
}

void fields_put_boolean(struct buffer *out, bool value)
{
    buffer_u8(out, 't');
    buffer_u8(out, value);
}

void fields_put_integer(struct buffer *out, int64_t value)
{
    /* Some clients, pika among them, read a 64-bit integer as unsigned. */
    if (value < 0 && value >= INT32_MIN) {
        buffer_u8(out, 'I');
        buffer_be32(out, (uint32_t)value);
        return;
    }
    buffer_u8(out, 'l');
    buffer_be64(out, (uint64_t)value);
}

void fields_put_real(struct buffer *out, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    buffer_u8(out, 'd');
    buffer_be64(out, bits);
}

void fields_put_time(struct buffer *out, int64_t seconds)
{
    buffer_u8(out, 'T');
    buffer_be64(out, (uint64_t)seconds);
}

static size_t begin(struct buffer *out, uint8_t type)
{
    buffer_u8(out, type);
    buffer_be32(out, 0);
    return out->length;
}

void fields_end(struct buffer *out, size_t begun)
{
    put_be32(out->data + begun - sizeof(uint32_t), (uint32_t)(out->length - begun));
}

static void put_sized(struct buffer *out, uint8_t type, struct slice bytes)
{
    size_t begun = begin(out, type);
    buffer_append(out, bytes);
    fields_end(out, begun);
}

void fields_put_text(struct buffer *out, struct slice text)
{
    put_sized(out, 'S', text);
}

void fields_put_bytes(struct buffer *out, struct slice bytes)
{
    put_sized(out, 'x', bytes);
}

size_t fields_begin_array(struct buffer *out)
{
    return begin(out, 'A');
}

size_t fields_begin_table(struct buffer *out)
{
    return begin(out, 'F');
}

void fields_put_field(struct buffer *out, const struct field *field)
{
    fields_put_name(out, field->name);
    buffer_append(out, field->encoded);
}

void fields_put_all_but(struct buffer *out, struct slice fields, struct slice name)
{
    struct input in = input_of(fields);
    for (struct field field; fields_next(&in, &field);) {
        if (!slice_equal(field.name, name))
            fields_put_field(out, &field);
    }
}

void fields_add_text(struct buffer *out, const char *name, struct slice text)
{
    fields_put_name(out, slice_of_string(name));
    fields_put_text(out, text);
}

void fields_add_integer(struct buffer *out, const char *name, int64_t value)
{
    fields_put_name(out, slice_of_string(name));
    fields_put_integer(out, value);
}
