#include "protocol/stomp/sending.h"

#include "core/publish.h"
#include "protocol/stomp/properties.h"
#include "protocol/stomp/queues.h"
#include "protocol/stomp/subscribing.h"
#include "protocol/stomp/tx.h"

struct message *stomp_compose(struct stomp_connection *stomp, struct stomp_frame *frame, struct slice body,
                              struct error *error)
{
    struct stomp_destination destination;
    if (!stomp_destination_read(&destination, frame, error))
        return NULL;
    if (unlikely(frame->known[STOMP_MESSAGE_ID].data)) {
        error_format(
            error, ERROR_INVALID,
            "SEND must not have the header 'message-id', which is the broker's; use amqp-message-id");
        return NULL;
    }
    struct slice *reply_to = &frame->known[STOMP_REPLY_TO];
    if (slice_starts_with(*reply_to, SLICE(STOMP_TEMP_QUEUE_PREFIX)) &&
        !stomp_subscribe_to_replies(stomp, *reply_to, reply_to, error))
        return NULL;

    struct message_parts parts = {.exchange = destination.exchange, .key = destination.key, .body = body};
    if (!stomp_properties_read(frame, &parts.properties, error))
        return NULL;
    return message_create(&stomp_broker(stomp)->pool, &parts, error);
}

bool stomp_send(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    struct stomp_transaction *transaction;
    struct slice destination = frame->known[STOMP_DESTINATION];
    if (!stomp_transaction_of(stomp, frame, &transaction, error))
        return false;
    /* Only now, because a queue could have gone while a large body was arriving. */
    if (stomp_destination_declares(destination) &&
        !stomp_queue_ensure(stomp, frame, message_key(frame->message), error))
        return false;
    if (transaction)
        return stomp_transaction_publish(stomp, transaction, frame->message, error);

    struct publish_result result;
    if (!publish_message(&stomp->client, frame->message, (struct slice){0}, &result, error))
        return false;
    if (unlikely(result.refused))
        return error_set(error, ERROR_LIMIT,
                         "a queue of '%.*s' is full and refused the message; send it again later",
                         STOMP_QUOTE(destination));
    stomp_promise(stomp, result.position);
    if (unlikely(result.slow_down))
        hold_slow_down(&stomp->hold);
    return true;
}
