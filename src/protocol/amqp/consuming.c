#include "protocol/amqp/consuming.h"

#include <inttypes.h>
#include <stdio.h>

#include "protocol/amqp/settling.h"

struct amqp_consumer {
    struct outlet outlet;
    struct amqp_channel *channel;
    struct link link; /* in the channel's consumers */
    bool takes_replies;
    struct slice tag;     /* within `opening` */
    struct slice opening; /* what every basic.deliver to it begins with: the method and the tag */
    uint8_t bytes[];
};

static struct amqp_consumer *consumer_of(struct consumer *consumer)
{
    return container_of(consumer, struct amqp_consumer, outlet.consumer);
}

/* Deliveries */

/* The arguments that basic.deliver and basic.get-ok share. */
static inline uint8_t *put_delivery(uint8_t *to, uint64_t tag, const struct delivery *delivery)
{
    return amqp_put_address(put_u8(put_be64(to, tag), delivery->redelivered), delivery->message);
}

static void send_content(struct amqp_channel *channel, const struct delivery *delivery)
{
    struct amqp_connection *amqp = channel->amqp;
    if (likely(!delivery_adds_headers(delivery))) {
        amqp_send_content(amqp->connection, channel->number, amqp->tune.frame_max,
                          message_properties(delivery->message), delivery->message);
        return;
    }
    struct buffer properties = {0};
    delivery_properties(delivery, &properties);
    amqp_send_content(amqp->connection, channel->number, amqp->tune.frame_max, buffer_slice(&properties),
                      delivery->message);
    buffer_free(&properties);
}

HOT static void deliver(struct consumer *core, const struct delivery *delivery)
{
    enum { FIXED_SIZE = AMQP_FRAME_OVERHEAD + 11 }; /* the tag, `redelivered` and two lengths */
    struct amqp_consumer *consumer = consumer_of(core);
    struct amqp_channel *channel = consumer->channel;
    struct connection *connection = channel->amqp->connection;
    const struct message *message = delivery->message;
    uint64_t tag = amqp_issue_tag(channel, delivery->lease, true);

    connection_await(connection, delivery->position);
    uint8_t *frame = connection_reserve(connection, FIXED_SIZE + consumer->opening.length +
                                                        message->exchange_length + message->key_length);
    uint8_t *payload = frame + AMQP_FRAME_HEAD;
    uint8_t *end = put_delivery(slice_put(payload, consumer->opening), tag, delivery);
    amqp_put_frame_head(frame, AMQP_FRAME_METHOD, channel->number, (size_t)(end - payload));
    connection_commit(connection, put_u8(end, AMQP_FRAME_END));
    send_content(channel, delivery);
}

static bool has_room(struct consumer *core)
{
    struct amqp_consumer *consumer = consumer_of(core);
    struct amqp_connection *amqp = consumer->channel->amqp;
    struct amqp_prefetch *prefetch = &consumer->channel->prefetch;
    /* As in RabbitMQ, a full channel also holds up its no-ack consumers, except the one for replies. */
    if (unlikely(prefetch->global) && prefetch->used >= prefetch->global && !consumer->takes_replies) {
        list_include(&prefetch->waiting, &consumer->outlet.waiting);
        return false;
    }
    return outlet_has_room(&consumer->outlet, amqp->connection, &amqp->starved);
}

/* Consumers */

static struct amqp_consumer *find_consumer(const struct amqp_channel *channel, struct slice tag)
{
    return map_find(&channel->consumers_by_tag, tag, struct amqp_consumer, tag);
}

static struct amqp_consumer *create_consumer(struct amqp_channel *channel, struct slice tag)
{
    char made_up[64];
    if (!tag.length) {
        struct random *random = amqp_broker(channel->amqp)->random;
        snprintf(made_up, sizeof made_up, "amq.ctag-%016" PRIx64, random_next(random));
        tag = slice_of_string(made_up);
    }
    size_t size = sizeof(uint32_t) + 1 + tag.length;
    struct amqp_consumer *consumer = memory_zeroed(sizeof *consumer + size);
    uint8_t *end = amqp_put_string(put_be32(consumer->bytes, AMQP_BASIC_DELIVER), tag);
    consumer->channel = channel;
    consumer->opening = slice_of(consumer->bytes, size);
    consumer->tag = slice_of(end - tag.length, tag.length);
    list_append(&channel->consumers, &consumer->link);
    map_add(&channel->consumers_by_tag, &consumer->tag);
    return consumer;
}

