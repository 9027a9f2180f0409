#include "protocol/sqs/attributes.h"

#include <inttypes.h>

#include "core/queue/delay.h"
#include "core/table.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/redrive_policy.h"
#include "protocol/sqs/text.h"

enum kind {
    NUMBER,
    CHOICE,
    DOCUMENT,
    REDRIVE,
    /* These tell of the broker's storage. Setting one is accepted, and changes nothing. */
    ENCRYPTED,
    KMS,
    /* These can only be read. */
    TIME,
    ARN,
    VISIBLE,
    IN_FLIGHT,
    DELAYED,
};

static const struct attribute {
    const char *name;
    enum kind kind;
    unsigned slot; /* enum sqs_number or enum sqs_document */
    int64_t min, max;
    const char *choices[2];
    bool only_for_fifo;
} table[] = {
    {"QueueArn", .kind = ARN},
    {"ApproximateNumberOfMessages", .kind = VISIBLE},
    {"ApproximateNumberOfMessagesNotVisible", .kind = IN_FLIGHT},
    {"ApproximateNumberOfMessagesDelayed", .kind = DELAYED},
    {"CreatedTimestamp", TIME, .slot = SQS_CREATED},
    {"LastModifiedTimestamp", TIME, .slot = SQS_MODIFIED},
    {"VisibilityTimeout", NUMBER, SQS_VISIBILITY, .max = SQS_VISIBILITY_MAX_S},
    {"MaximumMessageSize", NUMBER, SQS_SIZE_LIMIT, 1024, .max = SQS_MESSAGE_MAX},
    {"MessageRetentionPeriod", NUMBER, SQS_RETENTION, 60, .max = SQS_RETENTION_MAX_S},
    {"DelaySeconds", NUMBER, SQS_DELAY, .max = SQS_DELAY_MAX_S},
    {"ReceiveMessageWaitTimeSeconds", NUMBER, SQS_WAIT, .max = SQS_WAIT_MAX_S},
    {"Policy", DOCUMENT, .slot = SQS_POLICY},
    {"RedrivePolicy", .kind = REDRIVE},
    {"RedriveAllowPolicy", DOCUMENT, .slot = SQS_REDRIVE_ALLOW_POLICY},
    {"SqsManagedSseEnabled", ENCRYPTED, .choices = {"false", "true"}},
    {"KmsMasterKeyId", .kind = KMS},
    {"KmsDataKeyReusePeriodSeconds", .kind = KMS},
    {"FifoQueue", CHOICE, SQS_IS_FIFO, .choices = {"false", "true"}, true},
    {"ContentBasedDeduplication", CHOICE, SQS_DEDUPS_CONTENT, .choices = {"false", "true"}, true},
    {"DeduplicationScope", CHOICE, SQS_DEDUPS_PER_GROUP, .choices = {"queue", "messageGroup"}, true},
    {"FifoThroughputLimit", CHOICE, SQS_THROUGHPUT_PER_GROUP, .choices = {"perQueue", "perMessageGroupId"},
     true},
};

static const struct attribute *named(struct slice name)
{
    for (size_t i = 0; i < count_of(table); i++) {
        if (slice_is(name, table[i].name))
            return &table[i];
    }
    return NULL;
}

static bool fail_unknown(struct sqs_call *call, struct slice name)
{
    return sqs_fail(&call->fault, SQS_INVALID_ATTRIBUTE_NAME, "Unknown Attribute %.*s.", SLICE_ARGS(name));
}

