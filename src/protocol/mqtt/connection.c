#include "protocol/mqtt/connection.h"

#include "net/recognise.h"
#include "protocol/mqtt/sending.h"
#include "protocol/peer.h"

/* CONNECT has at most five long strings, besides its properties. */
enum { CONNECT_SIZE_MAX = 512 * KiB };

/* Ending */

static void leave_broker(struct mqtt_connection *mqtt)
{
    if (mqtt->phase == MQTT_ENDED)
        return;
    mqtt->phase = MQTT_ENDED;
    session_leave(&mqtt->subscriber);
    hold_discard(&mqtt->hold);
    client_close(&mqtt->client);
}

void mqtt_connection_end(struct mqtt_connection *mqtt)
{
    connection_close(mqtt->connection);
    leave_broker(mqtt);
}

void mqtt_connection_fail(struct mqtt_connection *mqtt, const struct mqtt_fault *fault)
{
    if (mqtt->phase == MQTT_ENDED)
        return;
    if (mqtt->client.id.length)
        connection_explain(mqtt->connection, "client id '%.*s': %s",
                           (int)min_u64(mqtt->client.id.length, 128), slice_chars(mqtt->client.id),
                           fault->error.text);
    else
        connection_explain(mqtt->connection, "%s", fault->error.text);
    mqtt_send_fault(mqtt, fault);
    mqtt_connection_end(mqtt);
}

static void dismiss(struct mqtt_connection *mqtt, enum mqtt_reason code, const char *reason)
{
    struct mqtt_fault fault = {.reason = code};
    error_format(&fault.error, ERROR_DENIED, "%s", reason);
    mqtt_connection_fail(mqtt, &fault);
}

/* Input */

static bool handle_ping(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                        struct mqtt_fault *fault)
{
    if (packet->body.length)
        return mqtt_fail_malformed(fault, packet->type);
    connection_send(mqtt->connection, mqtt_protocol.heartbeat);
    return true;
}

/* Acknowledgements can end an alarm, and depend on nothing that is set aside. */
static bool must_hold(const struct mqtt_connection *mqtt, enum mqtt_type type)
{
    if (type == MQTT_PUBLISH)
        return hold_applies(&mqtt->hold);
    return mqtt->hold.blocked && type != MQTT_PUBACK && type != MQTT_PUBREC && type != MQTT_PUBCOMP &&
           type != MQTT_PINGREQ;
}

/* MQTT 3.1 marks any packet that it sends again as a duplicate, and is strict about no other flag. */
static bool check_flags(const struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                        struct mqtt_fault *fault)
{
    return packet->flags == mqtt_fixed_flags(packet->type) || mqtt->version == MQTT_3_1 ||
           mqtt_fail(fault, MQTT_MALFORMED, "%s has the flags %u, not %u", mqtt_type_name(packet->type),
                     packet->flags, mqtt_fixed_flags(packet->type));
}

static bool handle(struct mqtt_connection *mqtt, const struct mqtt_packet *packet, struct mqtt_fault *fault)
{
    if (unlikely(mqtt->phase != MQTT_RUNNING))
        return mqtt_handle_connect(mqtt, packet, fault);
    if (unlikely(must_hold(mqtt, packet->type))) {
        hold_add(&mqtt->hold, packet->whole);
        return true;
    }
    if (likely(packet->type == MQTT_PUBLISH))
        return mqtt_handle_publish(mqtt, packet, fault);
    if (!check_flags(mqtt, packet, fault))
        return false;
    switch (packet->type) {
    case MQTT_PUBACK:
    case MQTT_PUBREC:
    case MQTT_PUBREL:
    case MQTT_PUBCOMP:
        return mqtt_handle_receipt(mqtt, packet, fault);
    case MQTT_SUBSCRIBE:
    case MQTT_UNSUBSCRIBE:
        return mqtt_handle_filters(mqtt, packet, fault);
    case MQTT_PINGREQ:
        return handle_ping(mqtt, packet, fault);
    case MQTT_DISCONNECT:
        return mqtt_handle_disconnect(mqtt, packet, fault);
    default:
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "a client that is connected may not send %s",
                         mqtt_type_name(packet->type));
    }
}

static void refuse_length(struct mqtt_connection *mqtt, const struct mqtt_packet *packet)
{
    struct mqtt_fault fault = {.reason = MQTT_TOO_LARGE};
    error_format(&fault.error, ERROR_LIMIT, "%s takes %zu bytes, and the limit is %u%s",
                 mqtt_type_name(packet->type), packet->whole.length, mqtt->incoming_size_max,
                 mqtt->phase == MQTT_RUNNING ? "; see --max-message-size" : "");
    mqtt_connection_fail(mqtt, &fault);
}

