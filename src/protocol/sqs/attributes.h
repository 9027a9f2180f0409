/* A queue's attributes as requests and answers have them: one table of their names, ranges and forms. */
#pragma once

#include "protocol/sqs/call.h"
#include "protocol/sqs/settings.h"

/* A queue as it is, or as a request would have it. It borrows from the queue and from the call. */
struct sqs_draft {
    struct slice name;
    const struct queue *queue; /* NULL if it is yet to be made */
    struct sqs_settings settings;
    struct slice documents[SQS_DOCUMENT_COUNT];
};

struct sqs_draft sqs_draft_of(const struct queue *queue, struct slice name);

/* Applies the request's Attributes to the draft, and checks the outcome and the rights that it takes. */
bool sqs_attributes_read(struct sqs_call *call, struct sqs_draft *draft);

/* For a draft that was read: whether its queue has those attributes already. */
bool sqs_attributes_match(struct sqs_call *call, const struct sqs_draft *draft);

/* If it fails, nothing has changed. */
bool sqs_attributes_store(struct sqs_call *call, struct queue *queue, struct sqs_draft *draft);

/* Answers with those in the request's AttributeNames. */
bool sqs_attributes_write(struct sqs_call *call, const struct queue *queue);
