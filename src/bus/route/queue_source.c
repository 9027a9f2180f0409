/* {queue: NAME}: a queue of this broker as a source. A tag is the address of a lease. */
#include "bus/route/queue_source.h"

#include "core/message/json_fields.h"
#include "core/queue/consumer.h"
#include "core/queue/queue.h"

enum { LOOK_AGAIN_MS = 250 };

struct queue_source {
    struct source source;
    struct definition *definition;
    struct slice vhost, name;
    const json_t *arguments; /* the consumer's, or NULL */
    struct client client;
    struct consumer consumer;
    struct timer timer;
};

static bool check_settings(const json_t *settings, struct needs *needs, struct error *error)
{
    struct slice name;
    if (!json_check_members(settings, " queue vhost consumer_arguments ", error) ||
        !json_require_text(settings, "queue", &name, error) ||
        !json_get_text(settings, "vhost", &(struct slice){0}, error))
        return false;
    if (json_member(settings, "vhost"))
        needs->reaches_outside = true;
    else
        needs_add_queue(needs, USE_READ, name);
    return true;
}

static bool has_room(struct consumer *consumer)
{
    return source_room(&container_of(consumer, struct queue_source, consumer)->source) > 0;
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    source_offer(&container_of(consumer, struct queue_source, consumer)->source,
                 &(struct offer){message_retain(delivery->message), (uintptr_t)delivery->lease,
                                 delivery->position, .durable = delivery->claim->durable});
}

static struct consumer_label label(const struct consumer *consumer)
{
    return (struct consumer_label){
        .tag = container_of(consumer, struct queue_source, consumer)->definition->name};
}

static timer_fn look_again;

static void go_down(struct queue_source *source, const struct error *error)
{
    struct broker *broker = source->definition->bus->broker;
    source_report(&source->source, error);
    timer_start(&broker->timers, &source->timer, broker_now(broker) + LOOK_AGAIN_MS, look_again);
}

static void stopped(struct consumer *consumer)
{
    struct queue_source *source = container_of(consumer, struct queue_source, consumer);
    struct error error;
    error_format(&error, ERROR_NOT_FOUND, "queue '%.*s' has been deleted", SLICE_ARGS(source->name));
    go_down(source, &error);
}

static void evict(struct client *client, UNUSED const char *reason)
{
    struct queue_source *source = container_of(client, struct queue_source, client);
    consumer_stop(&source->consumer);
    client_close(client);
    stopped(&source->consumer);
}

/* A stream keeps its place for a group, so the flow is one, and begins with the oldest message. */
static void put_stream_arguments(const struct definition *definition, struct buffer *arguments)
{
    struct buffer group = {0};
    buffer_printf(&group, "%s.%.*s", definition->kind->name, SLICE_ARGS(definition->name));
    struct field given;
    if (!fields_find(buffer_slice(arguments), SLICE("x-stream-group"), &given))
        fields_add_text(arguments, "x-stream-group", buffer_slice(&group));
    if (!fields_find(buffer_slice(arguments), SLICE("x-stream-offset"), &given))
        fields_add_text(arguments, "x-stream-offset", SLICE("first"));
    buffer_free(&group);
}

static bool subscribe(struct queue_source *source, struct error *error)
{
    static const struct client_adapter adapter = {.evict = evict};
    static const struct consumer_ops ops = {has_room, deliver, stopped, label};
    if (!source->client.vhost)
        client_init_internal(&source->client, source->definition->bus->broker, &adapter);
    struct queue *queue = client_enter_vhost(&source->client, source->vhost, error)
                              ? queue_locate(&source->client, source->name, error)
                              : NULL;
    if (!queue)
        return false;
    struct buffer arguments = {0};
    json_to_fields(source->arguments, &arguments, error);
    if (queue->settings.type == QUEUE_STREAM)
        put_stream_arguments(source->definition, &arguments);
    bool started =
        consumer_start(&source->consumer, &source->client, queue,
                       &(struct consumer_request){&ops, .arguments = buffer_slice(&arguments)}, error);
    buffer_free(&arguments);
    /* A lease that lapsed while a sink was down would bring its message a second time. */
    source->consumer.has_own_timeout = true;
    source->consumer.timeout = NEVER;
    return started;
}

static void resume(struct source *base)
{
    struct queue_source *source = container_of(base, struct queue_source, source);
    struct error error;
    if (source->consumer.reader)
        consumer_wake(&source->consumer);
    else if (subscribe(source, &error))
        source_report(base, NULL);
    else
        go_down(source, &error);
}

static void look_again(struct timer *timer)
{
    resume(&container_of(timer, struct queue_source, timer)->source);
}

static struct source *open_source(struct definition *definition, const json_t *settings)
{
    struct queue_source *source = memory_new(struct queue_source);
    const json_t *vhost = json_member(settings, "vhost");
    source->definition = definition;
    source->vhost = vhost ? json_slice(vhost) : definition->vhost->name;
    source->name = json_slice(json_member(settings, "queue"));
    source->arguments = json_member(settings, "consumer_arguments");
    client_init(&source->client, definition->bus->broker, NULL);
    return &source->source;
}

static struct lease *lease_of(uint64_t tag)
{
    return (struct lease *)(uintptr_t)tag; /* NOLINT(performance-no-int-to-ptr) */
}

static void settle(UNUSED struct source *source, const uint64_t *tags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        lease_settle(lease_of(tags[i]), OUTCOME_ACK);
}

void queue_source_give_back(uint64_t tag)
{
    lease_settle(lease_of(tag), OUTCOME_UNTRIED);
}

static void close_source(struct source *base)
{
    struct queue_source *source = container_of(base, struct queue_source, source);
    timer_stop(&source->client.broker->timers, &source->timer);
    consumer_stop(&source->consumer);
    client_close(&source->client);
    free(source);
}

static struct queue *queue_of(struct source *base)
{
    const struct reader *reader = container_of(base, struct queue_source, source)->consumer.reader;
    return reader ? reader->queue : NULL;
}

const struct source_type queue_source_type = {
    .key = "queue",
    .check = check_settings,
    .open = open_source,
    .resume = resume,
    .settle = settle,
    .close = close_source,
    .queue = queue_of,
};
