#include "protocol/stomp/connection.h"

#include "base/text.h"
#include "protocol/peer.h"
#include "protocol/stomp/handshake.h"
#include "protocol/stomp/input.h"
#include "protocol/stomp/sending.h"
#include "protocol/stomp/settling.h"
#include "protocol/stomp/subscribing.h"
#include "protocol/stomp/tx.h"
#include "protocol/stomp/writer.h"

static void leave_broker(struct stomp_connection *stomp)
{
    if (stomp->phase == STOMP_ENDED)
        return;
    stomp->phase = STOMP_ENDED;
    stomp_abort_all(stomp);
    stomp_end_subscriptions(stomp);
    stomp_input_discard(stomp);
    client_close(&stomp->client);
}

static void send_error(struct stomp_connection *stomp, const char *cause, struct slice receipt)
{
    struct connection *connection = stomp->connection;
    struct buffer text = {0};
    buffer_append(&text, slice_of_string(cause));
    text_mend(text.data, text.length);
    if (stomp->phase == STOMP_RUNNING)
        connection_await(connection, broker_barrier(stomp_broker(stomp)));
    connection_send(connection, SLICE("ERROR\n"));
    stomp_write_header(connection, stomp->version, SLICE("message"), buffer_slice(&text));
    if (receipt.data)
        stomp_write_header(connection, stomp->version, SLICE("receipt-id"), receipt);
    connection_send(connection, SLICE("version:1.0,1.1,1.2\ncontent-type:text/plain\n\n"));
    connection_send(connection, buffer_slice(&text));
    connection_send(connection, SLICE("\n\0"));
    connection_end_packet(connection);
    buffer_free(&text);
}

void stomp_connection_fail(struct stomp_connection *stomp, const char *cause, struct slice receipt)
{
    if (stomp->connection->phase != CONNECTION_OPEN)
        return;
    connection_explain(stomp->connection, "%s", cause);
    send_error(stomp, cause, receipt);
    connection_close(stomp->connection);
}

static void send_receipt(struct stomp_connection *stomp, struct slice receipt)
{
    if (stomp->has_settled)
        stomp_promise(stomp, broker_barrier_with_acks(stomp_broker(stomp)));
    stomp->has_settled = false;
    connection_await(stomp->connection, stomp->position);
    uint8_t *at = connection_reserve(stomp->connection,
                                     sizeof "RECEIPT\nreceipt-id:\n\n" + STOMP_ESCAPED_MAX * receipt.length);
    at = stomp_put_value(slice_put(at, SLICE("RECEIPT\nreceipt-id:")), receipt, stomp->version);
    connection_commit(stomp->connection, slice_put(at, SLICE("\n\n\0")));
    connection_end_packet(stomp->connection);
}

static bool disconnect(struct stomp_connection *stomp, UNUSED struct stomp_frame *frame,
                       UNUSED struct error *error)
{
    leave_broker(stomp);
    stomp->has_settled = true; /* if only by taking messages that need no ACK */
    connection_close(stomp->connection);
    return true;
}

static bool connect_again(UNUSED struct stomp_connection *stomp, UNUSED struct stomp_frame *frame,
                          struct error *error)
{
    return error_set(error, ERROR_INVALID, "this connection is connected already");
}

static bool (*const actions[STOMP_COMMAND_COUNT])(struct stomp_connection *stomp, struct stomp_frame *frame,
                                                  struct error *error) = {
    [STOMP_SEND] = stomp_send,           [STOMP_ACK] = stomp_settle,
    [STOMP_NACK] = stomp_settle,         [STOMP_BEGIN] = stomp_begin,
    [STOMP_COMMIT] = stomp_commit,       [STOMP_ABORT] = stomp_abort,
    [STOMP_SUBSCRIBE] = stomp_subscribe, [STOMP_UNSUBSCRIBE] = stomp_unsubscribe,
    [STOMP_DISCONNECT] = disconnect,     [STOMP_CONNECT] = connect_again,
    [STOMP_STOMP] = connect_again,
};

bool stomp_connection_handle(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    if (unlikely(stomp->phase != STOMP_RUNNING))
        return stomp_connect(stomp, frame, error);
    if (!actions[frame->command](stomp, frame, error))
        return false;
    /* The frame may have deleted a queue from under another subscription, and nothing follows an ERROR. */
    if (frame->known[STOMP_RECEIPT].data && !stomp->connection->explained)
        send_receipt(stomp, frame->known[STOMP_RECEIPT]);
    return true;
}

static void evict(struct client *client, const char *reason)
{
    struct stomp_connection *stomp = container_of(client, struct stomp_connection, client);
    stomp_connection_fail(stomp, reason, (struct slice){0});
    leave_broker(stomp);
}

static void describe(const struct client *client, struct client_description *description)
{
    static const char *const protocols[] = {"STOMP 1.0", "STOMP 1.1", "STOMP 1.2"};
    const struct stomp_connection *stomp = container_of(client, struct stomp_connection, client);
    peer_describe(stomp->connection, description);
    description->protocol = protocols[stomp->version];
    description->heartbeat = stomp->beat_in / 1000;
}

static const struct client_adapter adapter = {.evict = evict, .describe = describe};

static void *opened(struct connection *connection, void *service)
{
    struct stomp_connection *stomp = memory_new(struct stomp_connection);
    stomp->connection = connection;
    stomp->service = service;
    client_init(&stomp->client, stomp->service->broker, &adapter);
    stomp->hold =
        (struct hold){.client = &stomp->client, .connection = connection, .resume = stomp_input_resume};
    stomp->subscriptions_by_id.seed = stomp->transactions.seed = stomp_broker(stomp)->hash_seed;
    list_init(&stomp->starved);
    return stomp;
}

static size_t received(void *state, struct slice bytes)
{
    return stomp_input_receive(state, bytes);
}

static void drained(void *state)
{
    struct stomp_connection *stomp = state;
    outlet_wake_all(&stomp->starved);
}

static void stop(void *state)
{
    struct stomp_connection *stomp = state;
    if (stomp->phase == STOMP_RUNNING)
        send_error(stomp, "the broker is shutting down", (struct slice){0});
}

static void closed(void *state)
{
    struct stomp_connection *stomp = state;
    leave_broker(stomp);
    slice_free(&stomp->host);
    free(stomp);
}

const struct protocol stomp_protocol = {
    .name = "STOMP",
    .heartbeat = SLICE_INIT("\n"),
    .has_text_packets = true,
    .opened = opened,
    .received = received,
    .drained = drained,
    .stop = stop,
    .closed = closed,
};
