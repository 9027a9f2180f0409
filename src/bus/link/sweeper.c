#include "bus/link/sweeper.h"

enum { ATTEMPTS_MAX = 120 };

struct sweeper {
    struct link link;
    struct amqp_client client;
    struct slice upstream, queue;
    struct bus_task task;
};

static void sweeper_free(struct sweeper *sweeper)
{
    link_remove(&sweeper->link);
    bus_cancel(&sweeper->task);
    amqp_client_close(&sweeper->client);
    slice_free(&sweeper->upstream);
    slice_free(&sweeper->queue);
    free(sweeper);
}

static void finish(struct bus_task *task)
{
    sweeper_free(container_of(task, struct sweeper, task));
}

static void on_connected(struct amqp_client *client)
{
    site_delete_queue(&(struct site){.far = client}, container_of(client, struct sweeper, client)->queue);
}

static void on_told(struct amqp_client *client, UNUSED uint32_t method, UNUSED struct slice payload)
{
    bus_post(client->bus, &container_of(client, struct sweeper, client)->task, finish);
}

static void on_arrived(UNUSED struct amqp_client *client, struct message *message,
                       UNUSED const struct amqp_arrival *arrival)
{
    if (message)
        message_release(message);
}

static void on_lost(struct amqp_client *client, const struct amqp_fault *fault)
{
    struct sweeper *sweeper = container_of(client, struct sweeper, client);
    if (client->attempts < ATTEMPTS_MAX && fault->method != AMQP_QUEUE_DELETE)
        return;
    logger_say(client->bus->broker->logger, LOG_WARNING,
               "queue '%.*s' is left at the upstream, so delete it there: %s", SLICE_ARGS(sweeper->queue),
               fault->error.text);
    bus_post(client->bus, &sweeper->task, finish);
}

static void sweep(struct bus_task *task)
{
    struct sweeper *sweeper = container_of(task, struct sweeper, task);
    struct amqp_client *client = &sweeper->client;
    if (!amqp_uris_are_local(&client->uris)) {
        amqp_client_open(client);
        return;
    }
    struct site site;
    struct error unused;
    site_enter(&site, client->bus->broker, amqp_client_uri(client)->vhost);
    site_delete_queue(&site, sweeper->queue);
    site_leave(&site, &unused);
    sweeper_free(sweeper);
}

static void wait_a_turn(struct bus_task *task)
{
    bus_post(container_of(task, struct sweeper, task)->client.bus, task, sweep);
}

void sweeper_add(struct list *sweepers, const struct federation_link *link)
{
    static const struct amqp_client_ops ops = {on_connected, on_told, on_arrived, .lost = on_lost};
    struct sweeper *sweeper = memory_alloc(sizeof *sweeper);
    *sweeper = (struct sweeper){
        .client = {link->definition->bus, &ops, .name = slice_copy(SLICE("federation clean-up")),
                   .retry_limit = AMQP_CLIENT_RETRY_MS},
        .upstream = slice_copy(link->definition->name),
        .queue = slice_copy(buffer_slice(&link->queue)),
    };
    struct error unused;
    amqp_uris_read(link->value, "uri", &sweeper->client.uris, &unused);
    amqp_uris_default_vhost(&sweeper->client.uris, link->exchange->vhost->name);
    list_append(sweepers, &sweeper->link);
    bus_post(link->definition->bus, &sweeper->task, wait_a_turn);
}

/* An upstream whose uri has changed is most likely the same broker, reached in another way. */
void sweeper_spare(struct list *sweepers, const struct federation_link *link)
{
    list_each_safe (sweeper, sweepers, struct sweeper, link) {
        if (slice_equal(sweeper->queue, buffer_slice(&link->queue)) &&
            (slice_equal(sweeper->upstream, link->definition->name) ||
             slice_equal(sweeper->client.uris.items[0].shown, link->upstream.uris.items[0].shown)))
            sweeper_free(sweeper);
    }
}

void sweeper_cancel_all(struct list *sweepers)
{
    list_each_safe (sweeper, sweepers, struct sweeper, link)
        sweeper_free(sweeper);
}
