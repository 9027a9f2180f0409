#include "core/policy/tuning.h"

#include "core/policy/policy.h"

enum { OVERRIDE_MAX = 64 * 1024 };

static struct argument_layers layers_of(const struct queue *queue)
{
    struct argument_layers layers = {.declared = queue->arguments};
    if (queue->policy)
        layers.policy = queue->policy->declared.definition;
    if (queue->override)
        layers.override = queue->override->arguments;
    if (queue->operator_policy)
        layers.operator_policy = queue->operator_policy->declared.definition;
    return layers;
}

static void retune_reader(struct reader *reader, const struct queue_settings *old)
{
    const struct queue_settings *settings = &reader->queue->settings;
    bool reorders = settings->single_active_consumer != old->single_active_consumer;
    if (reorders)
        reader->active = NULL;
    list_each (consumer, &reader->consumers, struct consumer, link) {
        if (settings->consumer_timeout != old->consumer_timeout && !consumer->has_own_timeout)
            consumer_set_timeout(consumer, settings->consumer_timeout);
        if (reorders) {
            link_remove(&consumer->turn);
            consumer_wake(consumer);
        }
    }
}

void tuning_apply(struct queue *queue)
{
    /* Its texts may be gone already. */
    const struct queue_settings old = queue->settings;
    struct queue_settings *settings = &queue->settings;
    struct argument_layers layers = layers_of(queue);
    arguments_combine(&layers, settings);
    /* A policy's pattern may well match the queue that it sends dead letters to. */
    if (slice_equal(settings->dead_letter_queue, queue->name))
        settings->dead_letter_queue = (struct slice){0};
    queue->paused = queue->override && queue->override->pauses;

    int64_t now = broker_now(queue->broker);
    if (settings->message_ttl < old.message_ttl)
        expiry_expect(queue, now - 1);
    if (settings->expires < old.expires)
        queue->used_at = now;
    retune_reader(&queue->reader, &old);
    list_each (reader, &queue->stream_readers, struct reader, link)
        retune_reader(reader, &old);
    queue_wake(queue);
}

static bool check(const struct queue *queue, struct slice arguments, struct error *error)
{
    struct field target;
    if (arguments.length > OVERRIDE_MAX)
        return error_set(error, ERROR_LIMIT, "the arguments may take %d bytes at most", OVERRIDE_MAX);
    if (fields_find(arguments, SLICE("x-dead-letter-queue"), &target) &&
        slice_equal(target.bytes, queue->name))
        return error_set(error, ERROR_INVALID, "x-dead-letter-queue must name another queue");
    struct argument_layers layers = layers_of(queue);
    layers.override = arguments;
    return arguments_check_override(&layers, error);
}

static struct override *create(struct queue *queue, struct slice arguments, bool pauses)
{
    queue->override = memory_alloc(sizeof *queue->override);
    *queue->override =
        (struct override){{.type = &override_object_type}, queue, slice_copy(arguments), pauses};
    return queue->override;
}

bool tuning_override(struct queue *queue, struct slice arguments, bool pauses, struct error *error)
{
    if (!check(queue, arguments, error))
        return error_prefix(error, "queue '%.*s': ", SLICE_ARGS(queue->name));
    if (queue->override)
        object_delete(queue->broker, &queue->override->object);
    if (arguments.length || pauses)
        create(queue, arguments, pauses);
    if (queue->override && object_is_durable(&queue->object))
        object_persist(queue->broker, &queue->override->object);
    tuning_apply(queue);
    return true;
}

static void describe(const struct object *object, struct buffer *out)
{
    const struct override *override = container_of(object, struct override, object);
    buffer_varint(out, override->queue->object.id);
    buffer_u8(out, override->pauses);
    buffer_counted(out, override->arguments);
}

static struct object *restore(struct broker *broker, struct input *in)
{
    struct object *owner = object_find(broker, input_varint(in), OBJECT_QUEUE);
    bool pauses = input_u8(in);
    struct slice arguments = input_counted(in);
    if (!owner)
        return NULL;
    struct queue *queue = container_of(owner, struct queue, object);
    if (queue->override || !fields_valid(arguments))
        input_fail(in);
    return input_ok(in) ? &create(queue, arguments, pauses)->object : NULL;
}

static void destroy(struct broker *broker, struct object *object)
{
    struct override *override = container_of(object, struct override, object);
    object_forget(broker, object);
    override->queue->override = NULL;
    slice_free(&override->arguments);
    free(override);
}

const struct object_type override_object_type = {
    .kind = OBJECT_OVERRIDE,
    .describe = describe,
    .restore = restore,
    .destroy = destroy,
};
