#include "protocol/sqs/showing.h"

#include "base/base64.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/mapping.h"
#include "protocol/sqs/settings.h"
#include "protocol/sqs/text.h"
#include "protocol/translate.h"

/* Beyond so many, a request's MessageAttributeNames are not looked at. */
enum { PATTERNS_MAX = 100 };

struct shown {
    struct sqs_call *call;
    const struct received *received;
    struct properties properties;
    bool is_fifo;
    /* Room for the value of one system attribute. */
    struct digits digits;

    struct sequence_number sequence;
};

/* System attributes. Each is empty if the message does not have it. */

static struct slice header(struct shown *shown, struct slice name)
{
    struct field field;
    struct slice text;
    return fields_find(shown->properties.values[PROPERTY_HEADERS], name, &field) &&
                   translate_value(&field, &shown->digits, &text)
               ? text
               : (struct slice){0};
}

static struct slice sender(struct shown *shown)
{
    struct slice user = shown->properties.values[PROPERTY_USER_ID];
    if (!user.length)
        user = header(shown, SLICE(HEADER_SENDER));
    return user.length ? user : SLICE(SQS_ACCOUNT);
}

static struct slice sent_time(struct shown *shown)
{
    struct field field;
    bool is_noted = fields_find(shown->properties.values[PROPERTY_HEADERS], SLICE(HEADER_SENT), &field) &&
                    field.kind == FIELD_INTEGER;
    return text_of_integer(&shown->digits, is_noted ? field.integer : shown->received->delivery.arrived_at);
}

static struct slice dead_letter_source(struct shown *shown)
{
    bool has_died = shown->received->delivery.message->flags & MESSAGE_DEAD_LETTER;
    return has_died ? header(shown, SLICE("x-last-death-queue")) : (struct slice){0};
}

/* A dead letter goes on counting from the limit that it reached. */
static struct slice receive_count(struct shown *shown)
{
    int64_t count = (int64_t)shown->received->delivery.attempts + 1;
    struct slice source = dead_letter_source(shown);
    if (source.length &&
        slice_is(header(shown, SLICE("x-last-death-reason")), death_reasons[DEATH_DELIVERY_LIMIT]))
        count += sqs_settings_of(queue_find(shown->call->client.vhost, source)).numbers[SQS_MAX_RECEIVES];
    return text_of_integer(&shown->digits, count);
}

static struct slice first_receive_time(struct shown *shown)
{
    return text_of_integer(&shown->digits, shown->received->first_leased_at);
}

static struct slice sequence_number(struct shown *shown)
{
    const struct message *message = shown->received->delivery.message;
    if (!shown->is_fifo)
        return (struct slice){0};
    shown->sequence = sqs_sequence_number(message->epoch, message->serial);
    return slice_of_string(shown->sequence.text);
}

static struct slice group_id(struct shown *shown)
{
    struct slice id = header(shown, SLICE(HEADER_GROUP));
    return id.length ? id : header(shown, SLICE(HEADER_FAIR_GROUP));
}

static struct slice dedup_id(struct shown *shown)
{
    struct slice id = header(shown, SLICE(HEADER_DEDUP));
    struct slice group;
    return slice_cut(&id, ' ', &group) ? id : group;
}

static struct slice trace_header(struct shown *shown)
{
    return header(shown, SLICE(HEADER_TRACE));
}

static struct slice source_arn(struct shown *shown)
{
    struct slice source = dead_letter_source(shown);
    return source.length ? sqs_arn_of(shown->call, source) : source;
}

static const struct system_attribute {
    struct slice name;
    struct slice (*value)(struct shown *shown);
} system_attributes[] = {
    {SLICE_INIT("SenderId"), sender},
    {SLICE_INIT("SentTimestamp"), sent_time},
    {SLICE_INIT("ApproximateReceiveCount"), receive_count},
    {SLICE_INIT("ApproximateFirstReceiveTimestamp"), first_receive_time},
    {SLICE_INIT("SequenceNumber"), sequence_number},
    {SLICE_INIT("MessageGroupId"), group_id},
    {SLICE_INIT("MessageDeduplicationId"), dedup_id},
    {SLICE_INIT("AWSTraceHeader"), trace_header},
    {SLICE_INIT("DeadLetterQueueSourceArn"), source_arn},
};

/* A bit for each that the list names. */
static unsigned wanted_in(const struct sqs_call *call, const char *json_name, const char *query_name)
{
    unsigned wanted = 0;
    struct param_walk walk = params_walk(&call->params, call->input, json_name, query_name);
    for (const struct param *name; (name = param_next_item(&walk));) {
        for (size_t i = 0; i < count_of(system_attributes); i++)
            wanted |= slice_is(name->text, "All") || slice_equal(name->text, system_attributes[i].name)
                          ? 1U << i
                          : 0;
    }
    return wanted;
}

static void write_system_attributes(struct shown *shown, unsigned wanted)
{
    struct sqs_reply *reply = &shown->call->reply;
    sqs_reply_begin_map(reply, SLICE("Attributes"), "Attribute", "Name");
    for (size_t i = 0; i < count_of(system_attributes); i++) {
        struct slice value = wanted & 1U << i ? system_attributes[i].value(shown) : (struct slice){0};
        if (value.length)
            sqs_reply_any_text(reply, system_attributes[i].name, value);
    }
    sqs_reply_end(reply);
}

