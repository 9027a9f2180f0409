#include "bus/needs.h"

#include "bus/kind.h"
#include "core/access/topic_rights.h"
#include "core/access/user.h"
#include "core/queue/queue.h"
#include "core/routing/exchange.h"

enum { QUEUE_NAME_MAX = 255 };

void needs_add(struct needs *needs, struct need need)
{
    need.name = slice_copy(need.name);
    if (need.key.data)
        need.key = slice_copy(need.key);
    array_push(&needs->list, need);
}

void needs_add_vhost(struct needs *needs, struct slice vhost)
{
    if (needs->vhost.data)
        needs->reaches_outside |= !slice_equal(vhost, needs->vhost);
    else
        needs->vhost = slice_copy(vhost);
}

bool needs_find(struct needs *needs, const struct bus_kind *kind, struct slice name, const json_t *value,
                struct error *error)
{
    *needs = (struct needs){.name = name};
    return json_is_object(value) || kind->is_list ? kind->check(value, needs, error)
                                                  : json_refuse("the definition", value, "an object", error);
}

void needs_free(struct needs *needs)
{
    for (size_t i = 0; i < needs->list.count; i++) {
        slice_free(&needs->list.items[i].name);
        slice_free(&needs->list.items[i].key);
    }
    for (size_t i = 0; i < needs->programs.count; i++)
        slice_free(&needs->programs.items[i].text);
    free(needs->list.items);
    free(needs->programs.items);
    slice_free(&needs->vhost);
    *needs = (struct needs){0};
}

static const enum right rights[] = {
    [USE_READ] = RIGHT_READ, [USE_WRITE] = RIGHT_WRITE, [USE_CONTROL] = RIGHT_CONFIGURE};

static bool check_exchange_rights(const struct need *need, struct client *client, struct error *error)
{
    const struct exchange *exchange = exchange_find(client->vhost, need->name);
    if (!rights_check_exchange(client, rights[need->use], need->name, error))
        return false;
    if (!exchange || need->use == USE_CONTROL || !topic_rights_find(client, exchange))
        return true;
    if (need->key.data)
        return rights_check_topic(client, rights[need->use], exchange, need->key, false, error);
    return error_set(error, ERROR_DENIED,
                     "user '%.*s' may use only some topics of exchange '%.*s'; give a routing_key",
                     SLICE_ARGS(client->user), SLICE_ARGS(need->name));
}

static bool check_queue_rights(const struct need *need, const struct client *client, bool is_new,
                               struct error *error)
{
    if (need->is_late)
        return !is_new || !queue_find(client->vhost, need->name) ||
               rights_check_queue(client, RIGHT_CONFIGURE, need->name, error);
    if (!queue_find(client->vhost, need->name) &&
        !rights_check_queue(client, RIGHT_CONFIGURE, need->name, error))
        return false;
    if (need->use == USE_WRITE)
        return rights_check_exchange(client, RIGHT_WRITE, SLICE(""), error);
    return rights_check_queue(client, rights[need->use], need->name, error);
}

bool needs_check_rights(const struct needs *needs, struct client *client, bool is_new, struct error *error)
{
    bool is_elsewhere = needs->vhost.data && !slice_equal(needs->vhost, client->vhost->name);
    if ((needs->reaches_outside || is_elsewhere) && !rights_has_role(client, ROLE_ADMINISTRATOR))
        return error_set(error, ERROR_DENIED,
                         "it reaches outside the broker or its vhost, so user '%.*s' needs the tag "
                         "'administrator' for this",
                         SLICE_ARGS(client->user));
    for (size_t i = 0; i < needs->list.count; i++) {
        const struct need *need = &needs->list.items[i];
        if (!(need->is_exchange ? check_exchange_rights(need, client, error)
                                : check_queue_rights(need, client, is_new, error)))
            return false;
    }
    return true;
}

bool need_is_missing_queue(const struct need *need, const struct vhost *vhost)
{
    return !need->is_exchange && !need->is_late && !queue_find(vhost, need->name);
}

static bool check_usable(const struct need *need, const struct client *client, struct error *error)
{
    if (need->is_exchange) {
        const struct exchange *exchange = exchange_find(client->vhost, need->name);
        if (!exchange)
            return error_set(error, ERROR_INVALID, "there is no exchange '%.*s'; declare it first",
                             SLICE_ARGS(need->name));
        return !(exchange->internal && need->use == USE_WRITE) ||
               error_set(error, ERROR_INVALID, "exchange '%.*s' is internal, so nothing may publish to it",
                         SLICE_ARGS(need->name));
    }
    const struct queue *queue = queue_find(client->vhost, need->name);
    if (queue)
        return !queue->owner || error_set(error, ERROR_INVALID, "queue '%.*s' is exclusive to a connection",
                                          SLICE_ARGS(need->name));
    if (!need->name.length || need->name.length > QUEUE_NAME_MAX)
        return error_set(error, ERROR_INVALID,
                         "a queue's name must take from 1 to %d bytes, and '%.*s' does not", QUEUE_NAME_MAX,
                         SLICE_ARGS(need->name));
    return !slice_starts_with(need->name, SLICE("amq.")) ||
           error_set(error, ERROR_INVALID, "queue '%.*s': names that begin with amq. are reserved",
                     SLICE_ARGS(need->name));
}

static uint32_t count_missing_queues(const struct needs *needs, const struct vhost *vhost)
{
    struct map missing = {.seed = vhost->broker->hash_seed};
    for (size_t i = 0; i < needs->list.count; i++) {
        struct need *need = &needs->list.items[i];
        if (need_is_missing_queue(need, vhost) && !map_find(&missing, need->name, struct need, name))
            map_add(&missing, &need->name);
    }
    uint32_t count = missing.count;
    map_free(&missing);
    return count;
}

bool needs_provide(const struct needs *needs, struct client *client, struct error *error)
{
    if (needs->provides_itself)
        return true;
    for (size_t i = 0; i < needs->list.count; i++) {
        if (!check_usable(&needs->list.items[i], client, error))
            return false;
    }
    uint32_t missing = count_missing_queues(needs, client->vhost);
    if (missing && !vhost_check_room(client->vhost, missing, error))
        return false;
    for (size_t i = 0; i < needs->list.count; i++) {
        const struct need *need = &needs->list.items[i];
        if (need_is_missing_queue(need, client->vhost) &&
            !queue_declare(client, &(struct queue_declaration){need->name, .durable = true}, error))
            return false;
    }
    return true;
}
