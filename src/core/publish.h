/* Publishing: checks a message, routes it and adds it to its queues. */
#pragma once

#include "core/client.h"
#include "core/message/message.h"
#include "core/routing/exchange.h"

struct publish_result {
    uint64_t position; /* confirm it, or refuse it, once this is durable */
    bool routed;       /* it matched a queue */
    bool refused;      /* a queue was full; the others have it */
    bool withheld;     /* the inspector has kept it from some or all of its destinations */
    bool slow_down;    /* the disk is behind: publish no more until client_wait calls back */
};

/* For a protocol that knows the size of a body before it has it. ERROR_LIMIT. */
bool publish_check_size(const struct client *client, uint64_t body_length, struct error *error);

/* Publishes to the exchange that the message names. The caller keeps its reference.
 * `reply_queue` is the name of the publisher's queue for direct replies, or empty.
 * If it fails, nothing was queued. Consumers get the message later in the turn. */
bool publish_message(struct client *client, struct message *message, struct slice reply_queue,
                     struct publish_result *result, struct error *error);

/* The same in two steps, for transactions. The first makes every check that does not depend on the route,
 * and returns a new reference to the message as it is to be routed. */
struct message *publish_prepare(struct client *client, struct message *message, struct slice reply_queue,
                                struct error *error);
struct publish_result publish_prepared(struct exchange *exchange, struct message *message);

/* publish_prepared counts a message that the inspector refuses as `refused`. This fails instead, with the
 * reason. For `clearance`, and to ask beforehand, see inspection.h. */
bool publish_cleared(struct exchange *exchange, struct message *message, uint64_t clearance,
                     struct publish_result *result, struct error *error);

/* The message's exchange, if there is one and the client may publish this message to it. */
struct exchange *publish_find_exchange(struct client *client, const struct message *message,
                                       struct error *error);

/* Whether the queue has seen the message's id within its x-dedup-window. */
struct queue;
bool publish_is_duplicate(const struct queue *queue, const struct message *message);

/* For a protocol that answers a duplicate as it answered the original. A note is kept with the id of a
 * message that was just published, if there is room. For a duplicate, it is that note, or else empty. */
void publish_keep_note(struct queue *queue, const struct message *message, struct slice note);
struct slice publish_find_note(const struct queue *queue, const struct message *message);

/* Forgets every id that the queue has seen. */
void publish_forget_ids(struct queue *queue);
