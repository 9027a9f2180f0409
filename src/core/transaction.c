/* A commit makes all its changes within one call, so they are in one record of the log. */
#include "core/transaction.h"

#include <inttypes.h>

#include "core/inspection.h"
#include "core/queue/queue.h"
#include "core/table.h"

APART bool transaction_publish(struct transaction *transaction, struct client *client,
                               struct message *message, struct slice reply_queue, bool mandatory,
                               struct error *error)
{
    uint64_t limit = transaction_bytes_max(client->broker);
    if (transaction->publishes.count >= TRANSACTION_STEPS_MAX || transaction->bytes + message->size > limit)
        return error_set(error, ERROR_LIMIT,
                         "a transaction may publish at most %d messages and %" PRIu64 " MiB; commit sooner",
                         TRANSACTION_STEPS_MAX, limit / MiB);
    message = publish_prepare(client, message, reply_queue, error);
    if (!message)
        return false;
    uint64_t clearance = 0;
    if (unlikely(client->vhost->inspector) &&
        !inspection_admits(exchange_find(client->vhost, message_exchange(message)), message, &clearance,
                           error)) {
        message_release(message);
        return false;
    }
    array_push(&transaction->publishes, (struct transaction_publish){message, mandatory, clearance});
    transaction->bytes += message->size;
    return true;
}

void transaction_settle(struct transaction *transaction, struct lease *lease, enum outcome outcome)
{
    array_push(&transaction->settlements, (struct transaction_settlement){lease, outcome});
}

/* What a commit would do, found out without doing it. */
struct rehearsal {
    ARRAY_OF(struct queue *) limited; /* queues whose pending counts are in use */
    bool is_logged;
};

static bool rehearse_arrival(struct rehearsal *rehearsal, struct queue *queue, struct message *message,
                             struct error *error)
{
    rehearsal->is_logged |= queue_keeps(queue, &(struct arrival){.message = message});
    if (publish_is_duplicate(queue, message))
        return true;
    if (queue->settings.dedup_window != UNLIMITED && !table_check_room(queue->broker, 0, error))
        return false;
    if (queue->settings.overflow == OVERFLOW_DROP_HEAD)
        return true;
    if (queue->pending_count++ == 0)
        array_push(&rehearsal->limited, queue);
    queue->pending_bytes += message->body_length;
    return !queue_would_overflow(queue, queue->pending_count, queue->pending_bytes) ||
           error_set(error, ERROR_LIMIT, "queue '%.*s' is full, so nothing of the transaction was committed",
                     SLICE_ARGS(queue->name));
}

static bool rehearse_publish(struct rehearsal *rehearsal, struct client *client,
                             const struct transaction_publish *step, struct error *error)
{
    struct inspection inspection = {publish_find_exchange(client, step->message, error), step->message,
                                    .clearance = step->clearance};
    bool ok = inspection.exchange && inspection_run(&inspection, error);
    for (size_t i = 0; ok && i < inspection.route.count; i++)
        ok = rehearse_arrival(rehearsal, inspection.route.queues[i], step->message, error);
    for (size_t i = 0; ok && i < inspection.diversions.count; i++) {
        struct diversion diversion = inspection.diversions.items[i];
        ok = rehearse_arrival(rehearsal, diversion.queue, diversion.message, error);
    }
    inspection_free(&inspection);
    return ok;
}

static bool rehearse(const struct transaction *transaction, struct client *client, bool *is_logged,
                     struct error *error)
{
    struct rehearsal rehearsal = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < transaction->publishes.count; i++)
        ok = rehearse_publish(&rehearsal, client, &transaction->publishes.items[i], error);
    for (size_t i = 0; i < rehearsal.limited.count; i++)
        rehearsal.limited.items[i]->pending_count = rehearsal.limited.items[i]->pending_bytes = 0;
    free(rehearsal.limited.items);
    for (size_t i = 0; i < transaction->settlements.count; i++)
        rehearsal.is_logged |= transaction->settlements.items[i].lease->claim.durable;
    *is_logged = rehearsal.is_logged;
    return ok;
}

static void empty(struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->publishes.count; i++)
        message_release(transaction->publishes.items[i].message);
    free(transaction->publishes.items);
    free(transaction->settlements.items);
    *transaction = (struct transaction){0};
}

bool transaction_commit(struct transaction *transaction, struct client *client,
                        transaction_unroutable_fn *unroutable, void *context, struct publish_result *result,
                        struct error *error)
{
    struct broker *broker = client->broker;
    bool is_logged;
    broker_dispatch(broker);
    if (!rehearse(transaction, client, &is_logged, error))
        return false;

    /* Its transient messages wait for the record too, or a consumer could see half of a transaction. */
    if (is_logged) {
        journal_begin(&broker->journal, OP_LAST_ID, broker->objects.last_id);
        broker->transaction_position = journal_raise_barrier(&broker->journal);
    }
    broker->in_transaction = true;
    *result = (struct publish_result){.position = broker->transaction_position};
    for (size_t i = 0; i < transaction->publishes.count; i++) {
        struct transaction_publish step = transaction->publishes.items[i];
        struct exchange *exchange = exchange_find(client->vhost, message_exchange(step.message));
        struct publish_result own;
        bool published = publish_cleared(exchange, step.message, step.clearance, &own, error);
        assert(published && !own.refused);
        result->position = max_u64(result->position, own.position);
        result->slow_down |= own.slow_down;
        if (step.mandatory && !own.routed)
            unroutable(context, step.message);
    }
    for (size_t i = 0; i < transaction->settlements.count; i++)
        lease_settle(transaction->settlements.items[i].lease, transaction->settlements.items[i].outcome);
    broker->in_transaction = false;
    broker->transaction_position = 0;
    empty(transaction);
    return true;
}

void transaction_rollback(struct transaction *transaction,
                          void (*restore)(void *context, struct lease *lease), void *context)
{
    for (size_t i = 0; i < transaction->settlements.count; i++)
        restore(context, transaction->settlements.items[i].lease);
    empty(transaction);
}