static void free_consumer(struct amqp_consumer *consumer)
{
    if (consumer->takes_replies)
        slice_free(&consumer->channel->reply_queue);
    map_remove(&consumer->channel->consumers_by_tag, &consumer->tag);
    link_remove(&consumer->link);
    link_remove(&consumer->outlet.waiting);
    free(consumer);
}

static void stop_consumer(struct amqp_consumer *consumer)
{
    consumer_stop(&consumer->outlet.consumer);
    free_consumer(consumer);
}

static void queue_was_deleted(struct consumer *core)
{
    struct amqp_consumer *consumer = consumer_of(core);
    struct amqp_channel *channel = consumer->channel;
    if (channel->amqp->understands_cancel) {
        uint8_t arguments[AMQP_ARGUMENTS_MAX];
        uint8_t *end = put_u8(amqp_put_string(arguments, consumer->tag), true /* no-wait */);
        amqp_await_barrier(channel->amqp);
        amqp_channel_send(channel, AMQP_BASIC_CANCEL, arguments, end);
    }
    free_consumer(consumer);
}

static struct consumer_label label(const struct consumer *core)
{
    const struct amqp_consumer *consumer = container_of(core, struct amqp_consumer, outlet.consumer);
    return (struct consumer_label){consumer->tag, consumer->channel->number};
}

static const struct consumer_ops subscription_ops = {has_room, deliver, queue_was_deleted, label};

static bool declare_reply_queue(struct amqp_channel *channel, const struct amqp_consume *consume,
                                struct queue **queue, struct amqp_fault *fault)
{
    if (!consume->no_ack)
        return amqp_fail(fault, AMQP_PRECONDITION_FAILED, "reply consumer cannot acknowledge; set no-ack");
    if (channel->reply_queue.length)
        return amqp_fail(fault, AMQP_PRECONDITION_FAILED, "reply consumer already set on this channel");
    *queue = queue_declare_for_replies(&channel->amqp->client, &fault->error);
    return *queue != NULL;
}

static bool find_queue(struct amqp_channel *channel, struct slice name, struct queue **queue,
                       struct amqp_fault *fault)
{
    if (!amqp_channel_resolve_queue(channel, &name, fault))
        return false;
    *queue = queue_require(&channel->amqp->client, name, &fault->error);
    return *queue != NULL;
}

bool amqp_basic_consume(struct amqp_channel *channel, const struct amqp_method *method,
                        struct amqp_fault *fault)
{
    const struct amqp_consume *consume = &method->consume;
    if (find_consumer(channel, consume->tag))
        return amqp_fail(fault, AMQP_NOT_ALLOWED, "attempt to reuse consumer tag '%.*s'",
                         SLICE_ARGS(consume->tag));
    if (channel->consumers_by_tag.count == AMQP_CONSUMERS_MAX)
        return amqp_fail(fault, AMQP_NOT_ALLOWED, "a channel may have at most %d consumers; open another",
                         AMQP_CONSUMERS_MAX);
    bool takes_replies = slice_is(consume->queue, DIRECT_REPLY_TO);
    struct queue *queue = NULL;
    if (takes_replies ? !declare_reply_queue(channel, consume, &queue, fault)
                      : !find_queue(channel, consume->queue, &queue, fault))
        return false;

    struct amqp_consumer *consumer = create_consumer(channel, consume->tag);
    struct consumer_request request = {
        .ops = &subscription_ops,
        .arguments = takes_replies ? (struct slice){0} : consume->arguments,
        .prefetch = channel->prefetch.per_consumer,
        .no_ack = consume->no_ack,
        .exclusive = consume->exclusive || takes_replies,
    };
    if (!consumer_start(&consumer->outlet.consumer, &channel->amqp->client, queue, &request, &fault->error)) {
        free_consumer(consumer);
        return false;
    }
    consumer->takes_replies = takes_replies;
    if (takes_replies)
        channel->reply_queue = slice_copy(queue_name(queue));

    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    uint8_t *end = amqp_put_string(arguments, consumer->tag);
    amqp_channel_reply(channel, method, AMQP_BASIC_CONSUME_OK, arguments, end);
    return true;
}

