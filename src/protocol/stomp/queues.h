/* The queues behind destinations, declared and bound as a frame's headers say. */
#pragma once

#include "core/queue/declare.h"
#include "protocol/stomp/connection.h"
#include "protocol/stomp/destination.h"

/* For a SEND to /queue/NAME: declares the queue if it is missing, or if the frame says what it must be. */
bool stomp_queue_ensure(struct stomp_connection *stomp, const struct stomp_frame *frame, struct slice name,
                        struct error *error);

/* The queue that a SUBSCRIBE reads. `is_new` says that this call has created it. */
struct queue *stomp_queue_open(struct stomp_connection *stomp, const struct stomp_frame *frame,
                               const struct stomp_destination *destination, bool *is_new,
                               struct error *error);

/* The queue that collects the replies for a /temp-queue/ name. */
struct queue *stomp_queue_for_replies(struct stomp_connection *stomp, struct error *error);

/* The selector of a SUBSCRIBE, as the argument of a consumer or a binding. Writes nothing if it has none. */
void stomp_put_selector(struct buffer *arguments, const struct stomp_frame *frame);

/* Reads `durable`, or its older name `persistent`. */
bool stomp_read_durable(const struct stomp_frame *frame, bool *durable, struct error *error);

struct stomp_queue_name {
    char text[64];
};

/* The name of the queue of a durable subscription to an exchange. It may be written into `made`. */
struct slice stomp_durable_name(const struct stomp_frame *frame, struct stomp_queue_name *made);

/* Deletes the queue if there is one. */
bool stomp_queue_delete(struct stomp_connection *stomp, struct slice name, struct error *error);
