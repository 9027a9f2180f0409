#include "protocol/sqs/mapping.h"

#include <inttypes.h>
#include <stdio.h>

#include "protocol/sqs/text.h"
#include "protocol/translate.h"

#define HEADER_ATTRIBUTES "x-sqs-attributes"

enum { SHOWN_MAX = 1000 };

static const struct named_property {
    struct slice name;
    enum property property;
} named_properties[] = {
    {SLICE_INIT("content-type"), PROPERTY_CONTENT_TYPE},
    {SLICE_INIT("content-encoding"), PROPERTY_CONTENT_ENCODING},
    {SLICE_INIT("correlation-id"), PROPERTY_CORRELATION_ID},
    {SLICE_INIT("reply-to"), PROPERTY_REPLY_TO},
};

/* Headers that the broker writes or acts on. They are not shown, and an attribute does not become one. */
static bool is_brokers(struct slice name)
{
    static const char *const names[] = {"x-delay", HEADER_GROUP, HEADER_DEDUP, "x-death", "x-delivery-count"};
    if (!slice_starts_with(name, SLICE("x-")))
        return slice_is(name, "CC") || slice_is(name, "BCC");
    for (size_t i = 0; i < count_of(names); i++) {
        if (slice_is(name, names[i]))
            return true;
    }
    return slice_starts_with(name, SLICE("x-sqs-")) || slice_starts_with(name, SLICE("x-first-death-")) ||
           slice_starts_with(name, SLICE("x-last-death-"));
}

