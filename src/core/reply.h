/* A reply address is a name that is published to as if it were a queue's, by any protocol. There is no such
 * queue: the message goes to whoever made the address up. Knowing it is all the permission that is needed. */
#pragma once

#include "core/message/message.h"

/* With letters, digits and dashes alone, and at most 80 of them, an address is a queue's name in SQS too. */
#define REPLY_ADDRESS_PREFIX "amq-reply-"

struct vhost;

enum reply_fate {
    REPLY_UNKNOWN, /* there is no such address, or no longer */
    REPLY_TAKEN,   /* its effects, if it has any, are in the open record */
    REPLY_REFUSED, /* there is no room for it now; never within a transaction */
};

/* Embed it, and put it into the broker's `reply_taker`. */
struct reply_taker {
    /* Called from within a publish, whose key is the address. It may add messages to queues. */
    enum reply_fate (*take)(struct reply_taker *taker, struct vhost *vhost, const struct message *reply);
};

static inline bool reply_is_address(struct slice name)
{
    return slice_starts_with(name, SLICE(REPLY_ADDRESS_PREFIX));
}

static inline bool reply_is_addressed(const struct message *message)
{
    return !message->exchange_length && reply_is_address(message_key(message));
}
