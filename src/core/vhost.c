#include "core/vhost.h"

#include <inttypes.h>

#include "core/access/key.h"
#include "core/access/permission.h"
#include "core/access/quota.h"
#include "core/parameter.h"
#include "core/policy/policy.h"
#include "core/queue/queue.h"
#include "core/routing/exchange.h"
#include "core/session/session.h"

const char *const vhost_limit_names[LIMIT_COUNT] = {"max-connections", "max-queues", "max-disk-bytes"};

struct vhost *vhost_find(const struct broker *broker, struct slice name)
{
    return map_find(&broker->vhosts, name, struct vhost, name);
}

bool vhost_check(const struct vhost_definition *definition, struct error *error)
{
    struct slice type = definition->default_queue_type;
    if (type.length && !slice_is(type, "classic") && !slice_is(type, "quorum") && !slice_is(type, "stream"))
        return error_set(error, ERROR_INVALID,
                         "default_queue_type must be classic, quorum or stream, not '%.*s'",
                         SLICE_ARGS(type));
    return name_check("a vhost's name", definition->name, error) &&
           name_check_text("a vhost's description", definition->description, VHOST_DESCRIPTION_MAX, error) &&
           name_check_text("a vhost's tags", definition->tags, TAGS_LENGTH_MAX, error);
}

bool vhost_matches(const struct vhost *vhost, const struct vhost_definition *definition)
{
    return slice_equal(vhost->description, definition->description) &&
           slice_equal(vhost->tags, definition->tags) &&
           slice_equal(vhost->default_queue_type, definition->default_queue_type);
}

/* `value` may be the text itself. */
static void replace(struct slice *text, struct slice value)
{
    struct slice copy = slice_copy(value);
    slice_free(text);
    *text = copy;
}

static void change(struct vhost *vhost, const struct vhost_definition *definition)
{
    replace(&vhost->description, definition->description);
    replace(&vhost->tags, definition->tags);
    replace(&vhost->default_queue_type, definition->default_queue_type);
}

static struct vhost *create(struct broker *broker, struct slice name)
{
    struct vhost *vhost = memory_alloc(sizeof *vhost);
    *vhost = (struct vhost){
        .object.type = &vhost_object_type,
        .broker = broker,
        .name = slice_copy(name),
        .exchanges.seed = broker->hash_seed,
        .queues.seed = broker->hash_seed,
        .parameters.seed = broker->hash_seed,
        .limits = {UNLIMITED, UNLIMITED, UNLIMITED},
    };
    list_init(&vhost->quota.waiting);
    list_init(&vhost->permissions);
    list_init(&vhost->policies);
    list_init(&vhost->clients);
    map_add(&broker->vhosts, &vhost->name);
    return vhost;
}

struct vhost *vhost_put(struct broker *broker, const struct vhost_definition *definition)
{
    struct vhost *vhost = vhost_find(broker, definition->name);
    if (!vhost) {
        vhost = create(broker, definition->name);
        change(vhost, definition);
        object_persist(broker, &vhost->object);
        exchange_create_standard(vhost);
    } else if (!vhost_matches(vhost, definition)) {
        change(vhost, definition);
        object_update(broker, &vhost->object);
    }
    return vhost;
}

static bool change_limit(struct vhost *vhost, enum vhost_limit limit, int64_t value)
{
    value = value < 0 ? UNLIMITED : value;
    if (vhost->limits[limit] == value)
        return false;
    vhost->limits[limit] = value;
    if (limit == LIMIT_DISK_BYTES)
        quota_review(vhost);
    return true;
}

void vhost_set_limit(struct vhost *vhost, enum vhost_limit limit, int64_t value)
{
    if (change_limit(vhost, limit, value))
        object_update(vhost->broker, &vhost->object);
}

bool vhost_check_room(const struct vhost *vhost, uint32_t queues, struct error *error)
{
    const struct broker *broker = vhost->broker;
    if ((int64_t)vhost->queues.count + queues > vhost->limits[LIMIT_QUEUES])
        return error_set(error, ERROR_LIMIT,
                         "queue limit in vhost '%.*s' (%" PRId64
                         ") is reached; delete some, or raise its max-queues",
                         SLICE_ARGS(vhost->name), vhost->limits[LIMIT_QUEUES]);
    return broker->queue_count + queues <= broker->options.max_queues ||
           error_set(error, ERROR_LIMIT,
                     "the broker has its limit of %" PRIu32 " queues; delete some, or raise --max-queues",
                     broker->options.max_queues);
}

void vhost_delete(struct vhost *vhost)
{
    struct error reason;
    error_format(&reason, ERROR_NOT_FOUND, "vhost '%.*s' is deleted", SLICE_ARGS(vhost->name));
    for (struct client *client; (client = list_first(&vhost->clients, struct client, in_vhost));)
        client_evict(client, reason.text);
    access_key_delete_all(vhost->broker, &vhost->object);
    object_delete(vhost->broker, &vhost->object);
}

/* The description: counted, the name, description, tags and default queue type; a varint for each limit. */
static void describe(const struct object *object, struct buffer *out)
{
    const struct vhost *vhost = container_of(object, struct vhost, object);
    buffer_counted(out, vhost->name);
    buffer_counted(out, vhost->description);
    buffer_counted(out, vhost->tags);
    buffer_counted(out, vhost->default_queue_type);
    for (enum vhost_limit limit = 0; limit < LIMIT_COUNT; limit++)
        buffer_varint(out, (uint64_t)vhost->limits[limit]);
}

static void read_settings(struct vhost *vhost, struct input *in)
{
    struct vhost_definition definition = {.name = vhost->name};
    definition.description = input_counted(in);
    definition.tags = input_counted(in);
    definition.default_queue_type = input_counted(in);
    change(vhost, &definition);
    for (enum vhost_limit limit = 0; limit < LIMIT_COUNT; limit++)
        change_limit(vhost, limit, (int64_t)input_varint(in));
}

static struct object *restore(struct broker *broker, struct input *in)
{
    struct slice name = input_counted(in);
    if (vhost_find(broker, name))
        input_fail(in);
    if (!input_ok(in))
        return NULL;
    struct vhost *vhost = create(broker, name);
    read_settings(vhost, in);
    return &vhost->object;
}

static void update(struct object *object, struct input *in)
{
    input_counted(in);
    read_settings(container_of(object, struct vhost, object), in);
}

static void destroy(struct broker *broker, struct object *object)
{
    struct vhost *vhost = container_of(object, struct vhost, object);
    sessions_free(vhost);
    object_destroy_all(broker, &vhost->queues, struct queue);
    object_destroy_all(broker, &vhost->exchanges, struct exchange);
    object_destroy_all(broker, &vhost->parameters, struct parameter);
    policy_destroy_all(vhost);
    list_each_safe (permission, &vhost->permissions, struct permission, in_vhost)
        permission_object_type.destroy(broker, &permission->object);
    timer_stop(&broker->timers, &vhost->quota.timer);
    object_forget(broker, object);
    map_remove(&broker->vhosts, &vhost->name);
    slice_free(&vhost->name);
    slice_free(&vhost->description);
    slice_free(&vhost->tags);
    slice_free(&vhost->default_queue_type);
    free(vhost);
}

const struct object_type vhost_object_type = {
    .kind = OBJECT_VHOST,
    .describe = describe,
    .restore = restore,
    .update = update,
    .destroy = destroy,
};
