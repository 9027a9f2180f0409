/* Publishes and settlements that take effect together or not at all, through a crash too. */
#pragma once

#include "core/publish.h"
#include "core/queue/lease.h"

enum { TRANSACTION_STEPS_MAX = 1000000, TRANSACTION_BYTES_AT_LEAST = 64 << 20 };

struct transaction_publish {
    struct message *message;
    bool mandatory;
    uint64_t clearance; /* see inspection.h */
};

struct transaction_settlement {
    struct lease *lease;
    enum outcome outcome;
};

/* Zeroed, it is empty; it is so again after a commit or a rollback. */
struct transaction {
    ARRAY_OF(struct transaction_publish) publishes;
    ARRAY_OF(struct transaction_settlement) settlements;
    uint64_t bytes;
};

static inline uint64_t transaction_bytes_max(const struct broker *broker)
{
    return max_u64(2 * broker->options.max_message_size, TRANSACTION_BYTES_AT_LEAST);
}

/* As publish_message, but held back. ERROR_LIMIT past TRANSACTION_STEPS_MAX messages or
 * transaction_bytes_max. */
bool transaction_publish(struct transaction *transaction, struct client *client, struct message *message,
                         struct slice reply_queue, bool mandatory, struct error *error);

/* Takes over the lease. */
void transaction_settle(struct transaction *transaction, struct lease *lease, enum outcome outcome);

typedef void transaction_unroutable_fn(void *context, struct message *message);

/* Calls `unroutable` for each mandatory message that reached no queue. Answer once `result->position` is
 * durable. If an exchange has gone or a queue has no room, it fails, and the transaction stays as it was. */
bool transaction_commit(struct transaction *transaction, struct client *client,
                        transaction_unroutable_fn *unroutable, void *context, struct publish_result *result,
                        struct error *error);

/* Discards the messages, and hands the leases back to the caller, still unsettled, through `restore`. */
void transaction_rollback(struct transaction *transaction,
                          void (*restore)(void *context, struct lease *lease), void *context);
