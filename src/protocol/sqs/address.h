/* How SQS names a queue: by URL or by ARN. Only the last part of either counts, since the access key has
 * chosen the vhost. Those that the broker writes have the host and the region of the request. */
#pragma once

#include "protocol/sqs/call.h"

#define SQS_ACCOUNT "000000000000"

struct queue;

/* From QueueUrl, or else the path. */
bool sqs_queue_name(struct sqs_call *call, struct slice *name);

/* The queue of that name, for one who may know of it: see sqs_may_know. */
struct queue *sqs_find_queue(struct sqs_call *call);

/* The same for one who has this right on it. */
struct queue *sqs_require_queue(struct sqs_call *call, enum right right);

/* Whether the client may send to the queue, or has any right on it. */
bool sqs_may_know(const struct client *client, struct slice name, struct error *error);

/* Takes the core's error for a queue that was looked for. False. */
bool sqs_fail_to_find(struct sqs_call *call);

void sqs_reply_url(struct sqs_call *call, struct slice member, struct slice name);

/* It lasts as long as the call. */
struct slice sqs_arn_of(struct sqs_call *call, struct slice name);

/* False if it is no ARN of a queue. */
bool sqs_name_in_arn(struct slice arn, struct slice *name);
