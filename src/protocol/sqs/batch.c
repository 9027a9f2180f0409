#include "protocol/sqs/batch.h"

#include "protocol/sqs/text.h"

static bool check_ids(struct sqs_call *call, const struct sqs_batch *batch)
{
    struct slice ids[SQS_BATCH_MAX];
    for (size_t i = 0; i < batch->count; i++) {
        ids[i] = param_text(batch->entries[i], "Id");
        if (!sqs_is_word(ids[i]))
            return sqs_fail(
                &call->fault, SQS_INVALID_BATCH_ID,
                "A batch entry id can only contain alphanumeric characters, hyphens and underscores. "
                "It can be at most 80 letters long.");
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (slice_equal(ids[earlier], ids[i]))
                return sqs_fail(&call->fault, SQS_BATCH_IDS_NOT_DISTINCT, "Id %.*s repeated.",
                                SLICE_ARGS(ids[i]));
        }
    }
    return true;
}

bool sqs_batch_read(struct sqs_call *call, const char *element, struct sqs_batch *batch)
{
    struct param_walk walk = params_walk(&call->params, call->input, "Entries", element);
    batch->count = 0;
    for (const struct param *entry; (entry = param_next_item(&walk)); batch->count++) {
        if (batch->count < SQS_BATCH_MAX)
            batch->entries[batch->count] = entry;
    }
    if (!batch->count)
        return sqs_fail(&call->fault, SQS_EMPTY_BATCH, "There should be at least one %s in the request.",
                        element);
    if (batch->count > SQS_BATCH_MAX)
        return sqs_fail(&call->fault, SQS_TOO_MANY_ENTRIES,
                        "Maximum number of entries per request are %d. You have sent %zu.", SQS_BATCH_MAX,
                        batch->count);
    return check_ids(call, batch);
}

struct failure {
    struct slice id;
    struct sqs_fault fault;
};

static void write_failure(struct sqs_reply *reply, const struct failure *failure)
{
    sqs_reply_begin_structure(reply, SLICE(""));
    sqs_reply_text(reply, SLICE("Id"), failure->id);
    sqs_reply_boolean(reply, SLICE("SenderFault"), sqs_blames_sender(failure->fault.code));
    sqs_reply_string(reply, SLICE("Code"), sqs_codes[failure->fault.code].query);
    sqs_reply_any_text(reply, SLICE("Message"), slice_of_string(failure->fault.error.text));
    sqs_reply_end(reply);
}

void sqs_batch_run(struct sqs_call *call, const struct sqs_batch *batch, const char *result_element,
                   sqs_entry_fn *act, void *context)
{
    struct sqs_reply *reply = &call->reply;
    struct failure failures[SQS_BATCH_MAX];
    size_t failed = 0;
    sqs_reply_begin_list(reply, SLICE("Successful"), result_element);
    for (size_t i = 0; i < batch->count; i++) {
        struct slice id = param_text(batch->entries[i], "Id");
        sqs_reply_begin_structure(reply, SLICE(""));
        if (act(call, batch->entries[i], context))
            sqs_reply_text(reply, SLICE("Id"), id);
        else
            failures[failed++] = (struct failure){id, call->fault};
        sqs_reply_end(reply);
    }
    sqs_reply_end(reply);
    sqs_reply_begin_list(reply, SLICE("Failed"), "BatchResultErrorEntry");
    for (size_t i = 0; i < failed; i++)
        write_failure(reply, &failures[i]);
    sqs_reply_end(reply);
}
