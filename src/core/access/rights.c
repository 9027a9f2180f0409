#include "core/access/rights.h"

#include "core/access/permission.h"
#include "core/access/topic_rights.h"
#include "core/queue/queue.h"
#include "core/routing/exchange.h"
#include "core/session/session.h"

const char *const right_names[RIGHT_COUNT] = {"configure", "write", "read"};

bool rights_has_role(const struct client *client, unsigned role)
{
    return client->rights.is_unlimited || (client->account && client->account->roles & role);
}

bool rights_may_enter(const struct client *client, const struct vhost *vhost)
{
    return client->rights.is_unlimited || (client->account && permission_find(client->account, vhost));
}

/* In RabbitMQ's words. */
static bool check(const struct client *client, enum right right, const char *kind, struct slice name,
                  struct error *error)
{
    const struct rights *rights = &client->rights;
    if (rights->is_unlimited || (rights->permission && permission_allows(rights->permission, right, name)))
        return true;
    return error_set(error, ERROR_DENIED, "%s access to %s '%.*s' in vhost '%.*s' refused for user '%.*s'",
                     right_names[right], kind, SLICE_ARGS(name), SLICE_ARGS(client->vhost->name),
                     SLICE_ARGS(client->user));
}

bool rights_check_queue(const struct client *client, enum right right, struct slice name, struct error *error)
{
    return check(client, right, "queue", name, error);
}

bool rights_check_exchange(const struct client *client, enum right right, struct slice name,
                           struct error *error)
{
    return check(client, right, "exchange", name.length ? name : SLICE("amq.default"), error);
}

bool rights_check_topic(struct client *client, enum right right, const struct exchange *exchange,
                        struct slice key, bool slashed, struct error *error)
{
    const struct permission *permission = topic_rights_find(client, exchange);
    return !permission || topic_rights_check(client, permission, right, key, slashed, error);
}

static bool check_copies(struct client *client, const struct permission *permission,
                         const struct message *message, struct slice name, struct error *error)
{
    struct field header;
    if (!message_header(message, name, &header) || header.kind != FIELD_ARRAY)
        return true;
    struct input keys = input_of(header.bytes);
    for (struct field key; fields_next_item(&keys, &key);) {
        if (key.kind == FIELD_TEXT && !topic_rights_check(client, permission, RIGHT_WRITE, key.bytes,
                                                          message->flags & MESSAGE_SLASHED_KEY, error))
            return false;
    }
    return true;
}

static bool check_keys(struct client *client, const struct permission *permission,
                       const struct message *message, struct error *error)
{
    if (!topic_rights_check(client, permission, RIGHT_WRITE, message_key(message),
                            message->flags & MESSAGE_SLASHED_KEY, error))
        return false;
    return !(message->flags & MESSAGE_COPIED) ||
           (check_copies(client, permission, message, SLICE("CC"), error) &&
            check_copies(client, permission, message, SLICE("BCC"), error));
}

APART bool rights_check_publish(struct client *client, struct exchange *exchange,
                                const struct message *message, struct error *error)
{
    const struct permission *permission = client->rights.permission;
    if (!exchange || !permission)
        return rights_check_exchange(client, RIGHT_WRITE, message_exchange(message), error);
    /* Messages come in batches, so it is enough for an exchange to remember the last that was let in. */
    if (exchange->writer_stamp != permission->stamp) {
        if (!rights_check_exchange(client, RIGHT_WRITE, exchange->name, error))
            return false;
        exchange->writer_stamp = permission->stamp;
    }
    const struct permission *topic = topic_rights_find(client, exchange);
    return !topic || check_keys(client, topic, message, error);
}

void rights_withdraw(struct client *client)
{
    topic_rights_forget(client);
    client->rights.permission = NULL;
    client->rights.publishes_anywhere = client->rights.is_unlimited;
}

void rights_load(struct client *client)
{
    struct rights *rights = &client->rights;
    rights_withdraw(client);
    if (!client->account || !client->vhost)
        return;
    rights->permission = permission_find(client->account, client->vhost);
    rights->publishes_anywhere = rights->permission && !client->account->topic_permission_count &&
                                 permission_allows_all(rights->permission, RIGHT_WRITE);
}

/* Stopping one consumer may delete a queue, and so stop others. */
static void review_consumers(struct client *client)
{
    struct list unreviewed;
    list_init(&unreviewed);
    list_splice(&unreviewed, &client->consumers);
    for (struct consumer *consumer; (consumer = list_pop(&unreviewed, struct consumer, of_client));) {
        struct error error;
        list_append(&client->consumers, &consumer->of_client);
        if (consumer_check_rights(client, consumer->reader->queue, &error))
            continue;
        logger_say(client->broker->logger, LOG_INFO, "a consumer is cancelled: %s", error.text);
        consumer_stop(consumer);
        consumer->ops->stopped(consumer);
    }
}

void rights_review(struct client *client)
{
    rights_load(client);
    if (client->rights.permission) {
        review_consumers(client);
        session_review(client);
        return;
    }
    struct error reason;
    error_format(&reason, ERROR_DENIED, "access to vhost '%.*s' is withdrawn from user '%.*s'",
                 SLICE_ARGS(client->vhost->name), SLICE_ARGS(client->user));
    client_evict(client, reason.text);
}