bool amqp_basic_cancel(struct amqp_channel *channel, const struct amqp_method *method,
                       UNUSED struct amqp_fault *fault)
{
    struct amqp_consumer *consumer = find_consumer(channel, method->consumer_tag);
    if (consumer)
        stop_consumer(consumer);
    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    uint8_t *end = amqp_put_string(arguments, method->consumer_tag);
    amqp_channel_reply(channel, method, AMQP_BASIC_CANCEL_OK, arguments, end);
    return true;
}

void amqp_stop_consumers(struct amqp_channel *channel)
{
    struct amqp_fetch *fetch = &channel->amqp->fetch;
    if (fetch->channel == channel) {
        consumer_stop(&fetch->consumer);
        fetch->channel = NULL;
    }
    struct amqp_consumer *consumer;
    while ((consumer = list_pop(&channel->consumers, struct amqp_consumer, link)))
        stop_consumer(consumer);
}

bool amqp_basic_qos(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault)
{
    const struct amqp_qos *qos = &method->qos;
    if (qos->prefetch_size)
        return amqp_fail(fault, AMQP_NOT_IMPLEMENTED, "prefetch_size!=0 (%u); use prefetch_count instead",
                         qos->prefetch_size);
    /* As in RabbitMQ, a limit for each consumer lifts the channel's, but not the other way round. */
    channel->prefetch.global = qos->global ? qos->prefetch_count : 0;
    outlet_wake_all(&channel->prefetch.waiting);
    if (!qos->global) {
        channel->prefetch.per_consumer = qos->prefetch_count;
        /* Celery raises the limit of its running consumer like this, on any server not named RabbitMQ. */
        if (channel->consumers_by_tag.count == 1)
            consumer_set_prefetch(
                &list_first(&channel->consumers, struct amqp_consumer, link)->outlet.consumer,
                qos->prefetch_count);
    }
    amqp_channel_send(channel, AMQP_BASIC_QOS_OK, NULL, NULL);
    return true;
}

/* basic.get */

static void deliver_fetched(struct consumer *core, const struct delivery *delivery)
{
    struct amqp_fetch *fetch = container_of(core, struct amqp_fetch, consumer);
    struct amqp_channel *channel = fetch->channel;
    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    uint8_t *end = put_delivery(arguments, amqp_issue_tag(channel, delivery->lease, false), delivery);
    end = amqp_put_count(end, queue_ready_count(fetch->queue));
    connection_await(channel->amqp->connection, delivery->position);
    amqp_channel_send(channel, AMQP_BASIC_GET_OK, arguments, end);
    send_content(channel, delivery);
    fetch->found = true;
}

static void fetch_ended(struct consumer *core)
{
    struct amqp_fetch *fetch = container_of(core, struct amqp_fetch, consumer);
    struct amqp_connection *amqp = fetch->channel->amqp;
    if (!fetch->found) {
        uint8_t reserved[1];
        amqp_await_barrier(amqp);
        amqp_channel_send(fetch->channel, AMQP_BASIC_GET_EMPTY, reserved, put_u8(reserved, 0));
    }
    fetch->channel = NULL;
    /* One read can hold thousands of these requests, and each answer may be a large message. */
    if (!connection_has_room(amqp->connection))
        connection_pause(amqp->connection, PAUSE_FOR_ROOM);
    connection_resume(amqp->connection, PAUSE_FOR_ANSWER);
}

static const struct consumer_ops fetch_ops = {.deliver = deliver_fetched, .stopped = fetch_ended};

bool amqp_basic_get(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault)
{
    struct amqp_fetch *fetch = &channel->amqp->fetch;
    struct queue *queue = NULL;
    if (!find_queue(channel, method->get.queue, &queue, fault))
        return false;
    *fetch = (struct amqp_fetch){.channel = channel, .queue = queue};
    if (!consumer_fetch(&fetch->consumer, &channel->amqp->client, queue, &fetch_ops, method->get.no_ack,
                        &fault->error)) {
        fetch->channel = NULL;
        return false;
    }
    if (fetch->channel)
        connection_pause(channel->amqp->connection, PAUSE_FOR_ANSWER);
    return true;
}
