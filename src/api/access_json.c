#include "api/access_json.h"

#include "base/base64.h"

json_t *access_of_tags(struct slice tags)
{
    json_t *array = json_array();
    for (struct slice tag; name_next_tag(&tags, &tag);)
        json_array_append_new(array, json_of_slice(tag));
    return array;
}

json_t *access_of_vhost(const struct vhost *vhost)
{
    struct slice type = vhost->default_queue_type.length ? vhost->default_queue_type : SLICE("classic");
    json_t *metadata = json_pack("{so so so}", "description", json_of_slice(vhost->description), "tags",
                                 access_of_tags(vhost->tags), "default_queue_type", json_of_slice(type));
    json_t *object = json_pack("{so}", "name", json_of_slice(vhost->name));
    json_object_update(object, metadata);
    json_put(object, "metadata", metadata);
    return object;
}

json_t *access_of_limits(const struct vhost *vhost)
{
    json_t *object = json_object();
    for (enum vhost_limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (vhost->limits[limit] != UNLIMITED)
            json_put_count(object, vhost_limit_names[limit], (uint64_t)vhost->limits[limit]);
    }
    return object;
}

json_t *access_of_user(const struct user *user)
{
    return json_pack("{so so ss so s{}}", "name", json_of_slice(user->name), "password_hash",
                     json_of_base64(password_hash(&user->password)), "hashing_algorithm",
                     password_scheme_name(user->password.scheme), "tags", access_of_tags(user->tags),
                     "limits");
}

static enum right first_right(const struct permission_definition *permission)
{
    return permission->is_topic ? RIGHT_WRITE : RIGHT_CONFIGURE;
}

json_t *access_of_permission(const struct permission *permission)
{
    const struct permission_definition *definition = &permission->definition;
    json_t *object = json_object();
    json_put_text(object, "user", permission->user->name);
    json_put_text(object, "vhost", permission->vhost->name);
    if (definition->is_topic)
        json_put_text(object, "exchange", definition->exchange);
    for (enum right right = first_right(definition); right < RIGHT_COUNT; right++)
        json_put_text(object, right_names[right], definition->patterns[right]);
    return object;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(slice_chars(**(struct slice *const *)a), slice_chars(**(struct slice *const *)b));
}

struct slice **access_sorted_names(const struct map *map)
{
    void **names = map_values(map);
    if (map->count)
        qsort(names, map->count, sizeof *names, compare_names);
    return (struct slice **)names;
}

static void append_tags(struct buffer *out, struct slice tags)
{
    for (struct slice tag; name_next_tag(&tags, &tag);) {
        if (out->length)
            buffer_u8(out, ',');
        buffer_append(out, tag);
    }
}

static bool read_tags(const json_t *object, struct slice *tags, struct buffer *store, struct error *error)
{
    const json_t *value = json_member(object, "tags");
    if (value && !json_is_string(value) && !json_is_array(value))
        return json_refuse("tags", value, "a list, or a string with commas between the tags", error);
    append_tags(store, json_slice(value));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *tag = json_array_get(value, i);
        if (!json_is_string(tag))
            return json_refuse("each of the tags", tag, "a string", error);
        append_tags(store, json_slice(tag));
    }
    *tags = buffer_slice(store);
    return true;
}

/* Releases of RabbitMQ differ in what they put into "metadata" and what beside it. */
static const json_t *holder_of(const json_t *vhost, const char *member)
{
    const json_t *metadata = json_member(vhost, "metadata");
    return json_is_object(metadata) && !json_member(vhost, member) ? metadata : vhost;
}

bool access_read_vhost(const json_t *object, struct vhost_definition *vhost, struct buffer *store,
                       struct error *error)
{
    struct slice *type = &vhost->default_queue_type;
    if (!json_get_text(holder_of(object, "description"), "description", &vhost->description, error) ||
        !read_tags(holder_of(object, "tags"), &vhost->tags, store, error) ||
        !json_get_text(holder_of(object, "default_queue_type"), "default_queue_type", type, error))
        return false;
    if (slice_is(*type, "undefined") || slice_is(*type, "classic"))
        *type = (struct slice){0};
    return vhost_check(vhost, error);
}

bool access_read_limit_name(struct slice name, enum vhost_limit *limit, struct error *error)
{
    for (*limit = 0; *limit < LIMIT_COUNT; ++*limit) {
        if (slice_is(name, vhost_limit_names[*limit]))
            return true;
    }
    return error_set(error, ERROR_INVALID,
                     "there is no limit '%.*s'; a vhost has max-connections, max-queues and max-disk-bytes",
                     SLICE_ARGS(name));
}

bool access_read_limits(const json_t *object, int64_t limits[LIMIT_COUNT], struct error *error)
{
    if (!json_is_object(object))
        return json_refuse("the limits", object, "an object", error);
    for (enum vhost_limit limit = 0; limit < LIMIT_COUNT; limit++)
        limits[limit] = UNLIMITED;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        enum vhost_limit limit;
        if (!access_read_limit_name(slice_of_string(name), &limit, error) ||
            !json_get_integer(object, name, INT64_MIN, INT64_MAX, &limits[limit], error))
            return false;
        if (limits[limit] < 0)
            limits[limit] = UNLIMITED;
    }
    return true;
}

/* The error does not quote the value. */
static bool read_secret(const json_t *object, const char *name, struct slice *secret, struct error *error)
{
    const json_t *value = json_member(object, name);
    *secret = json_slice(value);
    return !value || secret->data || error_set(error, ERROR_INVALID, "%s must be a string, in quotes", name);
}

static bool read_hash(const json_t *object, struct slice encoded, struct password *password,
                      struct error *error)
{
    struct slice algorithm = slice_of_string(password_scheme_name(PASSWORD_RABBIT_SHA256));
    enum password_scheme scheme;
    if (!json_get_text(object, "hashing_algorithm", &algorithm, error) ||
        !password_scheme_parse(algorithm, &scheme, error))
        return false;
    struct buffer hash = {0};
    bool imported = base64_decode(&hash, encoded)
                        ? password_import(password, scheme, buffer_slice(&hash), error)
                        : error_set(error, ERROR_INVALID, "password_hash must be base64");
    buffer_free(&hash);
    return imported;
}

bool access_read_user(const json_t *object, struct user_definition *user, struct password *imported,
                      struct slice *text, struct buffer *store, struct error *error)
{
    struct slice hash;
    if (!read_tags(object, &user->tags, store, error) || !user_check(user, error) ||
        !read_secret(object, "password", text, error) || !read_secret(object, "password_hash", &hash, error))
        return false;
    if (text->length && hash.length)
        return error_set(error, ERROR_INVALID, "give a password or a password_hash, not both");
    user->password = NULL;
    if (text->length)
        return password_check_text(*text, error);
    if (text->data || hash.data)
        user->password = imported;
    *text = (struct slice){0};
    return !user->password || read_hash(object, hash, imported, error);
}

bool access_read_permission(const json_t *object, struct permission_definition *permission,
                            struct error *error)
{
    if (permission->is_topic && !json_require_text(object, "exchange", &permission->exchange, error))
        return false;
    for (enum right right = first_right(permission); right < RIGHT_COUNT; right++) {
        if (!json_require_text(object, right_names[right], &permission->patterns[right], error))
            return false;
    }
    return permission_check(permission, error);
}