static int compare_attributes(const void *left, const void *right)
{
    const struct sqs_attribute *a = left, *b = right;
    int order = slice_compare(a->name, b->name);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

void sqs_attributes_sort(sqs_attributes_t *attributes)
{
    if (attributes->count < 2)
        return;
    struct sqs_attribute *items = attributes->items;
    for (size_t i = 0; i < attributes->count; i++)
        items[i].order = i;
    qsort(items, attributes->count, sizeof *items, compare_attributes);
    size_t kept = 1;
    for (size_t i = 1; i < attributes->count; i++) {
        if (!slice_equal(items[i].name, items[kept - 1].name))
            items[kept++] = items[i];
    }
    attributes->count = kept;
}

struct hex_digest sqs_attributes_md5(struct sqs_call *call, const sqs_attributes_t *attributes)
{
    enum { CARRIED_AS_STRING = 1, CARRIED_AS_BINARY = 2 };
    struct buffer bytes = {0};
    for (size_t i = 0; i < attributes->count; i++) {
        const struct sqs_attribute *attribute = &attributes->items[i];
        buffer_sized(&bytes, attribute->name);
        buffer_sized(&bytes, attribute->type);
        buffer_u8(&bytes, sqs_is_binary(attribute->type) ? CARRIED_AS_BINARY : CARRIED_AS_STRING);
        buffer_sized(&bytes, attribute->value);
    }
    struct hex_digest digest = sqs_digest(call->digests, DIGEST_MD5, buffer_slice(&bytes));
    buffer_free(&bytes);
    return digest;
}

/* From attributes to a message */

static bool put_property(const struct sqs_attribute *attribute, struct properties *properties)
{
    for (size_t i = 0; i < count_of(named_properties); i++) {
        if (slice_equal(attribute->name, named_properties[i].name) && slice_is(attribute->type, "String") &&
            attribute->value.length <= PROPERTY_TEXT_MAX) {
            properties_set(properties, named_properties[i].property, attribute->value);
            return true;
        }
    }
    return false;
}

/* Writes it so that its text comes back the same, and returns the type that such a header stands for. */
static const char *put_value(struct buffer *out, const struct sqs_attribute *attribute)
{
    int64_t number;
    struct digits room;
    if (sqs_is_binary(attribute->type)) {
        fields_put_bytes(out, attribute->value);
        return "Binary";
    }
    if (slice_starts_with(attribute->type, SLICE("Number")) && slice_to_integer(attribute->value, &number) &&
        slice_equal(text_of_integer(&room, number), attribute->value)) {
        fields_put_integer(out, number);
        return "Number";
    }
    fields_put_text(out, attribute->value);
    return "String";
}

void sqs_attributes_to_message(const sqs_attributes_t *attributes, struct buffer *headers,
                               struct properties *properties)
{
    struct buffer notes = {0};
    for (size_t i = 0; i < attributes->count; i++) {
        const struct sqs_attribute *attribute = &attributes->items[i];
        if (slice_is(attribute->name, ATTRIBUTE_ENCODING) || put_property(attribute, properties))
            continue;
        bool is_header = attribute->name.length <= FIELD_NAME_MAX && !is_brokers(attribute->name);
        if (is_header) {
            fields_put_name(headers, attribute->name);
            if (slice_is(attribute->type, put_value(headers, attribute)))
                continue;
        }
        fields_put_text(&notes, attribute->name);
        fields_put_text(&notes, attribute->type);
        if (is_header)
            fields_put_void(&notes);
        else
            put_value(&notes, attribute);
    }
    if (notes.length) {
        fields_put_name(headers, SLICE(HEADER_ATTRIBUTES));
        size_t array = fields_begin_array(headers);
        buffer_append(headers, buffer_slice(&notes));
        fields_end(headers, array);
    }
    buffer_free(&notes);
}

/* From a message to attributes. Any publisher can write any header, so nothing is taken for granted. */

static struct slice type_of(const struct field *field, struct slice value)
{
    if (field->kind == FIELD_BYTES || !sqs_is_text(value))
        return SLICE("Binary");
    return field->kind == FIELD_TEXT || field->kind == FIELD_BOOLEAN ? SLICE("String") : SLICE("Number");
}

static bool suits(struct slice noted_type, struct slice type)
{
    return sqs_is_text(noted_type) &&
           (sqs_is_binary(type) ? sqs_is_binary(noted_type)
                                : slice_starts_with(noted_type, SLICE("String")) ||
                                      slice_starts_with(noted_type, SLICE("Number")));
}

static void add(struct sqs_call *call, sqs_attributes_t *attributes, const struct field *field,
                struct slice noted_type)
{
    struct digits digits;
    struct slice value;
    if (!field->name.length || !sqs_is_text(field->name) || !translate_value(field, &digits, &value) ||
        !value.length || slice_is(field->name, ATTRIBUTE_ENCODING))
        return;
    if (value.data == (const uint8_t *)digits.text) {
        struct buffer copy = {0};
        buffer_append(&copy, value);
        value = sqs_call_keep(call, &copy);
    }
    struct slice type = type_of(field, value);
    array_push(attributes, (struct sqs_attribute){field->name, suits(noted_type, type) ? noted_type : type,
                                                  .value = value});
}

static void add_noted(struct sqs_call *call, struct slice headers, sqs_attributes_t *attributes)
{
    struct field notes, name, type, value;
    if (!fields_find(headers, SLICE(HEADER_ATTRIBUTES), &notes) || notes.kind != FIELD_ARRAY)
        return;
    struct input in = input_of(notes.bytes);
    for (size_t i = 0; i < SQS_ATTRIBUTES_MAX && fields_next_item(&in, &name) &&
                       fields_next_item(&in, &type) && fields_next_item(&in, &value);
         i++) {
        if (name.kind != FIELD_TEXT || type.kind != FIELD_TEXT ||
            (value.kind == FIELD_VOID && !fields_find(headers, name.bytes, &value)))
            continue;
        value.name = name.bytes;
        add(call, attributes, &value, type.bytes);
    }
}

static void add_property(struct sqs_call *call, sqs_attributes_t *attributes, struct slice name,
                         struct slice value)
{
    if (value.length)
        add(call, attributes, &(struct field){name, FIELD_TEXT, .bytes = value}, SLICE(""));
}

void sqs_attributes_of_message(struct sqs_call *call, const struct properties *properties,
                               sqs_attributes_t *attributes)
{
    struct slice headers = properties->values[PROPERTY_HEADERS];
    for (size_t i = 0; i < count_of(named_properties); i++)
        add_property(call, attributes, named_properties[i].name,
                     properties->values[named_properties[i].property]);
    add_noted(call, headers, attributes);
    struct input in = input_of(headers);
    for (struct field field; attributes->count < SHOWN_MAX && fields_next(&in, &field);) {
        if (!is_brokers(field.name))
            add(call, attributes, &field, SLICE(""));
    }
    if (!sqs_is_uuid(properties->values[PROPERTY_MESSAGE_ID]))
        add_property(call, attributes, SLICE("message-id"), properties->values[PROPERTY_MESSAGE_ID]);
}

struct sequence_number sqs_sequence_number(uint32_t epoch, uint64_t serial)
{
    struct sequence_number number;
    snprintf(number.text, sizeof number.text, "%" PRIu64 "%013" PRIu64, (uint64_t)epoch + 1000000, serial);
    return number;
}
