/* A one-thread load generator for AMQP 0-9-1 and MQTT 3.1.1 brokers on 127.0.0.1.
 * It checks every body that it receives and prints one line of JSON, which tally.h explains.
 * Exit status: 0 done, 2 bad usage, 3 the broker closed a connection or stalled. */
#include <poll.h>
#include <time.h>

#include "load/client.h"

enum { PUBLISH_BATCH = 128 << 10 };
#define LONGEST_WAIT (SECOND / 10)
#define DRAINED_AFTER (3 * SECOND)
#define STALLED_AFTER (30 * SECOND)

static long deliveries_owed(const struct run *run)
{
    const struct options *options = &run->options;
    if (!options->consumers)
        return 0;
    return run->tally.published * (options->fanout ? options->queues : 1) - run->tally.consumed;
}

static bool has_more_to_publish(const struct client *client)
{
    const struct run *run = client->run;
    return client->role == PUBLISHER && (!run->options.count || client->sent < run->options.count) &&
           run->now - run->started < run->options.seconds * SECOND;
}

static bool may_publish(const struct client *client)
{
    const struct options *options = &client->run->options;
    return has_more_to_publish(client) &&
           (!options->window || client->sent - client->confirmed < options->window) &&
           deliveries_owed(client->run) < options->ahead;
}

static bool is_busy(const struct client *client)
{
    return client->out.length || has_more_to_publish(client) ||
           (client->run->options.window && client->confirmed < client->sent);
}

/* Sends what is due. Returns how long the loop may sleep for all that this client cares. */
static int64_t send_due(struct client *client)
{
    struct run *run = client->run;
    while (client->out.length < PUBLISH_BATCH && may_publish(client) && client_next_due(client) <= run->now) {
        run->protocol->publish(client);
        client->sent++;
        run->tally.published++;
    }
    client_flush(client);
    if (client->out.length || !may_publish(client))
        return LONGEST_WAIT;
    int64_t wait = client_next_due(client) - run->now;
    return wait > 0 ? wait : 0;
}

static bool is_over(const struct run *run, bool busy)
{
    const struct options *options = &run->options;
    int64_t quiet = run->now - (run->last_progress > run->started ? run->last_progress : run->started);
    if (!options->publishers)
        return (options->count && run->tally.consumed >= options->count && !busy) || quiet > DRAINED_AFTER;
    if (busy && quiet > STALLED_AFTER)
        run_fail(run, "no progress in 30 s");
    return !busy;
}

/* A client stops reading before its replies could overflow its output. */
static struct pollfd watch_of(const struct client *client)
{
    size_t waiting = client->out.length;
    short events = (waiting < CLIENT_OUTPUT_SIZE / 2 ? POLLIN : 0) | (waiting ? POLLOUT : 0);
    return (struct pollfd){client->socket, events, 0};
}

static void exchange_messages(struct run *run, struct client *clients, int count)
{
    struct pollfd watches[MAX_CLIENTS];
    for (long turn = 0;; turn++) {
        run_tick(run);
        int64_t wait = LONGEST_WAIT;
        bool busy = deliveries_owed(run) > 0;
        for (int place = 0; place < count; place++) {
            int i = (place + turn) % count; /* each gets to be first */
            int64_t allowed = send_due(&clients[i]);
            wait = allowed < wait ? allowed : wait;
            busy |= is_busy(&clients[i]);
            watches[i] = watch_of(&clients[i]);
        }
        if (is_over(run, busy))
            return;
        ppoll(watches, count, &(struct timespec){.tv_nsec = wait}, NULL);
        for (int i = 0; i < count; i++)
            if (watches[i].revents & ~POLLOUT)
                client_receive(&clients[i]);
    }
}

/* The holder takes its message before any consumer can, and the consumers are there before any publisher. */
static int connect_all(struct run *run, struct client *clients)
{
    const struct options *options = &run->options;
    const struct {
        enum role role;
        long first_id, count;
    } cast[] = {
        {HOLDER, MAX_CLIENTS - 1, options->hold},
        {CONSUMER, 0, options->consumers},
        {PUBLISHER, 0, options->publishers},
    };
    int count = 0;
    for (size_t part = 0; part < sizeof cast / sizeof *cast; part++) {
        for (long i = 0; i < cast[part].count; i++, count++) {
            client_connect(&clients[count], run, cast[part].role, cast[part].first_id + i);
            run->protocol->open(&clients[count], count == 0);
        }
    }
    return count;
}

int main(int argc, char **argv)
{
    struct run run = {0};
    struct client clients[MAX_CLIENTS];
    options_parse(&run.options, argc, argv);
    run_init(&run, run.options.mqtt ? &mqtt_protocol : &amqp_protocol);
    int count = connect_all(&run, clients);

    run_start(&run);
    exchange_messages(&run, clients, count);

    /* So that the broker has read the last acknowledgements before the connections go. */
    for (int i = 0; run.protocol->settle && i < count; i++)
        if (clients[i].role != PUBLISHER)
            run.protocol->settle(&clients[i]);
    run_finish(&run);
}