static size_t received(void *state, struct slice bytes)
{
    struct mqtt_connection *mqtt = state;
    if (unlikely(mqtt->phase == MQTT_AWAITS_CONNECT) && bytes.length && bytes.data[0] != MQTT_CONNECT << 4) {
        connection_explain(mqtt->connection,
                           "it speaks %s, but this port is for MQTT, which begins with CONNECT",
                           recognise_protocol(bytes));
        mqtt_connection_end(mqtt);
    }
    struct slice rest = bytes;
    struct mqtt_fault fault;
    while (connection_is_reading(mqtt->connection)) {
        struct mqtt_packet packet;
        enum mqtt_packet_status status = mqtt_packet_peek(rest, mqtt->incoming_size_max, &packet);
        fault.reason = MQTT_SUCCESS;
        if (status == MQTT_PACKET_PARTIAL)
            break;
        if (unlikely(status == MQTT_PACKET_BAD_LENGTH))
            dismiss(mqtt, MQTT_MALFORMED, "the length of a packet takes more than four bytes");
        else if (unlikely(status == MQTT_PACKET_TOO_LARGE))
            refuse_length(mqtt, &packet);
        else if (unlikely(!handle(mqtt, &packet, &fault)))
            mqtt_connection_fail(mqtt, &fault);
        else if (likely(mqtt->phase != MQTT_AWAITS_LOGIN))
            rest = slice_after(rest, packet.whole.length);
    }
    return bytes.length - rest.length;
}

/* What the core calls */

static struct mqtt_connection *of_subscriber(struct subscriber *subscriber)
{
    return container_of(subscriber, struct mqtt_connection, subscriber);
}

static bool has_room(struct subscriber *subscriber)
{
    return connection_has_room(of_subscriber(subscriber)->connection);
}

static bool send_parcel(struct subscriber *subscriber, const struct parcel *parcel)
{
    return mqtt_send_publish(of_subscriber(subscriber), parcel);
}

static void release(struct subscriber *subscriber, uint16_t id, uint64_t position)
{
    connection_await(of_subscriber(subscriber)->connection, position);
    mqtt_send_receipt(of_subscriber(subscriber), MQTT_PUBREL, id, MQTT_SUCCESS, NULL);
}

static void evicted(struct subscriber *subscriber, enum eviction eviction)
{
    if (eviction == EVICTION_TAKEN_OVER)
        dismiss(of_subscriber(subscriber), MQTT_TAKEN_OVER,
                "another connection came with the same client id");
    else
        dismiss(of_subscriber(subscriber), MQTT_ADMINISTRATIVE_ACTION,
                "a queue or a topic that it was reading is deleted or no longer permitted");
}

static const struct subscriber_ops subscriber_ops = {has_room, send_parcel, release, evicted};

static void evict(struct client *client, const char *reason)
{
    dismiss(container_of(client, struct mqtt_connection, client), MQTT_ADMINISTRATIVE_ACTION, reason);
}

static void describe(const struct client *client, struct client_description *description)
{
    static const char *const names[] = {
        [MQTT_3_1] = "MQTT 3-1", [MQTT_3_1_1] = "MQTT 3-1-1", [MQTT_5] = "MQTT 5-0"};
    const struct mqtt_connection *mqtt = container_of(client, struct mqtt_connection, client);
    peer_describe(mqtt->connection, description);
    description->protocol = names[mqtt->version];
    description->heartbeat = mqtt->keep_alive;
    description->frame_max = mqtt->incoming_size_max;
}

static const struct client_adapter adapter = {.evict = evict, .describe = describe};

static void resume(struct client *client)
{
    hold_release(&container_of(client, struct mqtt_connection, client)->hold);
}

/* What the connection calls */

static void *opened(struct connection *connection, void *service)
{
    struct mqtt_connection *mqtt = memory_alloc(sizeof *mqtt);
    *mqtt = (struct mqtt_connection){
        .connection = connection,
        .service = service,
        .subscriber = {.ops = &subscriber_ops, .client = &mqtt->client},
        .hold = {.client = &mqtt->client, .connection = connection, .resume = resume},
        .incoming_size_max = CONNECT_SIZE_MAX,
        .outgoing_size_max = UINT32_MAX,
    };
    client_init(&mqtt->client, mqtt->service->broker, &adapter);
    return mqtt;
}

static void drained(void *state)
{
    if (mqtt_session(state))
        session_wake(mqtt_session(state));
}

static void stop(void *state)
{
    static const struct mqtt_fault stopping = {.reason = MQTT_SHUTTING_DOWN,
                                               .error.text = "the broker is shutting down"};
    struct mqtt_connection *mqtt = state;
    if (mqtt->phase == MQTT_RUNNING)
        mqtt_send_fault(mqtt, &stopping);
}

static void closed(void *state)
{
    struct mqtt_connection *mqtt = state;
    leave_broker(mqtt);
    for (size_t i = 0; mqtt->aliases && i < MQTT_ALIASES_MAX; i++)
        slice_free(&mqtt->aliases[i]);
    free(mqtt->aliases);
    free(mqtt);
}

const struct protocol mqtt_protocol = {
    .name = "MQTT",
    .heartbeat = SLICE_INIT("\xD0\0"), /* PINGRESP, which is only ever an answer */
    .opened = opened,
    .received = received,
    .drained = drained,
    .stop = stop,
    .closed = closed,
};
