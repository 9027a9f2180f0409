#include "core/queue/declare.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/queue/delay.h"
#include "core/queue/queue.h"
#include "core/reply.h"

enum { QUEUE_NAME_MAX = 255, QUEUE_ARGUMENTS_MAX = 64 * 1024 };

struct generated_name {
    char text[64];
};

static struct generated_name generate_name(struct broker *broker, const char *prefix)
{
    struct generated_name name;
    uint64_t first = random_next(broker->random);
    snprintf(name.text, sizeof name.text, "%s%016" PRIx64 "%016" PRIx64, prefix, first,
             random_next(broker->random));
    return name;
}

static bool check_owner(const struct client *client, const struct queue *queue, struct error *error)
{
    if (!queue->owner || queue->owner == client)
        return true;
    return error_set(
        error, ERROR_LOCKED,
        "cannot obtain exclusive access to locked queue '%.*s' in vhost '%.*s': another connection "
        "declared it as exclusive",
        SLICE_ARGS(queue->name), SLICE_ARGS(queue->vhost->name));
}

struct queue *queue_locate(const struct client *client, struct slice name, struct error *error)
{
    struct queue *queue = queue_find(client->vhost, name);
    if (!queue)
        error_format(error, ERROR_NOT_FOUND, "no queue '%.*s' in vhost '%.*s'", SLICE_ARGS(name),
                     SLICE_ARGS(client->vhost->name));
    return queue && check_owner(client, queue, error) ? queue : NULL;
}

struct queue *queue_require(const struct client *client, struct slice name, struct error *error)
{
    return rights_check_queue(client, RIGHT_READ, name, error) ? queue_locate(client, name, error) : NULL;
}

struct queue *queue_declare_passive(const struct client *client, struct slice name, struct error *error)
{
    struct queue *queue = queue_locate(client, name, error);
    if (queue)
        queue->used_at = broker_now(client->broker);
    return queue;
}

static bool check_flag(const struct queue *queue, const char *flag, bool current, bool wanted,
                       struct error *error)
{
    return current == wanted ||
           error_set(
               error, ERROR_CONFLICT,
               "inequivalent arg '%s' for queue '%.*s' in vhost '%.*s': received '%s' but current is '%s'",
               flag, SLICE_ARGS(queue->name), SLICE_ARGS(queue->vhost->name), wanted ? "true" : "false",
               current ? "true" : "false");
}

static bool check_equivalent(const struct client *client, const struct queue *queue,
                             const struct queue_declaration *wanted, struct error *error)
{
    if (!check_owner(client, queue, error))
        return false;
    if (!check_flag(queue, "exclusive", queue->owner != NULL, wanted->exclusive, error)) {
        error->kind = ERROR_LOCKED;
        return false;
    }
    return (queue->owner || check_flag(queue, "durable", queue->durable, wanted->durable, error)) &&
           check_flag(queue, "auto_delete", queue->auto_delete, wanted->auto_delete, error) &&
           arguments_equivalent(queue->arguments, wanted->arguments, queue->name, queue->vhost->name, error);
}

static bool check_declaration(const struct queue_declaration *declaration, struct queue_settings *settings,
                              struct error *error)
{
    if (declaration->name.length > QUEUE_NAME_MAX)
        return error_set(error, ERROR_LIMIT, "a name may have at most %d bytes", QUEUE_NAME_MAX);
    if (reply_is_address(declaration->name))
        return error_set(error, ERROR_DENIED,
                         "names that begin with " REPLY_ADDRESS_PREFIX
                         " are reply addresses, which need no declaring");
    if (declaration->arguments.length > QUEUE_ARGUMENTS_MAX)
        return error_set(error, ERROR_LIMIT, "the arguments may have at most %d bytes", QUEUE_ARGUMENTS_MAX);
    if (!arguments_parse(declaration->arguments, settings, error))
        return false;
    if (settings->dead_letter_queue.data && slice_equal(settings->dead_letter_queue, declaration->name))
        return error_set(error, ERROR_INVALID, "x-dead-letter-queue must name another queue");
    if (settings->type != QUEUE_CLASSIC &&
        (!declaration->durable || declaration->exclusive || declaration->auto_delete))
        return error_set(error, ERROR_INVALID,
                         "a quorum queue or a stream must be durable, and neither exclusive nor auto-delete");
    return true;
}

/* Dead letters need the rights that it would take to move them by hand. */
static bool check_dead_lettering(const struct client *client, struct slice name,
                                 const struct queue_settings *settings, struct error *error)
{
    if (!settings_dead_letter(settings))
        return true;
    if (!rights_check_queue(client, RIGHT_READ, name, error))
        return false;
    if (settings->dead_letter_queue.data)
        return rights_check_queue(client, RIGHT_WRITE, settings->dead_letter_queue, error);
    return rights_check_exchange(client, RIGHT_WRITE, settings->dead_letter_exchange, error);
}

static struct queue *create(struct client *client, const struct queue_declaration *declaration)
{
    struct queue *queue = queue_create(client->vhost, declaration);
    arguments_report_unknown(client->broker, queue->name, queue->arguments);
    if (declaration->exclusive) {
        queue->owner = client;
        list_append(&client->exclusive_queues, &queue->owned);
    } else if (declaration->durable) {
        object_persist(client->broker, &queue->object);
    }
    return queue;
}

