#include "protocol/amqp/handshake.h"

#include "core/identity.h"
#include "net/recognise.h"
#include "protocol/peer.h"

static const struct slice protocol_header = SLICE_INIT("AMQP\0\0\x09\x01");

/* The header of AMQP 0-9, which some older clients send although they speak 0-9-1. */
static const struct slice older_header = SLICE_INIT("AMQP\x01\x01\0\x09");

static void put_server_properties(struct broker *broker, struct buffer *out)
{
    static const char *const capabilities[] = {
        "publisher_confirms",           "exchange_exchange_bindings", "basic.nack",
        "consumer_cancel_notify",       "connection.blocked",         "consumer_priorities",
        "authentication_failure_close", "per_consumer_qos",           "direct_reply_to",
    };
    static const char *const identity[][2] = {
        {"platform", "C"},
        {"product", "headrace"},
        {"version", HEADRACE_VERSION},
    };
    fields_put_name(out, SLICE("capabilities"));
    size_t table = fields_begin_table(out);
    for (size_t i = 0; i < count_of(capabilities); i++) {
        fields_put_name(out, slice_of_string(capabilities[i]));
        fields_put_boolean(out, true);
    }
    fields_end(out, table);
    fields_add_text(out, "cluster_name", identity_name(broker));
    for (size_t i = 0; i < count_of(identity); i++)
        fields_add_text(out, identity[i][0], slice_of_string(identity[i][1]));
}

static void send_start(struct amqp_connection *amqp)
{
    bool certified = connection_certificate_name(amqp->connection).length > 0;
    struct buffer properties = {0};
    struct buffer out = {0};
    put_server_properties(amqp_broker(amqp), &properties);
    buffer_u8(&out, 0); /* the version: 0-9 */
    buffer_u8(&out, 9);
    buffer_sized(&out, buffer_slice(&properties));
    buffer_sized(&out,
                 certified ? SLICE("PLAIN AMQPLAIN ANONYMOUS EXTERNAL") : SLICE("PLAIN AMQPLAIN ANONYMOUS"));
    buffer_sized(&out, SLICE("en_US"));
    amqp_send_method(amqp->connection, 0, AMQP_CONNECTION_START, out.data, out.data + out.length);
    buffer_free(&properties);
    buffer_free(&out);
}

bool amqp_handshake_begin(struct amqp_connection *amqp, struct slice *bytes)
{
    if (bytes->length < protocol_header.length)
        return false;
    if (!slice_starts_with(*bytes, protocol_header) && !slice_starts_with(*bytes, older_header)) {
        connection_explain(amqp->connection, "it speaks %s, but this port is for AMQP 0-9-1",
                           recognise_protocol(*bytes));
        connection_send(amqp->connection, protocol_header);
        connection_close(amqp->connection);
        return false;
    }
    *bytes = slice_after(*bytes, protocol_header.length);
    send_start(amqp);
    amqp->phase = AMQP_AWAITS_START_OK;
    return true;
}

static bool find_text(struct slice fields, struct slice name, struct slice *text)
{
    struct field field;
    if (!fields_find(fields, name, &field) || (field.kind != FIELD_TEXT && field.kind != FIELD_BYTES))
        return false;
    *text = field.bytes;
    return true;
}

static bool read_credentials(const struct amqp_start_ok *start_ok, struct slice *user, struct slice *password,
                             struct amqp_fault *fault)
{
    struct slice response = start_ok->response;
    if (slice_is(start_ok->mechanism, "PLAIN")) {
        struct slice acting_for;
        *password = response;
        if (slice_cut(password, '\0', &acting_for) && slice_cut(password, '\0', user))
            return true;
    } else if (slice_is(start_ok->mechanism, "AMQPLAIN")) {
        if (fields_valid(response) && find_text(response, SLICE("LOGIN"), user) &&
            find_text(response, SLICE("PASSWORD"), password))
            return true;
    } else if (slice_is(start_ok->mechanism, "ANONYMOUS")) {
        /* As in RabbitMQ. It gets in only where guest/guest would. */
        *user = *password = SLICE("guest");
        return true;
    } else {
        return amqp_fail(fault, AMQP_COMMAND_INVALID,
                         "unknown authentication mechanism '%.*s'; use PLAIN or AMQPLAIN",
                         SLICE_ARGS(start_ok->mechanism));
    }
    return amqp_fail(fault, AMQP_ACCESS_REFUSED, "the %.*s response does not hold a user and a password",
                     SLICE_ARGS(start_ok->mechanism));
}

static bool has_capability(struct slice properties, struct slice name)
{
    struct field table;
    struct field field;
    return fields_find(properties, SLICE("capabilities"), &table) && table.kind == FIELD_TABLE &&
           fields_find(table.bytes, name, &field) && field.kind == FIELD_BOOLEAN && field.integer;
}

static void send_tune(struct amqp_connection *amqp)
{
    uint8_t arguments[2 * sizeof(uint16_t) + sizeof(uint32_t)] = {0};
    uint8_t *end = put_be32(put_be16(arguments, amqp->tune.channel_max), amqp->tune.frame_max);
    amqp_send_method(amqp->connection, 0, AMQP_CONNECTION_TUNE, arguments,
                     put_be16(end, amqp->tune.heartbeat));
    amqp->phase = AMQP_AWAITS_TUNE_OK;
}

