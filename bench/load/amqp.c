#include "load/amqp.h"

enum { FRAME_MAX = 131072 };
enum { DECLARE_DURABLE = 2, CONSUME_NO_ACK = 2 };

/* Ends a method frame and waits for the reply. */
static void call(struct client *client, size_t mark)
{
    frame_end(&client->out, mark);
    client_await(client, &client->replies);
}

static void log_in(struct client *client)
{
    static const char credentials[] = "\0guest\0guest";
    struct bytes *out = &client->out;
    put(out, "AMQP\0\0\x09\x01", PROTOCOL_HEADER_SIZE);
    client_await(client, &client->replies);

    size_t mark = method_begin(out, CONNECTION_START_OK);
    put_int(out, 0, 4); /* no client properties */
    put_string(out, "PLAIN", 1);
    put_int(out, sizeof credentials - 1, 4);
    put(out, credentials, sizeof credentials - 1);
    put_string(out, "en_US", 1);
    call(client, mark);

    mark = method_begin(out, CONNECTION_TUNE_OK);
    put_int(out, 1, 2); /* channels */
    put_int(out, FRAME_MAX, 4);
    put_int(out, 0, 2); /* no heartbeats */
    frame_end(out, mark);

    mark = method_begin(out, CONNECTION_OPEN);
    put_string(out, "/", 1);
    put_int(out, 0, 2); /* reserved */
    call(client, mark);

    mark = method_begin(out, CHANNEL_OPEN);
    put_int(out, 0, 1); /* reserved */
    call(client, mark);
}

/* Begins one of the methods whose first fields are a reserved one and the name of a queue or an exchange. */
static size_t method_on(struct bytes *out, enum method method, const char *name)
{
    size_t mark = method_begin(out, method);
    put_int(out, 0, 2);
    put_string(out, name, 1);
    return mark;
}

static void declare_fanout(struct client *client, const char *exchange)
{
    struct bytes *out = &client->out;
    size_t mark = method_on(out, EXCHANGE_DECLARE, exchange);
    put_string(out, "fanout", 1);
    put_int(out, DECLARE_DURABLE, 1);
    put_int(out, 0, 4); /* no arguments */
    call(client, mark);
}

static void declare_queue(struct client *client, const char *queue)
{
    const struct options *options = &client->run->options;
    struct bytes *out = &client->out;
    size_t mark = method_on(out, QUEUE_DECLARE, queue);
    put_int(out, DECLARE_DURABLE, 1);
    size_t table = sized_begin(out);
    put_string(out, "x-queue-type", 1);
    put_int(out, 'S', 1);
    put_string(out, options->type, 4);
    put(out, options->queue_arguments.data, options->queue_arguments.length);
    sized_end(out, table);
    call(client, mark);
}

static void bind_queue(struct client *client, const char *queue, const char *exchange)
{
    struct bytes *out = &client->out;
    size_t mark = method_on(out, QUEUE_BIND, queue);
    put_string(out, exchange, 1);
    put_int(out, 0, 6); /* no key, flags or arguments */
    call(client, mark);
}

static void declare_all(struct client *client)
{
    const struct run *run = client->run;
    if (run->options.fanout)
        declare_fanout(client, run->options.name);
    for (long queue = 0; queue < run->options.queues; queue++) {
        declare_queue(client, run->queue_names[queue]);
        if (run->options.fanout)
            bind_queue(client, run->queue_names[queue], run->options.name);
    }
}

static void select_confirms(struct client *client)
{
    size_t mark = method_begin(&client->out, CONFIRM_SELECT);
    put_int(&client->out, 0, 1); /* no flags */
    call(client, mark);
}

static void set_prefetch(struct client *client)
{
    struct bytes *out = &client->out;
    size_t mark = method_begin(out, BASIC_QOS);
    put_int(out, 0, 4); /* no limit in bytes */
    put_int(out, client->run->options.prefetch, 2);
    put_int(out, 0, 1); /* for each consumer */
    call(client, mark);
}

static void consume(struct client *client, const char *queue)
{
    const struct options *options = &client->run->options;
    struct bytes *out = &client->out;
    size_t mark = method_on(out, BASIC_CONSUME, queue);
    put_string(out, queue, 1); /* as the consumer's tag */
    put_int(out, options->ack ? 0 : CONSUME_NO_ACK, 1);
    put_int(out, options->consumer_arguments.length, 4);
    put(out, options->consumer_arguments.data, options->consumer_arguments.length);
    call(client, mark);
}

static void start_consuming(struct client *client)
{
    struct run *run = client->run;
    set_prefetch(client);
    if (!run->options.publishers) /* a drain begins with the first consumer */
        run_start(run);
    for (long queue = 0; queue < run->options.queues; queue++)
        if (client_reads_queue(client, queue))
            consume(client, run->queue_names[queue]);
}

static void publish_and_hold(struct client *client)
{
    select_confirms(client);
    amqp_publish(client);
    client->sent++;
    client_await(client, &client->confirmed);

    size_t mark = method_on(&client->out, BASIC_GET, client->run->queue_names[0]);
    put_int(&client->out, 0, 1); /* to be acknowledged */
    call(client, mark);
}

static void amqp_open(struct client *client, bool first)
{
    log_in(client);
    if (first)
        declare_all(client);
    if (client->role == CONSUMER)
        start_consuming(client);
    else if (client->role == HOLDER)
        publish_and_hold(client);
    else if (client->run->options.window)
        select_confirms(client);
}

const struct protocol amqp_protocol = {
    .open = amqp_open,
    .publish = amqp_publish,
    .parse = amqp_parse,
    .settle = set_prefetch, /* any round trip will do */
};
