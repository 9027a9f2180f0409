#include "bus/link/amqp_wire.h"

#include <inttypes.h>

#include "bus/link/amqp_request.h"
#include "net/recognise.h"

enum { REPLY_SUCCESS = 200 };

/* What it waits for. */
enum phase { FOR_START, FOR_TUNE, FOR_OPEN_OK, FOR_CHANNEL, FOR_METHOD, FOR_HEADER, FOR_BODY, FOR_NOTHING };

struct amqp_wire {
    struct connection *connection;
    struct amqp_client *client; /* NULL once it is abandoned */
    enum phase phase;
    struct error cause; /* of its end, if the connection has said */

    struct amqp_arrival arrival;
    struct message *message;                    /* as much of it as has come */
    uint8_t address[2 * (1 + AMQP_STRING_MAX)]; /* the exchange and the key, as short strings */
    uint64_t body_length, body_left;
};

static struct slice read_string(struct input *in)
{
    return input_bytes(in, input_u8(in));
}

static struct input arguments_of(struct slice payload)
{
    return input_of(slice_after(payload, sizeof(uint32_t)));
}

void amqp_wire_send_encoded(struct amqp_wire *wire, uint16_t channel, struct slice method)
{
    uint8_t *at = connection_reserve(wire->connection, AMQP_FRAME_OVERHEAD + method.length);
    connection_commit(wire->connection, amqp_put_frame(at, AMQP_FRAME_METHOD, channel, method));
}

void amqp_wire_send(struct amqp_wire *wire, uint16_t channel, const struct amqp_method *method)
{
    struct buffer encoded = {0};
    amqp_request_encode(method, &encoded);
    amqp_wire_send_encoded(wire, channel, buffer_slice(&encoded));
    buffer_free(&encoded);
}

/* The handshake */

static void put_client_properties(struct buffer *out, struct slice name)
{
    static const char *const capabilities[] = {"authentication_failure_close", "basic.nack",
                                               "connection.blocked", "consumer_cancel_notify",
                                               "publisher_confirms"};
    fields_put_name(out, SLICE("capabilities"));
    size_t table = fields_begin_table(out);
    for (size_t i = 0; i < count_of(capabilities); i++) {
        fields_put_name(out, slice_of_string(capabilities[i]));
        fields_put_boolean(out, true);
    }
    fields_end(out, table);
    fields_add_text(out, "connection_name", name);
    fields_add_text(out, "product", SLICE("headrace"));
    fields_add_text(out, "version", SLICE(HEADRACE_VERSION));
}

static void answer_start(struct amqp_wire *wire, struct input in)
{
    struct amqp_client *client = wire->client;
    const struct amqp_uri *uri = amqp_client_uri(client);
    input_be16(&in); /* the version */
    struct slice theirs = input_bytes(&in, input_be32(&in));
    struct field name;
    if (fields_valid(theirs) && fields_find(theirs, SLICE("cluster_name"), &name) && name.kind == FIELD_TEXT)
        client->far_name = slice_copy(amqp_shorten(name.bytes));

    struct buffer ours = {0};
    struct buffer response = {0};
    put_client_properties(&ours, client->name);
    if (!uri->logs_in_by_certificate)
        buffer_printf(&response, "%c%s%c%s", '\0', uri->user.data ? slice_chars(uri->user) : "guest", '\0',
                      uri->password.data ? slice_chars(uri->password) : "guest");
    struct slice mechanism = uri->logs_in_by_certificate ? SLICE("EXTERNAL") : SLICE("PLAIN");
    amqp_wire_send(
        wire, 0,
        &(struct amqp_method){AMQP_CONNECTION_START_OK,
                              .start_ok = {buffer_slice(&ours), mechanism, buffer_slice(&response)}});
    buffer_free(&ours);
    buffer_free(&response);
}

static void answer_tune(struct amqp_wire *wire, struct input in)
{
    struct amqp_client *client = wire->client;
    const struct amqp_uri *uri = amqp_client_uri(client);
    input_be16(&in); /* channel_max */
    uint32_t theirs = input_be32(&in);
    client->frame_max =
        (uint32_t)(theirs ? min_i64(max_i64(theirs, AMQP_FRAME_MIN), uri->frame_max) : uri->frame_max);
    struct amqp_tune tune = {AMQP_CLIENT_CHANNEL, client->frame_max, (uint16_t)uri->heartbeat};
    amqp_wire_send(wire, 0, &(struct amqp_method){AMQP_CONNECTION_TUNE_OK, .tune = tune});
    amqp_wire_send(wire, 0, &(struct amqp_method){AMQP_CONNECTION_OPEN, .vhost = amqp_uri_vhost(uri)});
}

