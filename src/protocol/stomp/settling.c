#include "protocol/stomp/settling.h"

#include "protocol/stomp/tx.h"

/* Leaves `subscription` NULL if that has ended and has nothing left to settle. */
static bool find_delivery(const struct stomp_connection *stomp, struct slice id,
                          struct stomp_subscription **subscription, uint64_t *tag)
{
    struct slice session;
    struct slice middle;
    int64_t number;
    int64_t last;
    if (!slice_cut(&id, '-', &session) || !slice_is(session, stomp->session) ||
        !slice_cut(&id, '-', &middle) || !slice_to_integer(middle, &number) || !slice_to_integer(id, &last) ||
        number < 1 || last < 1 || (uint64_t)number > stomp->last_subscription)
        return false;
    *subscription = map_find_number(&stomp->subscriptions, (uint64_t)number);
    *tag = (uint64_t)last;
    return !*subscription || *tag <= (*subscription)->last_tag;
}

static bool read_outcome(const struct stomp_frame *frame, enum outcome *outcome, struct error *error)
{
    bool requeue = true;
    *outcome = OUTCOME_ACK;
    if (frame->command == STOMP_ACK)
        return true;
    if (!stomp_read_flag(stomp_frame_find(frame, "requeue"), "requeue", &requeue, error))
        return false;
    *outcome = requeue ? OUTCOME_RETURN : OUTCOME_REJECT;
    return true;
}

static struct lease *take_next(struct stomp_subscription *subscription, uint64_t tag)
{
    if (unlikely(subscription->is_unsorted))
        unacked_sort(&subscription->unacked);
    subscription->is_unsorted = false;
    return subscription->mode == STOMP_ACK_CLIENT ? unacked_take_oldest(&subscription->unacked, tag)
                                                  : unacked_take(&subscription->unacked, tag);
}

/* Either header is accepted in every version, since a delivery's ack and message-id are the same. */
static struct slice id_of(const struct stomp_connection *stomp, const struct stomp_frame *frame)
{
    struct slice id = stomp_frame_find(frame, "id");
    struct slice message_id = frame->known[STOMP_MESSAGE_ID];
    return message_id.data && (stomp->version != STOMP_1_2 || !id.data) ? message_id : id;
}

bool stomp_settle(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    struct slice id = id_of(stomp, frame);
    struct stomp_transaction *transaction;
    enum outcome outcome;
    if (!stomp_frame_require(frame, id, stomp->version == STOMP_1_2 ? "id" : "message-id", error) ||
        !read_outcome(frame, &outcome, error) || !stomp_transaction_of(stomp, frame, &transaction, error))
        return false;
    struct stomp_subscription *subscription;
    uint64_t tag;
    if (!find_delivery(stomp, id, &subscription, &tag))
        return error_set(error, ERROR_NOT_FOUND, "%s names '%.*s', which is no message of this connection",
                         stomp_command_name(frame->command), STOMP_QUOTE(id));
    stomp->has_settled |= !transaction;
    if (!subscription)
        return true;
    for (struct lease *lease; (lease = take_next(subscription, tag));) {
        if (transaction)
            stomp_transaction_settle(transaction, subscription, lease, outcome);
        else
            lease_settle(lease, outcome);
    }
    stomp_subscription_tidy(subscription);
    return true;
}
