#include "protocol/stomp/tx.h"

#include <inttypes.h>

#include "core/transaction.h"

struct stomp_transaction {
    struct slice name;
    struct transaction core;
    ARRAY_OF(struct stomp_subscription *) sources; /* of each of the core's settlements */
};

static struct stomp_transaction *find(const struct stomp_connection *stomp, struct slice name)
{
    return map_find(&stomp->transactions, name, struct stomp_transaction, name);
}

bool stomp_transaction_of(const struct stomp_connection *stomp, const struct stomp_frame *frame,
                          struct stomp_transaction **transaction, struct error *error)
{
    struct slice name = frame->known[STOMP_TRANSACTION];
    *transaction = name.data ? find(stomp, name) : NULL;
    return *transaction || !name.data ||
           error_set(error, ERROR_NOT_FOUND, "there is no transaction '%.*s'; send BEGIN first",
                     STOMP_QUOTE(name));
}

bool stomp_commit_publishes(const struct stomp_connection *stomp, const struct stomp_frame *frame)
{
    const struct stomp_transaction *transaction = find(stomp, frame->known[STOMP_TRANSACTION]);
    return transaction && transaction->core.publishes.count > 0;
}

bool stomp_begin(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    struct slice name = frame->known[STOMP_TRANSACTION];
    if (!stomp_frame_require(frame, name, "transaction", error))
        return false;
    if (name.length > STOMP_TRANSACTION_NAME_MAX)
        return error_set(error, ERROR_LIMIT, "the name of a transaction may have at most %d bytes",
                         STOMP_TRANSACTION_NAME_MAX);
    if (find(stomp, name))
        return error_set(error, ERROR_CONFLICT, "transaction '%.*s' is open already", STOMP_QUOTE(name));
    if (stomp->transactions.count == STOMP_TRANSACTIONS_MAX)
        return error_set(error, ERROR_LIMIT,
                         "a connection may have at most %d open transactions; commit or abort some",
                         STOMP_TRANSACTIONS_MAX);
    struct stomp_transaction *transaction = memory_new(struct stomp_transaction);
    transaction->name = slice_copy(name);
    map_add(&stomp->transactions, &transaction->name);
    return true;
}

bool stomp_transaction_publish(struct stomp_connection *stomp, struct stomp_transaction *transaction,
                               struct message *message, struct error *error)
{
    uint64_t before = transaction->core.bytes;
    if (!transaction_publish(&transaction->core, &stomp->client, message, (struct slice){0}, false, error))
        return false;
    stomp->uncommitted_bytes += transaction->core.bytes - before;
    uint64_t limit = transaction_bytes_max(stomp_broker(stomp));
    return stomp->uncommitted_bytes <= limit ||
           error_set(error, ERROR_LIMIT,
                     "the open transactions of a connection may hold at most %" PRIu64 " MiB; commit sooner",
                     limit / MiB);
}

void stomp_transaction_settle(struct stomp_transaction *transaction, struct stomp_subscription *subscription,
                              struct lease *lease, enum outcome outcome)
{
    transaction_settle(&transaction->core, lease, outcome);
    array_push(&transaction->sources, subscription);
    subscription->uncommitted++;
}

/* Ending */

static void free_transaction(struct stomp_transaction *transaction)
{
    for (size_t i = 0; i < transaction->sources.count; i++) {
        transaction->sources.items[i]->uncommitted--;
        stomp_subscription_tidy(transaction->sources.items[i]);
    }
    free(transaction->sources.items);
    slice_free(&transaction->name);
    free(transaction);
}

/* The core gives the leases back in the order in which it got them. */
static void restore_lease(void *context, struct lease *lease)
{
    struct stomp_subscription ***next = context;
    struct stomp_subscription *subscription = *(*next)++;
    unacked_add(&subscription->unacked, lease->tag, lease);
    subscription->is_unsorted = true;
}

static void roll_back(struct stomp_transaction *transaction)
{
    struct stomp_subscription **next = transaction->sources.items;
    transaction_rollback(&transaction->core, restore_lease, &next);
    free_transaction(transaction);
}

/* Takes the transaction that the frame names out of the connection. */
static struct stomp_transaction *take(struct stomp_connection *stomp, const struct stomp_frame *frame,
                                      struct error *error)
{
    struct stomp_transaction *transaction;
    if (!stomp_frame_require(frame, frame->known[STOMP_TRANSACTION], "transaction", error) ||
        !stomp_transaction_of(stomp, frame, &transaction, error))
        return NULL;
    assert(transaction);
    map_remove(&stomp->transactions, &transaction->name);
    stomp->uncommitted_bytes -= transaction->core.bytes;
    return transaction;
}

bool stomp_commit(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    struct stomp_transaction *transaction = take(stomp, frame, error);
    if (!transaction)
        return false;
    struct publish_result result;
    if (!transaction_commit(&transaction->core, &stomp->client, NULL, NULL, &result, error)) {
        roll_back(transaction);
        return false;
    }
    stomp_promise(stomp, result.position);
    stomp->has_settled |= transaction->sources.count > 0;
    free_transaction(transaction);
    if (result.slow_down)
        hold_slow_down(&stomp->hold);
    return true;
}

bool stomp_abort(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    struct stomp_transaction *transaction = take(stomp, frame, error);
    if (transaction)
        roll_back(transaction);
    return transaction != NULL;
}

void stomp_abort_all(struct stomp_connection *stomp)
{
    struct stomp_transaction *transaction;
    map_each (transaction, &stomp->transactions)
        roll_back(transaction);
    map_free(&stomp->transactions);
}
