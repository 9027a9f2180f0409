/* What the three batch actions share. A bad entry fails only itself; bad ids fail the whole request. */
#pragma once

#include "protocol/sqs/call.h"

enum { SQS_BATCH_MAX = 10 };

struct sqs_batch {
    const struct param *entries[SQS_BATCH_MAX];
    size_t count;
};

/* `element` is what the Query protocol calls an entry. */
bool sqs_batch_read(struct sqs_call *call, const char *element, struct sqs_batch *batch);

/* As an action, for one entry. It writes nothing unless it succeeds. */
typedef bool sqs_entry_fn(struct sqs_call *call, const struct param *entry, void *context);

/* Acts on each entry, and writes the lists Successful and Failed. */
void sqs_batch_run(struct sqs_call *call, const struct sqs_batch *batch, const char *result_element,
                   sqs_entry_fn *act, void *context);