/* Message attributes */

static bool matches(struct slice pattern, struct slice name)
{
    if (slice_is(pattern, "All") || slice_is(pattern, "*"))
        return true;
    size_t stem = pattern.length - min_u64(pattern.length, strlen(".*"));
    return slice_is(slice_after(pattern, stem), ".*") ? slice_starts_with(name, slice_of(pattern.data, stem))
                                                      : slice_equal(pattern, name);
}

static bool is_wanted(struct param_walk patterns, struct slice name)
{
    const struct param *pattern;
    for (size_t i = 0; i < PATTERNS_MAX && (pattern = param_next_item(&patterns)); i++) {
        if (matches(pattern->text, name))
            return true;
    }
    return false;
}

static void choose_attributes(const struct shown *shown, sqs_attributes_t *attributes)
{
    struct sqs_call *call = shown->call;
    struct param_walk patterns =
        params_walk(&call->params, call->input, "MessageAttributeNames", "MessageAttributeName");
    if (patterns.next)
        sqs_attributes_of_message(call, &shown->properties, attributes);
    size_t kept = 0;
    for (size_t i = 0; i < attributes->count; i++) {
        if (is_wanted(patterns, attributes->items[i].name))
            attributes->items[kept++] = attributes->items[i];
    }
    attributes->count = kept;
}

/* The mark of an encoded body comes even unasked, since the body would be misread without it. */
static void write_attributes(const struct shown *shown, bool is_encoded)
{
    struct sqs_reply *reply = &shown->call->reply;
    sqs_attributes_t attributes = {0};
    choose_attributes(shown, &attributes);
    if (is_encoded)
        array_push(&attributes, (struct sqs_attribute){SLICE(ATTRIBUTE_ENCODING), SLICE("String"),
                                                       .value = SLICE("base64")});
    if (attributes.count) {
        sqs_attributes_sort(&attributes);
        sqs_reply_string(reply, SLICE("MD5OfMessageAttributes"),
                         sqs_attributes_md5(shown->call, &attributes).text);
        sqs_reply_begin_map(reply, SLICE("MessageAttributes"), "MessageAttribute", "Name");
        for (const struct sqs_attribute *item = attributes.items; item < attributes.items + attributes.count;
             item++) {
            sqs_reply_begin_structure(reply, item->name);
            if (sqs_is_binary(item->type))
                sqs_reply_binary(reply, SLICE("BinaryValue"), item->value);
            else
                sqs_reply_text(reply, SLICE("StringValue"), item->value);
            sqs_reply_text(reply, SLICE("DataType"), item->type);
            sqs_reply_end(reply);
        }
        sqs_reply_end(reply);
    }
    free(attributes.items);
}

/* Programs parse it as a UUID, so a message that has none gets one, which is the same each time. */
static void write_id(const struct shown *shown)
{
    const struct message *message = shown->received->delivery.message;
    struct slice id = shown->properties.values[PROPERTY_MESSAGE_ID];
    struct uuid made;
    if (!sqs_is_uuid(id)) {
        struct hash128 hash =
            hash_bytes_128(message_body(message), hash_integer(message->serial) + message->epoch);
        made = sqs_uuid_of(hash.high, hash.low);
        id = slice_of_string(made.text);
    }
    sqs_reply_text(&shown->call->reply, SLICE("MessageId"), id);
}

static void write_message(struct shown *shown, unsigned wanted)
{
    struct sqs_reply *reply = &shown->call->reply;
    const struct message *message = shown->received->delivery.message;
    properties_decode(message_properties(message), &shown->properties);
    struct slice body = message_body(message);
    struct buffer encoded = {0};
    if (!sqs_is_text(body)) {
        base64_encode(&encoded, body);
        body = buffer_slice(&encoded);
    }
    sqs_reply_begin_structure(reply, SLICE(""));
    write_id(shown);
    sqs_reply_string(reply, SLICE("ReceiptHandle"), shown->received->receipt.text);
    sqs_reply_string(reply, SLICE("MD5OfBody"), sqs_digest(shown->call->digests, DIGEST_MD5, body).text);
    sqs_reply_text(reply, SLICE("Body"), body);
    if (wanted)
        write_system_attributes(shown, wanted);
    write_attributes(shown, encoded.length > 0);
    sqs_reply_end(reply);
    buffer_free(&encoded);
}

void sqs_show_messages(struct sqs_call *call, const struct received *messages, size_t count, bool is_fifo)
{
    unsigned wanted = wanted_in(call, "AttributeNames", "AttributeName") |
                      wanted_in(call, "MessageSystemAttributeNames", "MessageSystemAttributeName");
    sqs_reply_begin_list(&call->reply, SLICE("Messages"), "Message");
    for (size_t i = 0; i < count; i++)
        write_message(&(struct shown){call, &messages[i], .is_fifo = is_fifo}, wanted);
    sqs_reply_end(&call->reply);
}
