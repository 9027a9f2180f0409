/* Queues, as clients declare, find, purge and delete them. A `struct queue *` is good until the next call
 * that may delete a queue, so keep its name instead. */
#pragma once

#include "core/client.h"

struct queue;

struct queue_declaration {
    struct slice name;      /* empty: the broker makes one up */
    struct slice arguments; /* valid fields */
    bool durable, exclusive, auto_delete;
};

/* Creates the queue, or checks that the one of that name is equivalent. */
struct queue *queue_declare(struct client *client, const struct queue_declaration *declaration,
                            struct error *error);

/* queue_declare does this first: gives a durable queue that names no type the vhost's default, unless it
 * exists from before there was one. The declaration may then borrow from `arguments`, an empty buffer. */
void queue_apply_default_type(const struct vhost *vhost, struct queue_declaration *declaration,
                              struct buffer *arguments);

/* A queue for direct replies, with a name that cannot be guessed. It goes with its one consumer.
 * Anyone may declare that name, which finds the queue or fails with ERROR_NOT_FOUND. */
struct queue *queue_declare_for_replies(struct client *client, struct error *error);

/* ERROR_NOT_FOUND, or ERROR_LOCKED if it is another client's. */
struct queue *queue_locate(const struct client *client, struct slice name, struct error *error);

/* The same for a queue that is to be read: first of all, the client must have that right. */
struct queue *queue_require(const struct client *client, struct slice name, struct error *error);

/* The same, but one that is missing is declared, durable and with no arguments. */
struct queue *queue_require_or_declare(struct client *client, struct slice name, struct error *error);

/* A passive declaration needs no permission, and counts as using the queue. */
struct queue *queue_declare_passive(const struct client *client, struct slice name, struct error *error);

/* Both give the number of messages that they discarded. Deleting a queue that does not exist succeeds. */
bool queue_purge(struct client *client, struct slice name, uint64_t *count, struct error *error);
bool queue_delete(struct client *client, struct slice name, bool if_unused, bool if_empty, uint64_t *count,
                  struct error *error);

struct slice queue_name(const struct queue *queue);

/* Messages that are waiting for a consumer: not those that are delivered, delayed or waiting for a retry. */
uint64_t queue_ready_count(const struct queue *queue);

uint32_t queue_consumer_count(const struct queue *queue);
