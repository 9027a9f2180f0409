/* CONNECT and DISCONNECT. */
#include <inttypes.h>
#include <stdio.h>

#include "protocol/mqtt/mapping.h"
#include "protocol/mqtt/sending.h"
#include "protocol/peer.h"

enum {
    RESERVED = 1 << 0,
    CLEAN = 1 << 1,
    HAS_WILL = 1 << 2,
    WILL_QOS_SHIFT = 3,
    WILL_RETAIN = 1 << 5,
    HAS_PASSWORD = 1 << 6,
    HAS_USER = 1 << 7,
};

/* What a packet may take besides the largest body. */
enum { PACKET_EXTRA_MAX = 256 * KiB };

struct connect {
    uint8_t flags;
    struct mqtt_properties properties;
    struct slice client_id, vhost, user, password;
    struct mqtt_message will;
};

/* Decoding */

static bool read_version(struct mqtt_connection *mqtt, struct input *in, struct mqtt_fault *fault)
{
    struct slice name = mqtt_read_bytes(in);
    uint8_t level = input_u8(in);
    bool is_first = slice_is(name, "MQIsdp");
    if (!input_ok(in) || !(is_first || slice_is(name, "MQTT")))
        return mqtt_fail(fault, MQTT_MALFORMED, "CONNECT does not name the protocol MQTT");
    if (is_first ? level == MQTT_3_1 : level == MQTT_3_1_1 || level == MQTT_5) {
        mqtt->version = (enum mqtt_version)level;
        return true;
    }
    mqtt->version = MQTT_3_1_1; /* whose refusal every version understands */
    return mqtt_fail(fault, MQTT_BAD_VERSION, "protocol level %u is unknown; use MQTT 3.1, 3.1.1 or 5",
                     level);
}

static bool check_flags(enum mqtt_version version, const struct connect *connect, struct mqtt_fault *fault)
{
    if (connect->flags & RESERVED)
        return mqtt_fail(fault, MQTT_MALFORMED, "CONNECT has its reserved flag set");
    if (connect->will.qos > 2)
        return mqtt_fail(fault, MQTT_MALFORMED, "the will has QoS 3, and there are only 0, 1 and 2");
    if (version > MQTT_3_1 && !(connect->flags & HAS_WILL) && (connect->will.qos || connect->will.retain))
        return mqtt_fail(fault, MQTT_MALFORMED,
                         "CONNECT has the QoS or the retain flag of a will, but no will");
    if (version < MQTT_5 && connect->flags & HAS_PASSWORD && !(connect->flags & HAS_USER))
        return mqtt_fail(fault, MQTT_MALFORMED, "CONNECT has a password, but no user name");
    return true;
}

/* "vhost:user" is cut at its last colon, as RabbitMQ does. */
static void split_user(struct connect *connect)
{
    struct slice name = connect->user;
    const uint8_t *colon = memrchr(slice_chars(name), ':', name.length);
    connect->vhost = colon ? slice_of(name.data, (size_t)(colon - name.data)) : SLICE("/");
    if (colon)
        connect->user = slice_after(name, connect->vhost.length + 1);
}

static bool decode_connect(struct mqtt_connection *mqtt, struct slice body, struct connect *connect,
                           struct mqtt_fault *fault)
{
    struct input in = input_of(body);
    if (!read_version(mqtt, &in, fault))
        return false;
    connect->flags = input_u8(&in);
    connect->will.qos = connect->flags >> WILL_QOS_SHIFT & 3;
    connect->will.retain = connect->flags & WILL_RETAIN;
    mqtt->keep_alive = input_be16(&in);
    if (!check_flags(mqtt->version, connect, fault) ||
        !mqtt_read_properties(&in, mqtt->version, MQTT_CONNECT, &connect->properties, fault))
        return false;
    connect->client_id = mqtt_read_text(&in);
    if (connect->flags & HAS_WILL) {
        if (!mqtt_read_properties(&in, mqtt->version, MQTT_WILL, &connect->will.properties, fault))
            return false;
        connect->will.topic = mqtt_read_text(&in);
        connect->will.payload = mqtt_read_bytes(&in);
    }
    /* MQTT 3.1 lets the packet end before the strings that its flags announce. */
    if (connect->flags & HAS_USER && (in.left || mqtt->version > MQTT_3_1))
        connect->user = mqtt_read_text(&in);
    if (connect->flags & HAS_PASSWORD && (in.left || mqtt->version > MQTT_3_1))
        connect->password = mqtt_read_bytes(&in);
    split_user(connect);
    return input_finished(&in) || mqtt_fail_malformed(fault, MQTT_CONNECT);
}

