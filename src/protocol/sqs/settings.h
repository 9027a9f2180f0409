/* A queue's attributes, and where they are kept. Those that the core acts on are overrides of its arguments,
 * so every protocol sees their effect, and the queue can still be declared plainly over AMQP. The others are
 * rows of the queue's table. A queue that SQS did not make has none, and so has the defaults. */
#pragma once

#include <jansson.h>

#include "core/queue/queue.h"

enum {
    SQS_MESSAGE_MAX = 1024 * 1024,
    SQS_DELAY_MAX_S = 900,
    SQS_WAIT_MAX_S = 20,
    SQS_VISIBILITY_MAX_S = 43200
};
enum { SQS_RETENTION_DEFAULT_S = 345600, SQS_RETENTION_MAX_S = 1209600, SQS_DEDUP_WINDOW_MS = 300000 };

#define SQS_FIFO_SUFFIX ".fifo"

/* Durations and times are in seconds. These numbers are stored, up to SQS_STORED_COUNT. */
enum sqs_number {
    SQS_VISIBILITY,
    SQS_DELAY,
    SQS_WAIT,
    SQS_SIZE_LIMIT,
    SQS_DEDUPS_CONTENT,
    SQS_DEDUPS_PER_GROUP,
    SQS_THROUGHPUT_PER_GROUP,
    SQS_CREATED,
    SQS_MODIFIED,
    SQS_STORED_COUNT,
    SQS_RETENTION = SQS_STORED_COUNT,
    SQS_IS_FIFO,
    SQS_MAX_RECEIVES, /* 0 without a redrive policy */
    SQS_NUMBER_COUNT,
};

struct sqs_settings {
    int64_t numbers[SQS_NUMBER_COUNT];
    struct slice dead_letter_queue;    /* good until the queue's arguments change */
    bool sets_retention, sets_redrive; /* for sqs_settings_store */
};

/* With no queue, the defaults. */
struct sqs_settings sqs_settings_of(const struct queue *queue);

/* If it fails, nothing has changed. */
bool sqs_settings_store(struct queue *queue, const struct sqs_settings *settings, struct error *error);

/* What is kept as JSON. */
enum sqs_document { SQS_POLICY, SQS_REDRIVE_ALLOW_POLICY, SQS_TAGS, SQS_DOCUMENT_COUNT };

enum { SQS_DOCUMENT_MAX = 128 * 1024 };

/* Empty if there is none. Good until it is next stored. */
struct slice sqs_document_of(const struct queue *queue, enum sqs_document document);

/* An empty one is deleted. The caller has checked that the tables have room. */
void sqs_document_store(struct queue *queue, enum sqs_document document, struct slice text);

/* The same two for Jansson. The first gives an empty object if there is none. The second checks the size,
 * and deletes it if `value` is NULL. */
json_t *sqs_document_load(const struct queue *queue, enum sqs_document document);
bool sqs_document_save(struct queue *queue, enum sqs_document document, const json_t *value,
                       struct error *error);

bool sqs_has_fifo_suffix(struct slice name);
