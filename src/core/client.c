#include "core/client.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/access/login.h"
#include "core/queue/queue.h"

void client_init(struct client *client, struct broker *broker, const struct client_adapter *adapter)
{
    *client = (struct client){.broker = broker, .adapter = adapter, .connected_at = broker_now(broker)};
    list_init(&client->consumers);
    list_init(&client->exclusive_queues);
}

void client_init_internal(struct client *client, struct broker *broker, const struct client_adapter *adapter)
{
    client_init(client, broker, adapter);
    client->rights.is_unlimited = true;
}

static void leave_vhost(struct client *client)
{
    if (link_in_list(&client->connected))
        client->vhost->connection_count--;
    roster_remove(&client->broker->connections, &client->connected);
    link_remove(&client->in_vhost);
    link_remove(&client->waiting);
    client->vhost = NULL;
}

void client_close(struct client *client)
{
    for (struct queue *queue; (queue = list_first(&client->exclusive_queues, struct queue, owned));)
        queue_remove(queue);
    assert(list_empty(&client->consumers));
    login_cancel(client);
    leave_vhost(client);
    client->rights.is_unlimited = false;
    rights_withdraw(client);
    link_remove(&client->of_user);
    client->account = NULL;
    slice_free(&client->user);
    slice_free(&client->id);
}

void client_set_id(struct client *client, struct slice id)
{
    slice_free(&client->id);
    client->id = slice_copy(id);
    rights_load(client);
}

static bool is_connection(const struct client *client)
{
    return client->adapter && client->adapter->describe;
}

bool client_enter_vhost(struct client *client, struct slice name, struct error *error)
{
    struct vhost *vhost = vhost_find(client->broker, name);
    if (!vhost)
        return error_set(error, ERROR_NOT_FOUND, "vhost %.*s not found", SLICE_ARGS(name));
    if (!rights_may_enter(client, vhost))
        return error_set(error, ERROR_DENIED, "access to vhost '%.*s' refused for user '%.*s'",
                         SLICE_ARGS(name), SLICE_ARGS(client->user));
    if (vhost == client->vhost)
        return true;
    if (is_connection(client) && vhost->connection_count >= vhost->limits[LIMIT_CONNECTIONS])
        return error_set(error, ERROR_LIMIT,
                         "access to vhost '%.*s' refused for user '%.*s': connection limit (%" PRId64
                         ") is reached; close some, or raise its max-connections",
                         SLICE_ARGS(name), SLICE_ARGS(client->user), vhost->limits[LIMIT_CONNECTIONS]);
    leave_vhost(client);
    client->vhost = vhost;
    list_append(&vhost->clients, &client->in_vhost);
    if (is_connection(client)) {
        roster_add(&client->broker->connections, &client->connected);
        vhost->connection_count++;
    }
    rights_load(client);
    return true;
}

void client_evict(struct client *client, const char *reason)
{
    if (client->adapter)
        client->adapter->evict(client, reason);
    else
        client_close(client);
}

void client_wait(struct client *client, client_resume_fn *resume)
{
    client->resume = resume;
    if (client->vhost && client->vhost->over_quota)
        list_move_to_end(&client->vhost->quota.waiting, &client->waiting);
    else
        list_include(&client->broker->waiting_clients, &client->waiting);
}

struct client_description client_describe(const struct client *client)
{
    struct client_description description = {0};
    client->adapter->describe(client, &description);
    return description;
}

struct client_name client_name(const struct client_description *description)
{
    const struct endpoint *peer = &description->peer;
    const struct endpoint *local = &description->local;
    struct client_name name;
    snprintf(name.text, sizeof name.text, strchr(peer->host, ':') ? "[%s]:%u -> [%s]:%u" : "%s:%u -> %s:%u",
             peer->host, peer->port, local->host, local->port);
    return name;
}