#define fail_value(call, name, reason, ...)                                                                  \
    sqs_fail(&(call)->fault, SQS_INVALID_ATTRIBUTE_VALUE,                                                    \
             "Invalid value for the parameter %s. Reason: " reason, name, ##__VA_ARGS__)

struct sqs_draft sqs_draft_of(const struct queue *queue, struct slice name)
{
    struct sqs_draft draft = {name, queue, .settings = sqs_settings_of(queue)};
    for (enum sqs_document document = 0; document < SQS_DOCUMENT_COUNT; document++)
        draft.documents[document] = sqs_document_of(queue, document);
    return draft;
}

/* Reading */

static bool read_choice(struct sqs_call *call, const struct attribute *attribute, struct slice text,
                        int64_t *value)
{
    *value = slice_is_any_case(text, attribute->choices[1]);
    return *value || slice_is_any_case(text, attribute->choices[0]) ||
           fail_value(call, attribute->name, "Must be %s or %s.", attribute->choices[0],
                      attribute->choices[1]);
}

static bool check_document(struct sqs_call *call, const struct attribute *attribute, struct slice text)
{
    if (!text.length)
        return true;
    json_t *value = text.length <= SQS_DOCUMENT_MAX && sqs_is_text(text)
                        ? json_loadb(slice_chars(text), text.length, 0, NULL)
                        : NULL;
    bool is_sound = json_is_object(value)
                        ? attribute->slot == SQS_POLICY || sqs_check_redrive_allow_policy(call, value)
                        : fail_value(call, attribute->name, "Must be a JSON object of at most %d bytes.",
                                     SQS_DOCUMENT_MAX);
    json_decref(value);
    return is_sound;
}

static bool read_one(struct sqs_call *call, const struct attribute *attribute, struct slice text,
                     struct sqs_draft *draft)
{
    int64_t *number = &draft->settings.numbers[attribute->slot];
    int64_t unused;
    switch (attribute->kind) {
    case NUMBER:
        draft->settings.sets_retention |= attribute->slot == SQS_RETENTION;
        return (slice_to_integer(text, number) && *number >= attribute->min && *number <= attribute->max) ||
               fail_value(call, attribute->name, "Must be between %" PRId64 " and %" PRId64 ".",
                          attribute->min, attribute->max);
    case CHOICE:
        return read_choice(call, attribute, text, number);
    case DOCUMENT:
        draft->documents[attribute->slot] = text;
        return check_document(call, attribute, text);
    case REDRIVE:
        return sqs_read_redrive_policy(call, text, &draft->settings);
    case ENCRYPTED:
        return read_choice(call, attribute, text, &unused);
    case KMS:
        return true;
    default:
        return fail_unknown(call, slice_of_string(attribute->name));
    }
}

static struct param_walk walk_attributes(const struct sqs_call *call)
{
    return params_walk(&call->params, call->input, "Attributes", "Attribute");
}

bool sqs_attributes_read(struct sqs_call *call, struct sqs_draft *draft)
{
    const int64_t *numbers = draft->settings.numbers;
    bool was_fifo = numbers[SQS_IS_FIFO];
    struct slice name, fifo_name = {0};
    struct param_walk walk = walk_attributes(call);
    uint32_t seen = 0;
    for (const struct param *value; (value = param_next_pair(&walk, &name));) {
        const struct attribute *attribute = named(name);
        if (!attribute)
            return fail_unknown(call, name);
        if (seen & 1U << (attribute - table))
            return fail_value(call, attribute->name, "It is given twice.");
        seen |= 1U << (attribute - table);
        if (!read_one(call, attribute, value->text, draft))
            return false;
        if (attribute->only_for_fifo)
            fifo_name = name;
    }
    if (fifo_name.data && !(draft->queue ? was_fifo : numbers[SQS_IS_FIFO]))
        return fail_unknown(call, fifo_name);
    if (was_fifo && !numbers[SQS_IS_FIFO])
        return fail_value(call, "FifoQueue", "Modifying queue type is not supported.");
    if (numbers[SQS_THROUGHPUT_PER_GROUP] && !numbers[SQS_DEDUPS_PER_GROUP])
        return fail_value(call, "FifoThroughputLimit",
                          "perMessageGroupId needs the DeduplicationScope messageGroup.");
    return !draft->settings.sets_redrive || sqs_check_dead_letter_queue(call, draft->name, &draft->settings);
}

bool sqs_attributes_store(struct sqs_call *call, struct queue *queue, struct sqs_draft *draft)
{
    struct error *error = &call->fault.error;
    struct sqs_draft before = sqs_draft_of(queue, draft->name);
    size_t growth = 0;
    for (enum sqs_document document = 0; document < SQS_DOCUMENT_COUNT; document++)
        growth += draft->documents[document].length;
    draft->settings.numbers[SQS_MODIFIED] = broker_now(call->broker) / 1000;
    if (!table_check_room(call->broker, growth, error) || !sqs_settings_store(queue, &draft->settings, error))
        return sqs_fail_as_core(&call->fault);
    for (enum sqs_document document = 0; document < SQS_DOCUMENT_COUNT; document++) {
        if (!slice_equal(draft->documents[document], before.documents[document]))
            sqs_document_store(queue, document, draft->documents[document]);
    }
    return true;
}

/* Writing */

/* Empty if the queue does not have it. */
static struct slice value_of(struct sqs_call *call, const struct attribute *attribute,
                             const struct sqs_draft *draft, struct digits *room)
{
    const struct queue *queue = draft->queue;
    int64_t number = draft->settings.numbers[attribute->slot];
    if (attribute->only_for_fifo && !draft->settings.numbers[SQS_IS_FIFO])
        return (struct slice){0};
    switch (attribute->kind) {
    case NUMBER:
    case TIME:
        return text_of_integer(room, number);
    case CHOICE:
        return slice_of_string(attribute->choices[number != 0]);
    case DOCUMENT:
        return draft->documents[attribute->slot];
    case REDRIVE:
        return sqs_write_redrive_policy(call, &draft->settings);
    case ENCRYPTED:
        return slice_of_string(attribute->choices[call->broker->store.disk->key != NULL]);
    case KMS:
        break;
    case ARN:
        return sqs_arn_of(call, draft->name);
    case VISIBLE:
        return text_of_integer(room, (int64_t)queue_ready_count(queue));
    case IN_FLIGHT:
        return text_of_integer(room, (int64_t)queue->reader.held);
    case DELAYED:
        return text_of_integer(room, (int64_t)delay_count(queue));
    }
    return (struct slice){0};
}

bool sqs_attributes_match(struct sqs_call *call, const struct sqs_draft *draft)
{
    struct sqs_draft current = sqs_draft_of(draft->queue, draft->name);
    for (const struct attribute *attribute = table; attribute < table + count_of(table); attribute++) {
        struct digits rooms[2];
        if (!slice_equal(value_of(call, attribute, draft, &rooms[0]),
                         value_of(call, attribute, &current, &rooms[1])))
            return sqs_fail(
                &call->fault, SQS_QUEUE_EXISTS,
                "A queue already exists with the same name and a different value for attribute %s",
                attribute->name);
    }
    return true;
}

bool sqs_attributes_write(struct sqs_call *call, const struct queue *queue)
{
    uint32_t wanted = 0;
    static_assert(count_of(table) <= 32, "each has a bit");
    struct param_walk walk = params_walk(&call->params, call->input, "AttributeNames", "AttributeName");
    for (const struct param *name; (name = param_next_item(&walk));) {
        const struct attribute *attribute = named(name->text);
        if (!attribute && !slice_is(name->text, "All"))
            return fail_unknown(call, name->text);
        wanted |= attribute ? 1U << (attribute - table) : UINT32_MAX;
    }
    struct sqs_draft draft = sqs_draft_of(queue, queue->name);
    sqs_reply_begin_map(&call->reply, SLICE("Attributes"), "Attribute", "Name");
    for (size_t i = 0; i < count_of(table); i++) {
        struct digits room;
        struct slice value = wanted & 1U << i ? value_of(call, &table[i], &draft, &room) : (struct slice){0};
        if (value.length)
            sqs_reply_any_text(&call->reply, slice_of_string(table[i].name), value);
    }
    sqs_reply_end(&call->reply);
    return true;
}
