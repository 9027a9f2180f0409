#include "load/amqp.h"

/* A number that looks random, and is the same for the same message in every run. */
static uint64_t scramble(const struct client *client)
{
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    uint64_t value = ((uint64_t)client->sent * MAX_CLIENTS + client->id + 1) * golden_ratio;
    value = (value ^ value >> 32) * golden_ratio;
    return value ^ value >> 32;
}

/* A number as a string after its length, which takes `width` bytes. */
static void put_decimal(struct bytes *out, uint64_t number, size_t width)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = '0' + number % 10;
        number /= 10;
    } while (number);
    put_int(out, sizeof digits - start, width);
    put(out, digits + start, sizeof digits - start);
}

static void put_headers(struct client *client)
{
    const struct options *options = &client->run->options;
    struct bytes *out = &client->out;
    size_t table = sized_begin(out);
    put(out, options->headers.data, options->headers.length);
    if (options->delay || options->delay_spread) {
        put_string(out, "x-delay", 1);
        put_int(out, 'l', 1);
        put_int(out, options->delay + scramble(client) % (options->delay_spread + 1), 8);
    }
    if (options->groups) {
        put_string(out, "x-group-id", 1);
        put_int(out, 'S', 1);
        put_decimal(out, client->sent % options->groups, 4);
    }
    sized_end(out, table);
}

static unsigned properties_in_use(const struct options *options)
{
    bool headers = options->headers.length || options->delay || options->delay_spread || options->groups;
    return HAS_DELIVERY_MODE | (headers ? HAS_HEADERS : 0) | (options->priorities ? HAS_PRIORITY : 0) |
           (options->expiration ? HAS_EXPIRATION : 0) | (options->message_ids ? HAS_MESSAGE_ID : 0);
}

static void put_content_header(struct client *client)
{
    const struct options *options = &client->run->options;
    struct bytes *out = &client->out;
    unsigned properties = properties_in_use(options);
    size_t mark = header_begin(out, options->size, properties);
    if (properties & HAS_HEADERS)
        put_headers(client);
    put_int(out, options->persistent ? MODE_PERSISTENT : MODE_TRANSIENT, 1);
    if (options->priorities)
        put_int(out, scramble(client) % options->priorities, 1);
    if (options->expiration)
        put_decimal(out, options->expiration, 1);
    if (options->message_ids) /* the start time keeps them apart from those of other runs */
        put_decimal(out, (client->run->started + (uint64_t)client->sent) * MAX_CLIENTS + client->id, 1);
    frame_end(out, mark);
}

void amqp_publish(struct client *client)
{
    const struct run *run = client->run;
    struct bytes *out = &client->out;
    bool fanout = run->options.fanout;
    size_t mark = method_begin(out, BASIC_PUBLISH);
    put_int(out, 0, 2); /* reserved */
    put_string(out, fanout ? run->options.name : "", 1);
    put_string(out, fanout ? "" : run->queue_names[client->sent % run->options.queues], 1);
    put_int(out, 0, 1); /* not mandatory */
    frame_end(out, mark);

    put_content_header(client);

    mark = frame_begin(out, FRAME_BODY, 1);
    client_put_body(client);
    frame_end(out, mark);
}