static bool check_connect(enum mqtt_version version, const struct connect *connect, struct mqtt_fault *fault)
{
    if (mqtt_has(&connect->properties, MQTT_AUTHENTICATION_METHOD))
        return mqtt_fail(fault, MQTT_BAD_AUTHENTICATION_METHOD,
                         "there are no authentication methods; log in with a password or a certificate");
    if (mqtt_has(&connect->properties, MQTT_AUTHENTICATION_DATA))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "CONNECT has Authentication Data, but no method");
    if (connect->flags & HAS_WILL && !mqtt_is_topic(connect->will.topic))
        return mqtt_fail(fault, version == MQTT_5 ? MQTT_BAD_TOPIC : MQTT_PROTOCOL_ERROR,
                         "the topic of a will may be neither empty nor have wildcards");
    if (!connect->client_id.length && version < MQTT_5 && !(connect->flags & CLEAN))
        return mqtt_fail(fault, MQTT_BAD_CLIENT_ID, "a session that is not clean needs a client id");
    return true;
}

/* Logging in */

static void answer_login(struct client *client, const struct error *refusal)
{
    struct mqtt_connection *mqtt = container_of(client, struct mqtt_connection, client);
    connection_resume(mqtt->connection, PAUSE_FOR_ANSWER);
    if (refusal)
        mqtt_connection_fail(mqtt, &(struct mqtt_fault){MQTT_BAD_LOGIN, *refusal});
}

/* If it succeeds, the client is logged in or the phase is MQTT_AWAITS_LOGIN. */
static bool log_in(struct mqtt_connection *mqtt, const struct connect *connect, struct mqtt_fault *fault)
{
    struct credentials credentials = peer_credentials(mqtt->connection, connect->user, connect->password);
    if (!connect->user.length) {
        credentials.user = connection_certificate_name(mqtt->connection);
        if (credentials.user.length)
            return client_log_in_verified(&mqtt->client, &credentials, &fault->error);
        credentials.user = SLICE("guest");
        credentials.password = connect->password.length ? connect->password : SLICE("guest");
    }
    if (!client_log_in(&mqtt->client, &credentials, answer_login)) {
        mqtt->phase = MQTT_AWAITS_LOGIN;
        connection_pause(mqtt->connection, PAUSE_FOR_ANSWER);
    }
    return true;
}

/* Beginning */

static int64_t lifetime_of(uint32_t expiry_interval)
{
    return expiry_interval == UINT32_MAX ? NEVER : (int64_t)expiry_interval * 1000;
}

static void name_client(struct client *client, struct slice id)
{
    char made_up[48];
    if (!id.length) {
        struct random *random = client->broker->random;
        uint64_t first = random_next(random);
        snprintf(made_up, sizeof made_up, "auto-%016" PRIx64 "%016" PRIx64, first, random_next(random));
        id = slice_of_string(made_up);
    }
    client_set_id(client, id);
}

static bool open_session(struct mqtt_connection *mqtt, const struct connect *connect, bool *was_present,
                         struct mqtt_fault *fault)
{
    bool is_clean = connect->flags & CLEAN;
    uint32_t default_expiry = mqtt->version == MQTT_5 || is_clean ? 0 : UINT32_MAX;
    struct session_request request = {
        .name = mqtt->client.id,
        .fresh = is_clean,
        .lifetime = lifetime_of(mqtt_number(&connect->properties, MQTT_SESSION_EXPIRY, default_expiry)),
        .will_delay = (int64_t)mqtt_number(&connect->will.properties, MQTT_WILL_DELAY, 0) * 1000,
    };
    if (connect->flags & HAS_WILL && !(request.will = mqtt_import(&mqtt->client, &connect->will, fault)))
        return false;
    mqtt->subscriber.window = (uint16_t)min_u64(
        mqtt_number(&connect->properties, MQTT_RECEIVE_MAXIMUM, UINT16_MAX), mqtt->service->max_in_flight);
    bool opened = session_open(&mqtt->subscriber, &request, was_present, &fault->error);
    if (request.will)
        message_release(request.will);
    return opened;
}

