#include "core/selector/names.h"

enum { JMS_DEFAULT_PRIORITY = 4 };

struct standard_name {
    const char *name;
    struct value (*read)(struct subject *subject, enum property property);
    enum property property;
};

static struct value header(struct subject *subject, struct slice name)
{
    struct field field;
    if (!subject_header(subject, name, &field))
        return (struct value){0};
    switch (field.kind) {
    case FIELD_VOID:
        return (struct value){0};
    case FIELD_BOOLEAN:
        return value_boolean(field.integer);
    case FIELD_INTEGER:
    case FIELD_TIME:
        return value_integer(field.integer);
    case FIELD_REAL:
        return value_real(field.real);
    case FIELD_TEXT:
    case FIELD_BYTES:
        return value_text(field.bytes, true);
    default:
        return (struct value){.kind = VALUE_OTHER};
    }
}

static struct value text(struct subject *subject, enum property property)
{
    struct slice bytes = message_property(subject->message, property);
    return bytes.data ? value_text(bytes, true) : (struct value){0};
}

static struct value number(struct subject *subject, enum property property)
{
    struct input in = input_of(message_property(subject->message, property));
    if (!in.left)
        return (struct value){0};
    return value_integer(in.left == 1 ? input_u8(&in) : (int64_t)input_be64(&in));
}

static struct value routing_key(struct subject *subject, UNUSED enum property property)
{
    return value_text(message_key(subject->message), true);
}

static struct value exchange(struct subject *subject, UNUSED enum property property)
{
    return value_text(message_exchange(subject->message), true);
}

static struct value jms_priority(struct subject *subject, enum property property)
{
    struct value priority = number(subject, property);
    return priority.kind == VALUE_NULL ? value_integer(JMS_DEFAULT_PRIORITY) : priority;
}

static struct value jms_timestamp(struct subject *subject, enum property property)
{
    return value_calculate(number(subject, property), OPERATION_MULTIPLY, value_integer(1000));
}

static struct value jms_delivery_mode(struct subject *subject, UNUSED enum property property)
{
    bool persistent = subject->message->flags & MESSAGE_PERSISTENT;
    return value_text(persistent ? SLICE("PERSISTENT") : SLICE("NON_PERSISTENT"), false);
}

static struct value jms_group(struct subject *subject, UNUSED enum property property)
{
    return header(subject, SLICE("x-group-id"));
}

static const struct standard_name standard_names[] = {
    {"app_id", text, PROPERTY_APP_ID},
    {"content_encoding", text, PROPERTY_CONTENT_ENCODING},
    {"content_type", text, PROPERTY_CONTENT_TYPE},
    {"correlation_id", text, PROPERTY_CORRELATION_ID},
    {"delivery_mode", number, PROPERTY_DELIVERY_MODE},
    {"exchange", .read = exchange},
    {"expiration", text, PROPERTY_EXPIRATION},
    {"message_id", text, PROPERTY_MESSAGE_ID},
    {"priority", number, PROPERTY_PRIORITY},
    {"reply_to", text, PROPERTY_REPLY_TO},
    {"routing_key", .read = routing_key},
    {"timestamp", number, PROPERTY_TIMESTAMP},
    {"type", text, PROPERTY_TYPE},
    {"user_id", text, PROPERTY_USER_ID},
    {"JMSCorrelationID", text, PROPERTY_CORRELATION_ID},
    {"JMSDeliveryMode", .read = jms_delivery_mode},
    {"JMSMessageID", text, PROPERTY_MESSAGE_ID},
    {"JMSPriority", jms_priority, PROPERTY_PRIORITY},
    {"JMSTimestamp", jms_timestamp, PROPERTY_TIMESTAMP},
    {"JMSType", text, PROPERTY_TYPE},
    {"JMSXAppID", text, PROPERTY_APP_ID},
    {"JMSXGroupID", .read = jms_group},
    {"JMSXUserID", text, PROPERTY_USER_ID},
};

const struct standard_name *names_find_standard(struct slice name)
{
    for (size_t i = 0; i < count_of(standard_names); i++) {
        if (slice_is(name, standard_names[i].name))
            return &standard_names[i];
    }
    return NULL;
}

struct value names_look_up(struct subject *subject, struct slice name, const struct standard_name *standard)
{
    struct value value = header(subject, name);
    return value.kind == VALUE_NULL && standard ? standard->read(subject, standard->property) : value;
}
