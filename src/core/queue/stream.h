/* A stream is a queue whose one lane keeps what was read, until its retention drops it. Each consumer has a
 * reader of its own, unless it joins a group, whose reader is durable. */
#pragma once

#include "core/queue/queue.h"

enum { STREAM_GROUPS_MAX = 10000 };

extern const struct object_type reader_object_type;

/* The reader for a consumer with these arguments. x-stream-offset places a group only when it is new. */
struct reader *stream_open_reader(struct queue *queue, struct slice arguments, struct error *error);

/* Frees it, and logs nothing. */
void stream_close_reader(struct reader *reader);

/* Drops what is too old or too much. For each run of the queue. */
void stream_retain(struct queue *queue);
