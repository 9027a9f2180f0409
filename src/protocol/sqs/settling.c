/* Deleting messages, and changing their visibility. A receipt handle is the core's receipt. */
#include "core/queue/receipt.h"
#include "protocol/sqs/actions.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/batch.h"
#include "protocol/sqs/settings.h"

struct settling {
    struct queue *queue;
    bool is_fifo;
};

static bool fail_invalid(struct sqs_call *call, struct slice handle)
{
    return sqs_fail(&call->fault, SQS_INVALID_RECEIPT,
                    "The input receipt handle \"%.*s\" is not a valid receipt handle for this queue.",
                    (int)min_u64(handle.length, 256), slice_chars(handle));
}

/* A FIFO queue takes no handle whose time has run out. */
static bool inspect(struct sqs_call *call, const struct settling *settling, struct slice handle,
                    struct receipt_status *status)
{
    if (!receipt_inspect(settling->queue, handle, status))
        return fail_invalid(call, handle);
    return !settling->is_fifo || status->is_running || status->is_settled ||
           sqs_fail_value(&call->fault, "ReceiptHandle", handle, "The receipt handle has expired.");
}

/* As in AWS, it succeeds with an old handle, though a message that was received again then stays. */
static bool delete_one(struct sqs_call *call, const struct param *entry, void *context)
{
    const struct settling *settling = context;
    struct slice handle;
    struct receipt_status status;
    if (!param_require(entry, "ReceiptHandle", &handle, &call->fault) ||
        (settling->is_fifo && !inspect(call, settling, handle, &status)))
        return false;
    enum receipt_answer answer = receipt_ack(settling->queue, handle);
    /* Another protocol may have settled it, with an acknowledgement that nobody has waited for yet. */
    if (answer == RECEIPT_EXPIRED)
        broker_barrier_with_acks(call->broker);
    return answer != RECEIPT_INVALID || fail_invalid(call, handle);
}

static bool change_visibility(struct sqs_call *call, const struct param *entry, void *context)
{
    const struct settling *settling = context;
    struct sqs_fault *fault = &call->fault;
    struct slice handle, text;
    struct receipt_status status;
    int64_t seconds = 0;
    if (!param_require(entry, "ReceiptHandle", &handle, fault) ||
        !param_require(entry, "VisibilityTimeout", &text, fault) ||
        !param_integer(entry, "VisibilityTimeout", 0, SQS_VISIBILITY_MAX_S, &seconds, fault) ||
        !inspect(call, settling, handle, &status))
        return false;
    if (status.is_running && status.delivered_at &&
        (broker_now(call->broker) - status.delivered_at) / 1000 + seconds > SQS_VISIBILITY_MAX_S)
        return sqs_fail_value(fault, "VisibilityTimeout", text,
                              "Total VisibilityTimeout for the message is beyond the limit [43200 seconds]");
    return receipt_renew(settling->queue, handle, seconds * 1000) == RECEIPT_ACCEPTED ||
           sqs_fail_value(fault, "ReceiptHandle", handle,
                          "Message does not exist or is not available for visibility timeout change.");
}

static bool begin(struct sqs_call *call, struct settling *settling)
{
    settling->queue = sqs_require_queue(call, RIGHT_READ);
    settling->is_fifo = sqs_settings_of(settling->queue).numbers[SQS_IS_FIFO];
    return settling->queue != NULL;
}

static bool settle_batch(struct sqs_call *call, const char *element, const char *result_element,
                         sqs_entry_fn *act)
{
    struct settling settling;
    struct sqs_batch batch;
    if (!begin(call, &settling) || !sqs_batch_read(call, element, &batch))
        return false;
    sqs_batch_run(call, &batch, result_element, act, &settling);
    return true;
}

bool sqs_delete_message(struct sqs_call *call)
{
    struct settling settling;
    return begin(call, &settling) && delete_one(call, call->input, &settling);
}

bool sqs_delete_message_batch(struct sqs_call *call)
{
    return settle_batch(call, "DeleteMessageBatchRequestEntry", "DeleteMessageBatchResultEntry", delete_one);
}

bool sqs_change_message_visibility(struct sqs_call *call)
{
    struct settling settling;
    return begin(call, &settling) && change_visibility(call, call->input, &settling);
}

bool sqs_change_message_visibility_batch(struct sqs_call *call)
{
    return settle_batch(call, "ChangeMessageVisibilityBatchRequestEntry",
                        "ChangeMessageVisibilityBatchResultEntry", change_visibility);
}
