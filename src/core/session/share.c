/* A shared subscription is one queue with a consumer for each member that is online. It lasts as long as it
 * has a member, online or not. */
#include "core/routing/binding.h"
#include "core/session/state.h"
#include "core/table.h"

#define QUEUE_PREFIX "mqtt-subscription-shared:"

struct share {
    struct slice name; /* of its queue */
    size_t members;
};

static struct share *find(const struct vhost *vhost, struct slice queue)
{
    return vhost->sessions ? map_find(&vhost->sessions->shares, queue, struct share, name) : NULL;
}

/* The messages that it has stay as they were: no durable member was there when they came. */
static void make_durable(struct queue *queue)
{
    static const uint8_t key = ROW_SHARE;
    queue->durable = true;
    object_persist(queue->broker, &queue->object);
    if (queue->table)
        object_persist(queue->broker, &queue->table->object);
    list_each (binding, &queue->bindings, struct binding, in_destination) {
        if (object_is_durable(&binding->source->object))
            object_persist(queue->broker, &binding->object);
    }
    table_put(table_of_queue(queue),
              &(struct row_draft){.key = slice_of(&key, 1), .expires = NEVER, .durable = true});
}

struct queue *share_declare(struct session *session, const struct subscription_request *terms,
                            struct error *error)
{
    struct client *client = session->subscriber->client;
    struct queue_name name = session_name_queue(QUEUE_PREFIX, terms->name);
    struct queue_declaration declaration = {.name = slice_of_string(name.text),
                                            .arguments = SLICE(BACKLOG_ARGUMENTS)};
    struct queue *queue = queue_find(session->vhost, declaration.name);
    declaration.durable = queue && queue->durable;
    queue = queue_declare(client, &declaration, error);
    if (!queue)
        return NULL;
    if (queue->session) {
        error_format(error, ERROR_LOCKED, "queue '%s' belongs to a session", name.text);
        return NULL;
    }
    queue->is_backlog = true;
    struct binding_declaration binding = {.source = SLICE(TOPIC_EXCHANGE),
                                          .destination = queue->name,
                                          .key = terms->filter,
                                          .slashed_key = true};
    if (!binding_declare(client, &binding, error)) {
        share_collect(queue);
        return NULL;
    }
    if (session->durable && !queue->durable)
        make_durable(queue);
    return queue;
}

void share_collect(struct queue *queue)
{
    if (!find(queue->vhost, queue->name))
        queue_remove(queue);
}

void share_join(struct vhost *vhost, struct slice name)
{
    struct queue_name queue = session_name_queue(QUEUE_PREFIX, name);
    struct share *share = find(vhost, slice_of_string(queue.text));
    if (!share) {
        share = memory_new(struct share);
        share->name = slice_copy(slice_of_string(queue.text));
        map_add(&vhost->sessions->shares, &share->name);
    }
    share->members++;
}

void share_leave(struct vhost *vhost, struct slice name, bool for_good)
{
    struct queue_name queue_name = session_name_queue(QUEUE_PREFIX, name);
    struct share *share = find(vhost, slice_of_string(queue_name.text));
    if (--share->members)
        return;
    struct queue *queue = queue_find(vhost, share->name);
    if (queue && !queue->session && for_good)
        queue_remove(queue);
    map_remove(&vhost->sessions->shares, &share->name);
    slice_free(&share->name);
    free(share);
}