static void send_connack(struct mqtt_connection *mqtt, const struct connect *connect, bool was_present)
{
    uint8_t fields[] = {was_present && mqtt->version > MQTT_3_1, MQTT_SUCCESS};
    struct buffer properties = {0};
    mqtt_put_number_property(&properties, MQTT_TOPIC_ALIAS_MAXIMUM, MQTT_ALIASES_MAX);
    mqtt_put_number_property(&properties, MQTT_MAXIMUM_PACKET_SIZE, mqtt->incoming_size_max);
    if (!connect->client_id.length)
        mqtt_put_bytes_property(&properties, MQTT_ASSIGNED_CLIENT_ID, mqtt->client.id);
    mqtt_send_reply(mqtt, &(struct mqtt_reply){MQTT_CONNACK, slice_of(fields, sizeof fields),
                                               .properties = buffer_slice(&properties)});
    buffer_free(&properties);
}

static bool begin(struct mqtt_connection *mqtt, const struct connect *connect, struct mqtt_fault *fault)
{
    struct broker *broker = mqtt->client.broker;
    name_client(&mqtt->client, connect->client_id);
    if (!client_enter_vhost(&mqtt->client, connect->vhost, &fault->error)) {
        fault->reason = fault->error.kind == ERROR_LIMIT ? MQTT_OVER_QUOTA : MQTT_NOT_AUTHORISED;
        return false;
    }
    bool was_present;
    if (!open_session(mqtt, connect, &was_present, fault))
        return false;
    mqtt->phase = MQTT_RUNNING;
    mqtt->incoming_size_max =
        (uint32_t)min_u64(broker->options.max_message_size + PACKET_EXTRA_MAX, MQTT_LENGTH_MAX);
    connection_establish(mqtt->connection, 0, mqtt->keep_alive * 1500U);
    /* Even a clean session promises something: that an earlier one is gone. */
    connection_await(mqtt->connection, broker_barrier(broker));
    send_connack(mqtt, connect, was_present);
    session_resume(mqtt_session(mqtt));
    return true;
}

bool mqtt_handle_connect(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                         struct mqtt_fault *fault)
{
    struct connect connect = {0};
    if (!decode_connect(mqtt, packet->body, &connect, fault))
        return false;
    mqtt->outgoing_size_max = mqtt_number(&connect.properties, MQTT_MAXIMUM_PACKET_SIZE, UINT32_MAX);
    mqtt->wants_reasons = mqtt_number(&connect.properties, MQTT_WANTS_PROBLEM_INFORMATION, true);
    if (mqtt->phase == MQTT_AWAITS_LOGIN)
        return begin(mqtt, &connect, fault);
    return check_connect(mqtt->version, &connect, fault) && log_in(mqtt, &connect, fault) &&
           (mqtt->phase == MQTT_AWAITS_LOGIN || begin(mqtt, &connect, fault));
}

/* Ending */

bool mqtt_handle_disconnect(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                            struct mqtt_fault *fault)
{
    struct session *session = mqtt_session(mqtt);
    struct input in = input_of(packet->body);
    struct mqtt_properties properties = {0};
    uint8_t code = mqtt->version == MQTT_5 && in.left ? input_u8(&in) : MQTT_SUCCESS;
    if (in.left && !mqtt_read_properties(&in, mqtt->version, MQTT_DISCONNECT, &properties, fault))
        return false;
    if (!input_finished(&in))
        return mqtt_fail_malformed(fault, MQTT_DISCONNECT);
    if (mqtt_has(&properties, MQTT_SESSION_EXPIRY)) {
        int64_t lifetime = lifetime_of(properties.values[MQTT_SESSION_EXPIRY].number);
        if (lifetime && !session_lifetime(session))
            return mqtt_fail(fault, MQTT_PROTOCOL_ERROR,
                             "DISCONNECT cannot give a Session Expiry Interval to a session that had none");
        session_set_lifetime(session, lifetime);
    }
    if (code == MQTT_SUCCESS)
        session_revoke_will(session);
    if (code >= MQTT_FAILURE)
        connection_explain(mqtt->connection, "it reported error 0x%02X", code);
    mqtt_connection_end(mqtt);
    return true;
}
