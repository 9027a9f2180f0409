/* The attributes RedrivePolicy, which names a queue's dead-letter queue, and RedriveAllowPolicy, by which
 * that one says which queues may name it. */
#pragma once

#include "protocol/sqs/call.h"
#include "protocol/sqs/settings.h"

/* An empty text takes the policy away. */
bool sqs_read_redrive_policy(struct sqs_call *call, struct slice text, struct sqs_settings *settings);

/* Empty if there is none. It lasts as long as the call. */
struct slice sqs_write_redrive_policy(struct sqs_call *call, const struct sqs_settings *settings);

/* Whether the queue of this name may send its dead letters where the settings say, if they say so. */
bool sqs_check_dead_letter_queue(struct sqs_call *call, struct slice source,
                                 const struct sqs_settings *settings);

bool sqs_check_redrive_allow_policy(struct sqs_call *call, const json_t *policy);
