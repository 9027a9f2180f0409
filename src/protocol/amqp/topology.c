#include "protocol/amqp/topology.h"

static struct client *client_of(struct amqp_channel *channel)
{
    return &channel->amqp->client;
}

static bool reply_ok(struct amqp_channel *channel, const struct amqp_method *request, uint32_t reply)
{
    amqp_channel_reply(channel, request, reply, NULL, NULL);
    return true;
}

static bool reply_count(struct amqp_channel *channel, const struct amqp_method *request, uint32_t reply,
                        uint64_t count)
{
    uint8_t arguments[4];
    amqp_channel_reply(channel, request, reply, arguments, amqp_put_count(arguments, count));
    return true;
}

bool amqp_exchange_declare(struct amqp_channel *channel, const struct amqp_method *method,
                           struct amqp_fault *fault)
{
    if (!exchange_check_not_default(method->exchange.name, &fault->error))
        return false;
    bool exists = method->passive
                      ? exchange_require(client_of(channel), method->exchange.name, &fault->error) != NULL
                      : exchange_declare(client_of(channel), &method->exchange, &fault->error);
    return exists && reply_ok(channel, method, AMQP_EXCHANGE_DECLARE_OK);
}

bool amqp_exchange_delete(struct amqp_channel *channel, const struct amqp_method *method,
                          struct amqp_fault *fault)
{
    const struct amqp_deletion *deletion = &method->deletion;
    return exchange_delete(client_of(channel), deletion->name, deletion->if_unused, &fault->error) &&
           reply_ok(channel, method, AMQP_EXCHANGE_DELETE_OK);
}

bool amqp_exchange_bind(struct amqp_channel *channel, const struct amqp_method *method,
                        struct amqp_fault *fault)
{
    return binding_declare(client_of(channel), &method->binding, &fault->error) &&
           reply_ok(channel, method, AMQP_EXCHANGE_BIND_OK);
}

bool amqp_exchange_unbind(struct amqp_channel *channel, const struct amqp_method *method,
                          struct amqp_fault *fault)
{
    return binding_delete(client_of(channel), &method->binding, &fault->error) &&
           reply_ok(channel, method, AMQP_EXCHANGE_UNBIND_OK);
}

static bool reply_declared(struct amqp_channel *channel, const struct amqp_method *request, struct slice name,
                           uint64_t messages, uint32_t consumers)
{
    slice_free(&channel->last_queue);
    channel->last_queue = slice_copy(name);
    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    uint8_t *end = put_be32(amqp_put_count(amqp_put_string(arguments, name), messages), consumers);
    amqp_channel_reply(channel, request, AMQP_QUEUE_DECLARE_OK, arguments, end);
    return true;
}

bool amqp_queue_declare(struct amqp_channel *channel, const struct amqp_method *method,
                        struct amqp_fault *fault)
{
    /* It is no queue, but some clients declare whatever they are about to consume from. */
    if (slice_is(method->queue.name, DIRECT_REPLY_TO))
        return reply_declared(channel, method, method->queue.name, 0, 1);
    struct queue *queue = method->passive
                              ? queue_declare_passive(client_of(channel), method->queue.name, &fault->error)
                              : queue_declare(client_of(channel), &method->queue, &fault->error);
    return queue && reply_declared(channel, method, queue_name(queue), queue_ready_count(queue),
                                   queue_consumer_count(queue));
}

bool amqp_queue_delete(struct amqp_channel *channel, const struct amqp_method *method,
                       struct amqp_fault *fault)
{
    struct amqp_deletion deletion = method->deletion;
    uint64_t count = 0;
    /* Some responders delete the queue that they answered to. A direct reply address outlives that. */
    if (slice_starts_with(deletion.name, SLICE(DIRECT_REPLY_TO ".")))
        return reply_count(channel, method, AMQP_QUEUE_DELETE_OK, 0);
    return amqp_channel_resolve_queue(channel, &deletion.name, fault) &&
           queue_delete(client_of(channel), deletion.name, deletion.if_unused, deletion.if_empty, &count,
                        &fault->error) &&
           reply_count(channel, method, AMQP_QUEUE_DELETE_OK, count);
}

bool amqp_queue_purge(struct amqp_channel *channel, const struct amqp_method *method,
                      struct amqp_fault *fault)
{
    struct slice name = method->deletion.name;
    uint64_t count = 0;
    return amqp_channel_resolve_queue(channel, &name, fault) &&
           queue_purge(client_of(channel), name, &count, &fault->error) &&
           reply_count(channel, method, AMQP_QUEUE_PURGE_OK, count);
}

/* If the key is empty as well as the queue's name, both stand for the last queue that was declared. */
static bool resolve_binding(const struct amqp_channel *channel, struct binding_declaration *binding,
                            struct amqp_fault *fault)
{
    if (!binding->destination.length && !binding->key.length)
        binding->key = channel->last_queue;
    return amqp_channel_resolve_queue(channel, &binding->destination, fault);
}

bool amqp_queue_bind(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault)
{
    struct binding_declaration binding = method->binding;
    return resolve_binding(channel, &binding, fault) &&
           binding_declare(client_of(channel), &binding, &fault->error) &&
           reply_ok(channel, method, AMQP_QUEUE_BIND_OK);
}

bool amqp_queue_unbind(struct amqp_channel *channel, const struct amqp_method *method,
                       struct amqp_fault *fault)
{
    struct binding_declaration binding = method->binding;
    return resolve_binding(channel, &binding, fault) &&
           binding_delete(client_of(channel), &binding, &fault->error) &&
           reply_ok(channel, method, AMQP_QUEUE_UNBIND_OK);
}