static void open_channel(struct amqp_wire *wire, UNUSED struct input in)
{
    amqp_wire_send(wire, AMQP_CLIENT_CHANNEL, &(struct amqp_method){.id = AMQP_CHANNEL_OPEN});
}

static void begin_work(struct amqp_wire *wire, UNUSED struct input in)
{
    struct amqp_client *client = wire->client;
    uint32_t heartbeat = (uint32_t)amqp_client_uri(client)->heartbeat * 1000;
    connection_establish(wire->connection, heartbeat / 2, heartbeat * 2);
    client->connection = wire->connection;
    client->ops->connected(client);
}

static void shake_hands(struct amqp_wire *wire, uint32_t method, struct slice payload)
{
    static const struct {
        uint32_t awaited;
        void (*answer)(struct amqp_wire *wire, struct input in);
    } steps[] = {
        [FOR_START] = {AMQP_CONNECTION_START, answer_start},
        [FOR_TUNE] = {AMQP_CONNECTION_TUNE, answer_tune},
        [FOR_OPEN_OK] = {AMQP_CONNECTION_OPEN_OK, open_channel},
        [FOR_CHANNEL] = {AMQP_CHANNEL_OPEN_OK, begin_work},
    };
    if (method == steps[wire->phase].awaited)
        steps[wire->phase++].answer(wire, arguments_of(payload));
    else
        amqp_client_fail(wire->client, "it does not follow the handshake of AMQP 0-9-1");
}

/* Messages. Each of these is false if the frame is malformed. */

static bool begin_arrival(struct amqp_wire *wire, uint32_t method, struct input in)
{
    wire->arrival.returned = method == AMQP_BASIC_RETURN;
    if (wire->arrival.returned)
        input_be16(&in); /* the code */
    read_string(&in);    /* its text, or the consumer's tag */
    if (!wire->arrival.returned) {
        wire->arrival.tag = input_be64(&in);
        wire->arrival.redelivered = input_u8(&in) & 1;
    }
    struct slice exchange = read_string(&in);
    amqp_put_string(amqp_put_string(wire->address, exchange), read_string(&in));
    wire->phase = FOR_HEADER;
    return input_ok(&in);
}

static void advance_arrival(struct amqp_wire *wire)
{
    wire->phase = wire->body_left ? FOR_BODY : FOR_METHOD;
    if (wire->body_left)
        return;
    struct message *message = wire->message;
    wire->message = NULL;
    wire->client->ops->arrived(wire->client, message, &wire->arrival);
}

static bool take_header(struct amqp_wire *wire, struct slice payload)
{
    struct broker *broker = wire->client->bus->broker;
    struct amqp_header header;
    struct amqp_fault unused;
    if (!amqp_decode_header(payload, &header, &unused))
        return false;
    struct input address = input_of(slice_of(wire->address, sizeof wire->address));
    struct message_parts parts = {.properties = header.properties,
                                  .room = min_u64(header.body_length, AMQP_FRAME_MAX)};
    parts.exchange = read_string(&address);
    parts.key = read_string(&address);
    if (header.body_length <= broker->options.max_message_size)
        wire->message = message_create(&broker->pool, &parts, &wire->arrival.fault);
    else
        error_format(&wire->arrival.fault, ERROR_LIMIT,
                     "its %" PRIu64 " bytes are more than --max-message-size allows", header.body_length);
    wire->body_length = wire->body_left = header.body_length;
    advance_arrival(wire);
    return true;
}

static bool take_body(struct amqp_wire *wire, struct slice payload)
{
    if (payload.length > wire->body_left)
        return false;
    wire->body_left -= payload.length;
    if (wire->message)
        wire->message = message_extend(wire->message, payload, wire->body_length);
    advance_arrival(wire);
    return true;
}

/* Frames */

struct amqp_fault amqp_wire_read_close(struct slice payload)
{
    struct input in = arguments_of(payload);
    struct amqp_fault fault = {.code = input_be16(&in)};
    struct slice text = read_string(&in);
    fault.method = input_be32(&in);
    error_format(&fault.error, ERROR_SYSTEM, "%.*s", SLICE_ARGS(text));
    return fault;
}

static void take_goodbye(struct amqp_wire *wire, struct slice payload)
{
    struct amqp_fault fault = amqp_wire_read_close(payload);
    amqp_wire_send(wire, 0, &(struct amqp_method){.id = AMQP_CONNECTION_CLOSE_OK});
    wire->phase = FOR_NOTHING;
    connection_close(wire->connection);
    if (wire->client)
        amqp_client_lose(wire->client, &fault);
}

static void on_drained(void *state)
{
    struct amqp_client *client = ((struct amqp_wire *)state)->client;
    if (client && client->connection && client->ops->drained)
        client->ops->drained(client);
}

