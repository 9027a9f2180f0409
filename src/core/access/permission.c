#include "core/access/permission.h"

#include "core/client.h"

const struct permission_definition permission_for_everything = {
    .patterns = {SLICE_INIT(".*"), SLICE_INIT(".*"), SLICE_INIT(".*")},
};

/* The vhost's address, `is_topic` and the exchange. */
struct key {
    uint8_t bytes[sizeof(uint64_t) + 1 + NAME_LENGTH_MAX];
};

static struct slice make_key(struct key *key, const struct vhost *vhost, bool is_topic, struct slice exchange)
{
    uint8_t *end = slice_put(put_u8(put_le64(key->bytes, (uintptr_t)vhost), is_topic), exchange);
    return slice_of(key->bytes, (size_t)(end - key->bytes));
}

static struct permission *find(const struct user *user, const struct vhost *vhost, bool is_topic,
                               struct slice exchange)
{
    struct key key;
    if (exchange.length > NAME_LENGTH_MAX)
        return NULL;
    return map_find(&user->permissions, make_key(&key, vhost, is_topic, exchange), struct permission, key);
}

struct permission *permission_find(const struct user *user, const struct vhost *vhost)
{
    return find(user, vhost, false, SLICE(""));
}

struct permission *permission_find_topic(const struct user *user, const struct vhost *vhost,
                                         struct slice exchange)
{
    return find(user, vhost, true, exchange);
}

struct permission *permission_find_like(const struct user *user, const struct vhost *vhost,
                                        const struct permission_definition *definition)
{
    return find(user, vhost, definition->is_topic, definition->exchange);
}

static bool is_universal(struct slice pattern)
{
    return slice_is(pattern, ".*") || slice_is(pattern, "^.*");
}

static bool needs_compiling(struct slice pattern)
{
    return pattern.length && !is_universal(pattern);
}

static bool check_pattern(struct slice text, struct error *error)
{
    if (!name_check_text("a pattern", text, PATTERN_LENGTH_MAX, error))
        return false;
    if (!needs_compiling(text))
        return true;
    struct pattern *pattern = pattern_compile(text, error);
    bool compiles = pattern != NULL;
    pattern_free(pattern);
    return compiles;
}

bool permission_check(const struct permission_definition *definition, struct error *error)
{
    for (enum right right = 0; right < RIGHT_COUNT; right++) {
        if (!check_pattern(definition->patterns[right], error))
            return error_prefix(error, "%s: ", right_names[right]);
    }
    return name_check_text("an exchange's name", definition->exchange, NAME_LENGTH_MAX, error);
}

bool permission_matches(const struct permission *permission, const struct permission_definition *definition)
{
    for (enum right right = 0; right < RIGHT_COUNT; right++) {
        if (!slice_equal(permission->definition.patterns[right], definition->patterns[right]))
            return false;
    }
    return true;
}

bool permission_allows_all(const struct permission *permission, enum right right)
{
    return !permission->compiled[right] && permission->definition.patterns[right].length;
}

bool permission_allows(const struct permission *permission, enum right right, struct slice subject)
{
    const struct pattern *pattern = permission->compiled[right];
    return pattern ? pattern_matches(pattern, subject, &permission->vhost->broker->access.matcher)
                   : permission_allows_all(permission, right);
}

static struct permission *create(struct user *user, struct vhost *vhost,
                                 const struct permission_definition *definition)
{
    struct key key;
    struct permission *permission = memory_alloc(sizeof *permission);
    *permission = (struct permission){
        .object.type = &permission_object_type,
        .user = user,
        .vhost = vhost,
        .definition = {definition->is_topic, slice_copy(definition->exchange)},
        .key = slice_copy(make_key(&key, vhost, definition->is_topic, definition->exchange)),
        .stamp = ++vhost->broker->access.last_stamp,
    };
    for (enum right right = 0; right < RIGHT_COUNT; right++) {
        struct slice text = permission->definition.patterns[right] = slice_copy(definition->patterns[right]);
        struct error error;
        if (needs_compiling(text)) {
            permission->compiled[right] = pattern_compile(text, &error);
            assert(permission->compiled[right]);
        }
    }
    map_add(&user->permissions, &permission->key);
    list_append(&vhost->permissions, &permission->in_vhost);
    user->topic_permission_count += definition->is_topic;
    return permission;
}

static void review_clients(struct user *user, const struct vhost *vhost)
{
    list_each_safe (client, &user->clients, struct client, of_user) {
        if (client->vhost == vhost)
            rights_review(client);
    }
}

void permission_put(struct user *user, struct vhost *vhost, const struct permission_definition *definition)
{
    struct permission *old = permission_find_like(user, vhost, definition);
    if (old && permission_matches(old, definition))
        return;
    if (old)
        object_delete(vhost->broker, &old->object);
    object_persist(vhost->broker, &create(user, vhost, definition)->object);
    review_clients(user, vhost);
}

void permission_delete(struct permission *permission)
{
    struct user *user = permission->user;
    struct vhost *vhost = permission->vhost;
    object_delete(vhost->broker, &permission->object);
    review_clients(user, vhost);
}

/* The description: varints for the ids of user and vhost, a byte for `is_topic`, and counted: the exchange
 * and the three patterns. */
static void describe(const struct object *object, struct buffer *out)
{
    const struct permission *permission = container_of(object, struct permission, object);
    buffer_varint(out, permission->user->object.id);
    buffer_varint(out, permission->vhost->object.id);
    buffer_u8(out, permission->definition.is_topic);
    buffer_counted(out, permission->definition.exchange);
    for (enum right right = 0; right < RIGHT_COUNT; right++)
        buffer_counted(out, permission->definition.patterns[right]);
}

static struct object *restore(struct broker *broker, struct input *in)
{
    struct object *holder = object_find(broker, input_varint(in), OBJECT_USER);
    struct object *place = object_find(broker, input_varint(in), OBJECT_VHOST);
    struct permission_definition definition = {.is_topic = input_u8(in)};
    definition.exchange = input_counted(in);
    for (enum right right = 0; right < RIGHT_COUNT; right++)
        definition.patterns[right] = input_counted(in);
    if (!holder || !place)
        return NULL;
    struct user *user = container_of(holder, struct user, object);
    struct vhost *vhost = container_of(place, struct vhost, object);
    struct error error;
    if (!permission_check(&definition, &error) || permission_find_like(user, vhost, &definition))
        input_fail(in);
    return input_ok(in) ? &create(user, vhost, &definition)->object : NULL;
}

static void destroy(struct broker *broker, struct object *object)
{
    struct permission *permission = container_of(object, struct permission, object);
    object_forget(broker, object);
    map_remove(&permission->user->permissions, &permission->key);
    link_remove(&permission->in_vhost);
    permission->user->topic_permission_count -= permission->definition.is_topic;
    for (enum right right = 0; right < RIGHT_COUNT; right++) {
        pattern_free(permission->compiled[right]);
        slice_free(&permission->definition.patterns[right]);
    }
    slice_free(&permission->definition.exchange);
    slice_free(&permission->key);
    free(permission);
}

const struct object_type permission_object_type = {
    .kind = OBJECT_PERMISSION,
    .describe = describe,
    .restore = restore,
    .destroy = destroy,
};