static void refuse_login(struct amqp_connection *amqp, const struct error *refusal)
{
    struct amqp_fault fault = {.error = *refusal};
    if (has_capability(amqp->properties, SLICE("authentication_failure_close"))) {
        fault.method = AMQP_CONNECTION_START_OK;
        amqp_connection_fail(amqp, &fault);
        return;
    }
    /* Any other client takes a hang-up at this point to mean that the login was refused. */
    connection_explain(amqp->connection, "%s - %s", amqp_fault_name(&fault), refusal->text);
    connection_close(amqp->connection);
}

static void answer_login(struct client *client, const struct error *refusal)
{
    struct amqp_connection *amqp = container_of(client, struct amqp_connection, client);
    connection_resume(amqp->connection, PAUSE_FOR_ANSWER);
    if (refusal)
        refuse_login(amqp, refusal);
    else
        send_tune(amqp);
}

/* SASL's EXTERNAL. Clients put anything or nothing into its response, so that is not read. */
static void log_in_by_certificate(struct amqp_connection *amqp)
{
    struct slice name = connection_certificate_name(amqp->connection);
    struct credentials credentials = peer_credentials(amqp->connection, name, SLICE(""));
    struct error refusal;
    if (!name.length) {
        error_format(&refusal, ERROR_DENIED,
                     "EXTERNAL needs a client certificate with one common name; see --tls-client-ca");
        refuse_login(amqp, &refusal);
    } else if (client_log_in_verified(&amqp->client, &credentials, &refusal)) {
        send_tune(amqp);
    } else {
        refuse_login(amqp, &refusal);
    }
}

static bool log_in(struct amqp_connection *amqp, const struct amqp_start_ok *start_ok,
                   struct amqp_fault *fault)
{
    struct credentials credentials = peer_credentials(amqp->connection, SLICE(""), SLICE(""));
    bool external = slice_is(start_ok->mechanism, "EXTERNAL");
    if (!external && !read_credentials(start_ok, &credentials.user, &credentials.password, fault))
        return false;
    amqp->properties = slice_copy(start_ok->properties);
    amqp->understands_cancel = has_capability(amqp->properties, SLICE("consumer_cancel_notify"));
    amqp->understands_blocked = has_capability(amqp->properties, SLICE("connection.blocked"));
    if (external) {
        log_in_by_certificate(amqp);
    } else if (client_log_in(&amqp->client, &credentials, answer_login)) {
        send_tune(amqp);
    } else {
        amqp->phase = AMQP_AWAITS_LOGIN;
        connection_pause(amqp->connection, PAUSE_FOR_ANSWER);
    }
    return true;
}

/* A limit of 0 says that the client has none of its own. */
static bool agree_limits(struct amqp_connection *amqp, struct amqp_tune tune, struct amqp_fault *fault)
{
    tune.channel_max = tune.channel_max ? tune.channel_max : AMQP_CHANNEL_MAX;
    tune.frame_max = tune.frame_max ? tune.frame_max : AMQP_FRAME_MAX;
    if (tune.channel_max > AMQP_CHANNEL_MAX)
        return amqp_fail(fault, AMQP_NOT_ALLOWED, "channel_max is %u, but must be at most %d",
                         tune.channel_max, AMQP_CHANNEL_MAX);
    if (tune.frame_max < AMQP_FRAME_MIN || tune.frame_max > AMQP_FRAME_MAX)
        return amqp_fail(fault, AMQP_NOT_ALLOWED, "frame_max is %u, but must be from %d to %d",
                         tune.frame_max, AMQP_FRAME_MIN, AMQP_FRAME_MAX);
    amqp->tune = tune;
    amqp->phase = AMQP_AWAITS_OPEN;
    return true;
}

static bool enter_vhost(struct amqp_connection *amqp, struct slice vhost, struct amqp_fault *fault)
{
    if (!client_enter_vhost(&amqp->client, vhost, &fault->error)) {
        fault->code = AMQP_NOT_ALLOWED;
        return false;
    }
    uint8_t reserved[1];
    amqp_send_method(amqp->connection, 0, AMQP_CONNECTION_OPEN_OK, reserved, put_u8(reserved, 0));
    uint32_t heartbeat = amqp->tune.heartbeat * 1000U;
    connection_establish(amqp->connection, heartbeat / 2, heartbeat * 2);
    amqp->phase = AMQP_RUNNING;
    return true;
}

bool amqp_handshake_continue(struct amqp_connection *amqp, const struct amqp_method *method,
                             struct amqp_fault *fault)
{
    if (amqp->phase == AMQP_AWAITS_START_OK && method->id == AMQP_CONNECTION_START_OK)
        return log_in(amqp, &method->start_ok, fault);
    if (amqp->phase == AMQP_AWAITS_TUNE_OK && method->id == AMQP_CONNECTION_TUNE_OK)
        return agree_limits(amqp, method->tune, fault);
    if (amqp->phase == AMQP_AWAITS_OPEN && method->id == AMQP_CONNECTION_OPEN)
        return enter_vhost(amqp, method->vhost, fault);
    return amqp_fail(fault, AMQP_COMMAND_INVALID,
                     "the handshake is connection.start-ok, tune-ok and open, in that order");
}
