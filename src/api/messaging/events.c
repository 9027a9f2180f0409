/* Server-sent events: an exclusive queue with a length limit is bound to the filter, and a consumer writes
 * what it gets. An event is one line of JSON, so nothing in a message can begin another. */
#include <inttypes.h>

#include "api/messaging/message_json.h"
#include "api/messaging/parameters.h"
#include "core/queue/queue.h"
#include "core/routing/binding.h"
#include "protocol/translate.h"

enum { BACKLOG_MAX = 10000, BACKLOG_BYTES_MAX = 16 * MiB, KEEPALIVE_MS = 15000 };

struct watch {
    struct consumer consumer;
    struct call_waiter waiter;
    struct call *call;
    struct timer timer;
    uint64_t dropped; /* as last told */
};

static void free_watch(struct call_waiter *waiter)
{
    struct watch *watch = container_of(waiter, struct watch, waiter);
    consumer_stop(&watch->consumer);
    timer_stop(&watch->call->broker->timers, &watch->timer);
    free(watch);
}

static void tick(struct timer *timer)
{
    struct watch *watch = container_of(timer, struct watch, timer);
    struct call *call = watch->call;
    if (!watch->consumer.reader) {
        free_watch(&watch->waiter);
        call_stream_end(call);
        return;
    }
    if (http_stream_has_room(call->request))
        http_stream_write(call->request, SLICE(":\n\n"), 0);
    timer_start(&call->broker->timers, timer, broker_now(call->broker) + KEEPALIVE_MS, tick);
}

/* Ending the call deletes its queue, which a consumer's callback must not do. */
static void stopped(struct consumer *consumer)
{
    struct watch *watch = container_of(consumer, struct watch, consumer);
    struct broker *broker = watch->call->broker;
    timer_start(&broker->timers, &watch->timer, broker_now(broker), tick);
}

static bool has_room(struct consumer *consumer)
{
    return http_stream_has_room(container_of(consumer, struct watch, consumer)->call->request);
}

static void drained(struct call_waiter *waiter)
{
    consumer_wake(&container_of(waiter, struct watch, waiter)->consumer);
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct watch *watch = container_of(consumer, struct watch, consumer);
    const struct message *message = delivery->message;
    struct buffer text = {0};
    buffer_commit(&text, translate_key(buffer_reserve(&text, message->key_length), message, true));
    json_t *event = json_pack("{so}", "topic", json_of_slice(buffer_slice(&text)));
    json_object_update_new(event, message_json(message, SIZE_MAX));

    text.length = 0;
    uint64_t dropped = consumer->reader->queue->counters.dropped[DEATH_MAX_LENGTH];
    if (dropped > watch->dropped)
        buffer_printf(&text, "event: dropped\ndata: {\"count\":%" PRIu64 "}\n\n", dropped - watch->dropped);
    watch->dropped = dropped;
    buffer_append(&text, SLICE("data: "));
    json_write(&text, event);
    buffer_append(&text, SLICE("\n\n"));
    http_stream_write(watch->call->request, buffer_slice(&text), delivery->position);
    buffer_free(&text);
}

static bool check_filter(struct slice filter, struct error *error)
{
    struct slice rest = filter, level;
    for (bool has_more = true; has_more;) {
        has_more = slice_cut(&rest, '/', &level);
        bool is_wild =
            level.length && (memchr(level.data, '+', level.length) || memchr(level.data, '#', level.length));
        if (is_wild && (level.length > 1 || (has_more && slice_is(level, "#"))))
            return error_set(error, ERROR_INVALID,
                             "filter '%.*s': + and # must each be a whole level, and # the last",
                             SLICE_ARGS(filter));
    }
    return true;
}

static struct queue *declare_backlog(struct call *call, struct error *error)
{
    struct buffer arguments = {0};
    fields_add_integer(&arguments, "x-max-length", BACKLOG_MAX);
    fields_add_integer(&arguments, "x-max-length-bytes", BACKLOG_BYTES_MAX);
    fields_add_text(&arguments, "x-overflow", SLICE("drop-head"));
    struct queue_declaration declaration = {.arguments = call_keep(call, &arguments), .exclusive = true};
    return queue_declare(&call->client, &declaration, error);
}

static bool bind_backlog(struct call *call, const struct queue *queue, struct slice filter,
                         struct error *error)
{
    struct buffer arguments = {0};
    struct slice selector = call_query(call, "selector");
    if (selector.data)
        fields_add_text(&arguments, "x-selector", selector);
    struct binding_declaration binding = {
        .source = SLICE("amq.topic"),
        .destination = queue->name,
        .key = filter,
        .slashed_key = true,
        .arguments = call_keep(call, &arguments),
    };
    return binding_declare(&call->client, &binding, error);
}

/* However the call ends, closing its client deletes the queue. */
static bool watch_topic(struct call *call, struct error *error)
{
    static const char *const names[] = {"selector", NULL};
    static const struct consumer_ops ops = {.has_room = has_room, .deliver = deliver, .stopped = stopped};
    struct slice filter = call_parameter(call, "topic");
    if (!parameters_check_query(call, names, error) || !check_filter(filter, error))
        return false;
    struct queue *queue = declare_backlog(call, error);
    if (!queue || !bind_backlog(call, queue, filter, error))
        return false;
    struct watch *watch = memory_alloc(sizeof *watch);
    *watch = (struct watch){.waiter = {free_watch, drained}, .call = call};
    if (!consumer_start(&watch->consumer, &call->client, queue,
                        &(struct consumer_request){.ops = &ops, .no_ack = true}, error)) {
        free(watch);
        return false;
    }
    call_add_header(call, "Cache-Control", SLICE("no-store"));
    if (!call_stream_begin(call, "text/event-stream", &watch->waiter)) {
        free_watch(&watch->waiter);
        return true;
    }
    http_stream_write(call->request, SLICE(": subscribed\n\n"), 0);
    timer_start(&call->broker->timers, &watch->timer, broker_now(call->broker) + KEEPALIVE_MS, tick);
    return true;
}

const struct route event_routes[] = {
    {"GET", "/v1/topics/{topic...}", ROUTE_USER, ROUTE_IN_VHOST, watch_topic},
    {0},
};
