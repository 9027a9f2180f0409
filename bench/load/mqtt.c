/* The MQTT 3.1.1 client. A queue's name serves as a topic. */
#include <stdio.h>
#include <unistd.h>

#include "load/client.h"

enum packet_type { CONNECT = 1, CONNACK = 2, PUBLISH = 3, PUBACK = 4, SUBSCRIBE = 8 };
enum { FLAG_QOS_1 = 2, FLAG_QOS_MASK = 6 };
enum { PROTOCOL_LEVEL = 4, CLEAN_SESSION_WITH_PASSWORD = 0xC2, PACKET_IDS = 65535 };
enum { LENGTH_CONTINUES = 0x80, LENGTH_DIGIT = 0x7F };

static void packet_begin(struct bytes *out, enum packet_type type, unsigned flags, size_t size)
{
    put_int(out, type << 4 | flags, 1);
    for (; size > LENGTH_DIGIT; size >>= 7)
        put_int(out, size | LENGTH_CONTINUES, 1);
    put_int(out, size, 1);
}

static size_t string_size(const char *text)
{
    return 2 + strlen(text);
}

static const char *topic_of(const struct run *run, long queue)
{
    return run->queue_names[run->options.fanout ? 0 : queue];
}

static void log_in(struct client *client)
{
    struct bytes *out = &client->out;
    char name[40];
    snprintf(name, sizeof name, "load%dx%d", getpid(), client->socket);
    packet_begin(out, CONNECT, 0, string_size("MQTT") + 4 + string_size(name) + 2 * string_size("guest"));
    put_string(out, "MQTT", 2);
    put_int(out, PROTOCOL_LEVEL, 1);
    put_int(out, CLEAN_SESSION_WITH_PASSWORD, 1);
    put_int(out, 0, 2); /* no keep-alive */
    put_string(out, name, 2);
    put_string(out, "guest", 2);
    put_string(out, "guest", 2);
    client_await(client, &client->replies);
}

static void subscribe(struct client *client, const char *topic)
{
    struct bytes *out = &client->out;
    packet_begin(out, SUBSCRIBE, FLAG_QOS_1, 2 + string_size(topic) + 1);
    put_int(out, 1, 2); /* packet id */
    put_string(out, topic, 2);
    put_int(out, client->run->options.window > 0, 1); /* QoS */
    client_await(client, &client->replies);
}

static void mqtt_open(struct client *client, bool first)
{
    (void)first; /* topics need no declaring */
    log_in(client);
    for (long queue = 0; queue < client->run->options.queues; queue++)
        if (client_reads_queue(client, queue))
            subscribe(client, topic_of(client->run, queue));
}

static void mqtt_publish(struct client *client)
{
    const struct options *options = &client->run->options;
    struct bytes *out = &client->out;
    const char *topic = topic_of(client->run, client->sent % options->queues);
    bool confirmed = options->window > 0;
    size_t size = string_size(topic) + (confirmed ? 2 : 0) + options->size;
    packet_begin(out, PUBLISH, confirmed ? FLAG_QOS_1 : 0, size);
    put_string(out, topic, 2);
    if (confirmed)
        put_int(out, client->sent % PACKET_IDS + 1, 2);
    client_put_body(client);
}

static void on_publish(struct client *client, unsigned flags, const uint8_t *fields, size_t size)
{
    size_t at = 2 + get_int(fields, 2); /* past the topic */
    if (flags & FLAG_QOS_MASK) {
        packet_begin(&client->out, PUBACK, 0, 2);
        put(&client->out, fields + at, 2);
        at += 2;
    }
    run_consume(client->run, fields + at, size - at);
}

/* Packet ids wrap, so this is about the first unconfirmed message that has the id. */
static void on_puback(struct client *client, long id)
{
    long ahead = (id - 1 - client->confirmed % PACKET_IDS + PACKET_IDS) % PACKET_IDS;
    client_confirm(client, client->confirmed + ahead, client->confirmed + ahead);
}

/* Handles one packet and returns its size, or 0 if it is not all there. */
static size_t parse_packet(struct client *client, const uint8_t *packet, size_t available)
{
    size_t size = 0, head = 1;
    do {
        if (head >= available)
            return 0;
        size |= (size_t)(packet[head] & LENGTH_DIGIT) << 7 * (head - 1);
    } while (packet[head++] & LENGTH_CONTINUES);
    if (available < head + size)
        return 0;

    const uint8_t *fields = packet + head;
    enum packet_type type = packet[0] >> 4;
    if (type == PUBLISH)
        on_publish(client, packet[0], fields, size);
    else if (type == PUBACK)
        on_puback(client, get_int(fields, 2));
    else if (type == CONNACK && fields[1] != 0)
        run_fail(client->run, "connection refused");
    else
        client->replies++;
    return head + size;
}

static size_t mqtt_parse(struct client *client)
{
    size_t at = 0;
    for (size_t size; (size = parse_packet(client, client->in.data + at, client->in.length - at));)
        at += size;
    return at;
}

const struct protocol mqtt_protocol = {.open = mqtt_open, .publish = mqtt_publish, .parse = mqtt_parse};
