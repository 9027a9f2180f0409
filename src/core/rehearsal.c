#include "core/rehearsal.h"

#include "core/access/key.h"
#include "core/journal/replay.h"
#include "core/policy/policy.h"
#include "core/queue/queue.h"
#include "core/routing/exchange_type.h"

static void copy_durable(struct broker *copy, const struct broker *original)
{
    struct buffer record = {0};
    list_each (object, &original->objects.by_age, struct object, link) {
        enum object_kind kind = object->type->kind;
        if (kind == OBJECT_TABLE || kind == OBJECT_READER)
            continue;
        record.length = 0;
        journal_create(&(struct journal){.out = &record}, object, 0);
        struct error error;
        bool copied = replay_record(copy, buffer_slice(&record), 0, &error);
        assert(copied);
    }
    buffer_free(&record);
    policy_link_all(copy);
}

/* Keys name their users and vhosts by ids, which are the same in the copy. */
static void copy_access_keys(struct broker *copy, const struct broker *original)
{
    struct access_key key;
    for (const void *cursor = NULL; access_key_next(original, &cursor, &key);)
        access_key_put(copy, &key);
}

static void copy_transient(struct broker *copy, const struct broker *original)
{
    list_each (queue, &original->all_queues.members, struct queue, listed) {
        if (object_is_durable(&queue->object))
            continue;
        struct queue_declaration declaration = {queue->name, queue->arguments, queue->durable,
                                                .auto_delete = queue->auto_delete};
        queue_create(vhost_find(copy, queue->vhost->name), &declaration)->owner = queue->owner;
    }
    list_each (exchange, &original->all_exchanges.members, struct exchange, listed) {
        if (object_is_durable(&exchange->object))
            continue;
        struct exchange_declaration declaration = {
            exchange->name,
            slice_of_string(exchange->type->name),
            exchange->arguments,
            .auto_delete = exchange->auto_delete,
            .internal = exchange->internal,
        };
        struct error error;
        bool copied = exchange_create(vhost_find(copy, exchange->vhost->name), &declaration, &error);
        assert(copied);
    }
}

struct broker *rehearsal_open(struct broker *original)
{
    static const struct logger silent;
    struct broker *copy = memory_alloc(sizeof *copy);
    broker_init(copy, &original->options, original->store.disk, original->random, &silent,
                broker_now(original));
    copy_durable(copy, original);
    copy_access_keys(copy, original);
    copy_transient(copy, original);
    /* What is not copied still counts towards the limits. */
    copy->binding_count = original->binding_count;
    copy->table_bytes = original->table_bytes;
    return copy;
}

void rehearsal_close(struct broker *rehearsal)
{
    broker_free(rehearsal);
    free(rehearsal);
}