static struct queue *declare(struct client *client, const struct queue_declaration *wanted,
                             struct queue *queue, struct error *error)
{
    struct queue_settings settings;
    if (!check_declaration(wanted, &settings, error)) {
        error_format_prefix(error, "queue '%.*s': ", SLICE_ARGS(wanted->name));
        return NULL;
    }
    if (queue ? !check_equivalent(client, queue, wanted, error)
              : !check_dead_lettering(client, wanted->name, &settings, error))
        return NULL;
    bool lacks_target =
        settings.dead_letter_queue.data && !queue_find(client->vhost, settings.dead_letter_queue);
    if (lacks_target && !rights_check_queue(client, RIGHT_CONFIGURE, settings.dead_letter_queue, error))
        return NULL;
    if ((!queue || lacks_target) && !vhost_check_room(client->vhost, !queue + lacks_target, error))
        return NULL;
    if (!queue)
        queue = create(client, wanted);
    if (lacks_target)
        dead_letter_queue(queue);
    queue->used_at = broker_now(client->broker);
    return queue;
}

void queue_apply_default_type(const struct vhost *vhost, struct queue_declaration *declaration,
                              struct buffer *arguments)
{
    static const struct slice argument = SLICE_INIT("x-queue-type");
    struct slice type = vhost->default_queue_type;
    struct field field;
    if (!type.length || slice_is(type, "classic") || !declaration->durable || declaration->exclusive ||
        declaration->auto_delete || fields_find(declaration->arguments, argument, &field))
        return;
    const struct queue *existing = queue_find(vhost, declaration->name);
    if (existing && existing->settings.type == QUEUE_CLASSIC)
        return;
    buffer_append(arguments, declaration->arguments);
    fields_put_name(arguments, argument);
    fields_put_text(arguments, type);
    declaration->arguments = buffer_slice(arguments);
}

struct queue *queue_declare(struct client *client, const struct queue_declaration *declaration,
                            struct error *error)
{
    struct queue_declaration wanted = *declaration;
    if (slice_starts_with(wanted.name, SLICE(DIRECT_REPLY_TO ".")))
        return queue_declare_passive(client, wanted.name, error);
    struct generated_name name;
    if (!wanted.name.length) {
        name = generate_name(client->broker, "amq.gen-");
        wanted.name = slice_of_string(name.text);
    }
    if (!rights_check_queue(client, RIGHT_CONFIGURE, wanted.name, error))
        return NULL;
    struct queue *queue = queue_find(client->vhost, wanted.name);
    if (!queue && slice_starts_with(declaration->name, SLICE("amq."))) {
        error_format(error, ERROR_DENIED, "queue name '%.*s' contains reserved prefix 'amq.*'",
                     SLICE_ARGS(wanted.name));
        return NULL;
    }
    struct buffer arguments = {0};
    queue_apply_default_type(client->vhost, &wanted, &arguments);
    queue = declare(client, &wanted, queue, error);
    buffer_free(&arguments);
    return queue;
}

struct queue *queue_require_or_declare(struct client *client, struct slice name, struct error *error)
{
    if (!name.length || queue_find(client->vhost, name))
        return queue_require(client, name, error);
    return queue_declare(client, &(struct queue_declaration){.name = name, .durable = true}, error);
}

struct queue *queue_declare_for_replies(struct client *client, struct error *error)
{
    if (!vhost_check_room(client->vhost, 1, error))
        return NULL;
    struct generated_name name = generate_name(client->broker, DIRECT_REPLY_TO ".");
    return create(client,
                  &(struct queue_declaration){.name = slice_of_string(name.text), .auto_delete = true});
}

bool queue_purge(struct client *client, struct slice name, uint64_t *count, struct error *error)
{
    struct queue *queue = queue_require(client, name, error);
    if (!queue)
        return false;
    if (queue->settings.type == QUEUE_STREAM)
        return error_set(error, ERROR_CONFLICT,
                         "queue '%.*s' is a stream, which cannot be purged; delete it, or limit "
                         "it with x-max-age or x-max-length-bytes",
                         SLICE_ARGS(name));
    *count = queue_clear(queue);
    return true;
}

/* Delayed messages, and those that wait for a retry, are not ready but would be lost all the same. */
static uint64_t undelivered_count(const struct queue *queue)
{
    return queue_ready_count(queue) + queue->reader.held - queue->reader.lease_count + delay_count(queue);
}

bool queue_delete(struct client *client, struct slice name, bool if_unused, bool if_empty, uint64_t *count,
                  struct error *error)
{
    struct queue *queue = queue_find(client->vhost, name);
    *count = 0;
    if (!rights_check_queue(client, RIGHT_CONFIGURE, name, error))
        return false;
    if (!queue)
        return true;
    if (!check_owner(client, queue, error))
        return false;
    *count = undelivered_count(queue);
    const char *obstacle = if_unused && queue->consumer_count ? "in use"
                           : if_empty && *count               ? "not empty"
                                                              : NULL;
    if (obstacle)
        return error_set(error, ERROR_CONFLICT, "queue '%.*s' in vhost '%.*s' %s", SLICE_ARGS(name),
                         SLICE_ARGS(client->vhost->name), obstacle);
    queue_remove(queue);
    return true;
}

struct slice queue_name(const struct queue *queue)
{
    return queue->name;
}

uint32_t queue_consumer_count(const struct queue *queue)
{
    return queue->consumer_count;
}