static void take_blocking(struct amqp_wire *wire, uint32_t method, struct input in)
{
    slice_free(&wire->client->blocked);
    if (method == AMQP_CONNECTION_BLOCKED)
        wire->client->blocked = slice_copy(read_string(&in));
    on_drained(wire);
}

static bool take_frame(struct amqp_wire *wire, const struct amqp_frame *frame)
{
    uint32_t method = amqp_frame_method(frame);
    if (method == AMQP_CONNECTION_CLOSE)
        take_goodbye(wire, frame->payload);
    else if (method == AMQP_CONNECTION_CLOSE_OK)
        connection_close(wire->connection);
    else if (!wire->client || frame->type == AMQP_FRAME_HEARTBEAT)
        return true;
    else if (method == AMQP_CONNECTION_BLOCKED || method == AMQP_CONNECTION_UNBLOCKED)
        take_blocking(wire, method, arguments_of(frame->payload));
    else if (wire->phase < FOR_METHOD)
        shake_hands(wire, method, frame->payload);
    else if (wire->phase == FOR_HEADER)
        return frame->type == AMQP_FRAME_HEADER && take_header(wire, frame->payload);
    else if (wire->phase == FOR_BODY)
        return frame->type == AMQP_FRAME_BODY && take_body(wire, frame->payload);
    else if (method == AMQP_BASIC_DELIVER || method == AMQP_BASIC_RETURN)
        return begin_arrival(wire, method, arguments_of(frame->payload));
    else if (method)
        amqp_client_attend(wire->client, method, frame->payload);
    else
        return false;
    return true;
}

/* A header frame cannot be split, so a broker may send one that is larger than frame_max. */
static size_t on_received(void *state, struct slice bytes)
{
    struct amqp_wire *wire = state;
    struct slice rest = bytes;
    while (connection_is_reading(wire->connection)) {
        struct amqp_frame frame;
        enum amqp_frame_status status = amqp_frame_take(&rest, MESSAGE_PROPERTIES_MAX, &frame);
        if (status == AMQP_FRAME_PARTIAL)
            break;
        if (status == AMQP_FRAME_WHOLE && take_frame(wire, &frame))
            continue;
        if (wire->phase == FOR_START)
            connection_explain(wire->connection, "it speaks %s, not AMQP 0-9-1", recognise_protocol(rest));
        connection_explain(wire->connection, "it sent a malformed frame");
        connection_close(wire->connection);
    }
    return bytes.length - rest.length;
}

/* The connection's life */

static void *on_opened(struct connection *connection, void *service)
{
    struct amqp_client *client = service;
    client->dial = NULL;
    client->wire = memory_alloc(sizeof *client->wire);
    *client->wire = (struct amqp_wire){connection, client, .phase = FOR_START};
    connection_send(connection, SLICE("AMQP\0\0\x09\x01"));
    return client->wire;
}

static void say_goodbye(void *state)
{
    struct amqp_wire *wire = state;
    if (wire->phase >= FOR_CHANNEL && wire->phase != FOR_NOTHING)
        amqp_wire_send(wire, 0,
                       &(struct amqp_method){AMQP_CONNECTION_CLOSE, .close = {REPLY_SUCCESS, SLICE("OK")}});
    else
        connection_close(wire->connection);
    wire->phase = FOR_NOTHING;
}

void amqp_wire_abandon(struct amqp_wire *wire)
{
    struct connection *connection = wire->connection;
    if (wire->message)
        message_release(wire->message);
    wire->client = NULL;
    if (connection->phase != CONNECTION_OPEN)
        return;
    say_goodbye(wire);
    connection_resume(connection, PAUSE_FOR_ANSWER);
    connection_close_soon(connection);
}

static void on_explained(void *state, const char *cause)
{
    error_format(&((struct amqp_wire *)state)->cause, ERROR_SYSTEM, "%s", cause);
}

static void on_closed(void *state)
{
    struct amqp_wire *wire = state;
    const char *silence = wire->phase == FOR_START
                              ? "it hung up without a word; is that port for AMQP, and with TLS or without?"
                              : "the connection was lost";
    if (wire->client)
        amqp_client_fail(wire->client, "%s", wire->cause.kind ? wire->cause.text : silence);
    free(wire);
}

const struct protocol amqp_wire_protocol = {
    .name = "AMQP link",
    .heartbeat = SLICE_INIT("\x08\0\0\0\0\0\0\xCE"),
    .opened = on_opened,
    .received = on_received,
    .drained = on_drained,
    .stop = say_goodbye,
    .closed = on_closed,
    .explained = on_explained,
};
