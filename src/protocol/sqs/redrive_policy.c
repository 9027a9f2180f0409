#include "protocol/sqs/redrive_policy.h"

#include "base/json.h"
#include "protocol/sqs/address.h"

enum { RECEIVES_DEFAULT = 10, RECEIVES_MAX = 1000, SOURCES_MAX = 10 };

static bool refuse(struct sqs_call *call, const char *attribute, const char *reason)
{
    return sqs_fail(&call->fault, SQS_INVALID_VALUE, "Value for parameter %s is invalid. Reason: %s",
                    attribute, reason);
}

static bool read_policy(struct sqs_call *call, const json_t *policy, struct sqs_settings *settings)
{
    const json_t *count = json_object_get(policy, "maxReceiveCount");
    int64_t receives = count ? json_integer_value(count) : RECEIVES_DEFAULT;
    struct slice name;
    if (!sqs_name_in_arn(json_slice(json_object_get(policy, "deadLetterTargetArn")), &name))
        return refuse(call, "RedrivePolicy",
                      "It must be a JSON object whose deadLetterTargetArn is a queue's ARN.");
    if ((json_is_string(count) && !slice_to_integer(json_slice(count), &receives)) || receives < 1 ||
        receives > RECEIVES_MAX)
        return refuse(call, "RedrivePolicy", "maxReceiveCount must be from 1 to 1000.");
    struct buffer copy = {0};
    buffer_append(&copy, name);
    settings->dead_letter_queue = sqs_call_keep(call, &copy);
    settings->numbers[SQS_MAX_RECEIVES] = receives;
    return true;
}

bool sqs_read_redrive_policy(struct sqs_call *call, struct slice text, struct sqs_settings *settings)
{
    settings->sets_redrive = true;
    settings->numbers[SQS_MAX_RECEIVES] = 0;
    if (!text.length)
        return true;
    json_t *policy =
        text.length <= SQS_DOCUMENT_MAX ? json_loadb(slice_chars(text), text.length, 0, NULL) : NULL;
    bool is_sound = read_policy(call, policy, settings);
    json_decref(policy);
    return is_sound;
}

struct slice sqs_write_redrive_policy(struct sqs_call *call, const struct sqs_settings *settings)
{
    if (!settings->numbers[SQS_MAX_RECEIVES])
        return (struct slice){0};
    struct slice arn = sqs_arn_of(call, settings->dead_letter_queue);
    json_t *policy = json_pack("{ss% sI}", "deadLetterTargetArn", slice_chars(arn), arn.length,
                               "maxReceiveCount", (json_int_t)settings->numbers[SQS_MAX_RECEIVES]);
    struct buffer text = {0};
    json_write(&text, policy);
    return sqs_call_keep(call, &text);
}

static bool allows(const struct queue *target, struct slice source)
{
    json_t *policy = sqs_document_load(target, SQS_REDRIVE_ALLOW_POLICY);
    struct slice permission = json_slice(json_object_get(policy, "redrivePermission"));
    bool is_allowed = !permission.data || slice_is(permission, "allowAll");
    const json_t *arns = json_object_get(policy, "sourceQueueArns");
    for (size_t i = 0; i < json_array_size(arns); i++) {
        struct slice name;
        is_allowed |=
            sqs_name_in_arn(json_slice(json_array_get(arns, i)), &name) && slice_equal(name, source);
    }
    json_decref(policy);
    return is_allowed;
}

/* Dead letters need the rights that it would take to move them by hand. */
bool sqs_check_dead_letter_queue(struct sqs_call *call, struct slice source,
                                 const struct sqs_settings *settings)
{
    struct error *error = &call->fault.error;
    if (!settings->numbers[SQS_MAX_RECEIVES])
        return true;
    if (!rights_check_queue(&call->client, RIGHT_READ, source, error) ||
        !rights_check_queue(&call->client, RIGHT_WRITE, settings->dead_letter_queue, error))
        return sqs_fail_as_core(&call->fault);
    const struct queue *target = queue_locate(&call->client, settings->dead_letter_queue, error);
    if (!target)
        return refuse(call, "RedrivePolicy", "Dead letter target does not exist.");
    if (sqs_settings_of(target).numbers[SQS_IS_FIFO] != settings->numbers[SQS_IS_FIFO])
        return refuse(call, "RedrivePolicy", "Dead-letter queue must be same type of queue as the source.");
    return allows(target, source) ||
           refuse(call, "RedrivePolicy",
                  "The RedriveAllowPolicy of the dead-letter queue does not allow this queue.");
}

bool sqs_check_redrive_allow_policy(struct sqs_call *call, const json_t *policy)
{
    struct slice permission = json_slice(json_object_get(policy, "redrivePermission"));
    const json_t *arns = json_object_get(policy, "sourceQueueArns");
    size_t count = json_array_size(arns);
    bool is_sound = slice_is(permission, "byQueue")
                        ? count && count <= SOURCES_MAX
                        : !count && (slice_is(permission, "allowAll") || slice_is(permission, "denyAll"));
    for (size_t i = 0; i < count; i++) {
        struct slice name;
        is_sound = is_sound && sqs_name_in_arn(json_slice(json_array_get(arns, i)), &name);
    }
    return is_sound ||
           refuse(call, "RedriveAllowPolicy",
                  "redrivePermission must be allowAll, denyAll, or byQueue with 1 to 10 sourceQueueArns.");
}
