/* The routes for users and for both kinds of permission. */
#include "api/access_json.h"
#include "api/call.h"
#include "api/listing.h"
#include "core/access/hashing.h"

static struct user *require_user(const struct call *call, struct error *error)
{
    struct slice name = call_parameter(call, "user");
    struct user *user = user_find(call->broker, name);
    if (!user)
        error_format(error, ERROR_NOT_FOUND, "there is no user '%.*s'", SLICE_ARGS(name));
    return user;
}

/* Users */

static bool who_am_i(struct call *call, UNUSED struct error *error)
{
    const struct user *user = call->client.account;
    return call_answer_json(call, 200,
                            json_pack("{so so sb}", "name", json_of_slice(user->name), "tags",
                                      access_of_tags(user->tags), "is_internal_user", true));
}

static bool list_users_if(struct call *call, bool even_with_permissions, struct error *error)
{
    const struct map *users = &call->broker->access.users;
    json_t *rows = json_array();
    struct slice **names = access_sorted_names(users);
    for (size_t i = 0; i < users->count; i++) {
        const struct user *user = container_of(names[i], struct user, name);
        if (even_with_permissions || user->permissions.count == user->topic_permission_count)
            json_array_append_new(rows, access_of_user(user));
    }
    free(names);
    return listing_answer_rows(call, rows, error);
}

static bool list_users(struct call *call, struct error *error)
{
    return list_users_if(call, true, error);
}

static bool list_users_without_permissions(struct call *call, struct error *error)
{
    return list_users_if(call, false, error);
}

static bool get_user(struct call *call, struct error *error)
{
    const struct user *user = require_user(call, error);
    return user && call_answer_json(call, 200, access_of_user(user));
}

static bool store_user(struct call *call, const struct user_definition *definition)
{
    bool is_new = !user_find(call->broker, definition->name);
    call_log(call, "%s user '%.*s', with the tags '%.*s'", is_new ? "creates" : "changes",
             SLICE_ARGS(definition->name), SLICE_ARGS(definition->tags));
    user_put(call->broker, definition);
    return call_stored(call, is_new);
}

/* A user whose password is being hashed. */
struct pending_user {
    struct call_waiter waiter;
    struct call *call;
    struct hashing *hashing;
    struct user_definition definition; /* it borrows from the call */
};

static void free_pending(struct call_waiter *waiter)
{
    struct pending_user *pending = container_of(waiter, struct pending_user, waiter);
    hashing_free(pending->hashing);
    free(pending);
}

static void store_pending(void *context)
{
    struct pending_user *pending = context;
    if (call_may(pending->call, ROUTE_ADMINISTRATOR))
        store_user(pending->call, &pending->definition);
    else
        call_refuse(pending->call, 403, "the user is no longer an administrator");
    free_pending(&pending->waiter);
}

static bool hash_and_store_user(struct call *call, const struct user_definition *definition,
                                struct slice text)
{
    const struct user *old = user_find(call->broker, definition->name);
    struct pending_user *pending = memory_alloc(sizeof *pending);
    *pending = (struct pending_user){{free_pending, NULL}, call, hashing_create(call->broker), *definition};
    pending->definition.password = hashing_add(pending->hashing, text, old ? &old->password : NULL);
    hashing_start(pending->hashing, store_pending, pending);
    return call_defer(call, &pending->waiter);
}

static bool put_user(struct call *call, struct error *error)
{
    const json_t *body = call_body(call, error);
    if (!body)
        return false;
    if (!json_member(body, "tags"))
        return error_set(error, ERROR_INVALID, "tags is missing; for a user with none, give \"tags\": \"\"");
    struct user_definition definition = {.name = call_parameter(call, "user")};
    struct password imported;
    struct slice text;
    struct buffer tags = {0};
    bool is_sound = access_read_user(body, &definition, &imported, &text, &tags, error);
    definition.tags = call_keep(call, &tags);
    return is_sound &&
           (text.data ? hash_and_store_user(call, &definition, text) : store_user(call, &definition));
}

static void remove_user(struct call *call, struct user *user)
{
    call_log(call, "deletes user '%.*s'", SLICE_ARGS(user->name));
    user_delete(call->broker, user);
}

static bool delete_user(struct call *call, struct error *error)
{
    struct user *user = require_user(call, error);
    if (user)
        remove_user(call, user);
    return user && call_done(call);
}

static bool delete_users(struct call *call, struct error *error)
{
    const json_t *body = call_body(call, error);
    if (!body)
        return false;
    const json_t *names = json_member(body, "users");
    if (!json_is_array(names))
        return error_set(error, ERROR_INVALID, "users must be a list of names");
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct user *user = user_find(call->broker, json_slice(json_array_get(names, i)));
        if (user)
            remove_user(call, user);
    }
    return call_done(call);
}

/* Permissions */

static bool is_for_topics(const struct call *call)
{
    return strstr(call->route->path, "topic-permissions") != NULL;
}

/* Those in the call's vhost, or in any if it has none. */
static void append_permissions(const struct call *call, const struct user *user, json_t *rows)
{
    bool is_topic = is_for_topics(call);
    struct slice *key;
    map_each (key, &user->permissions) {
        const struct permission *permission = container_of(key, struct permission, key);
        if (permission->definition.is_topic == is_topic && (!call->vhost || permission->vhost == call->vhost))
            json_array_append_new(rows, access_of_permission(permission));
    }
}

static bool list_permissions(struct call *call, UNUSED struct error *error)
{
    const struct map *users = &call->broker->access.users;
    json_t *rows = json_array();
    struct slice **names = access_sorted_names(users);
    for (size_t i = 0; i < users->count; i++)
        append_permissions(call, container_of(names[i], struct user, name), rows);
    free(names);
    return call_answer_json(call, 200, rows);
}

static bool lacks_permission(const struct call *call, struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND, "user '%.*s' has no such permission in vhost '%.*s'",
                     SLICE_ARGS(call_parameter(call, "user")), SLICE_ARGS(call->vhost->name));
}

static bool list_permissions_of_user(struct call *call, struct error *error)
{
    const struct user *user = require_user(call, error);
    if (!user)
        return false;
    json_t *rows = json_array();
    append_permissions(call, user, rows);
    if (!call->vhost || json_array_size(rows))
        return call_answer_json(call, 200, rows);
    json_decref(rows);
    return lacks_permission(call, error);
}

/* The one that the path names. */
static struct permission *require_permission(const struct call *call, struct error *error)
{
    const struct user *user = require_user(call, error);
    if (!user)
        return NULL;
    struct permission_definition wanted = {is_for_topics(call), .exchange = call_parameter(call, "exchange")};
    struct permission *permission = permission_find_like(user, call->vhost, &wanted);
    if (!permission)
        lacks_permission(call, error);
    return permission;
}

static bool get_permission(struct call *call, struct error *error)
{
    const struct permission *permission = require_permission(call, error);
    return permission && call_answer_json(call, 200, access_of_permission(permission));
}

/* A user or a vhost that is missing is a bad request here, as in RabbitMQ. */
static bool put_permission(struct call *call, struct error *error)
{
    struct slice place = call_parameter(call, "vhost");
    struct vhost *vhost = vhost_find(call->broker, place);
    if (!vhost)
        return error_set(error, ERROR_INVALID, "there is no vhost '%.*s'", SLICE_ARGS(place));
    struct user *user = require_user(call, error);
    if (!user)
        return call_refuse(call, 400, "%s", error->text);
    struct permission_definition definition = {.is_topic = is_for_topics(call)};
    const json_t *body = call_body(call, error);
    if (!body || !access_read_permission(body, &definition, error))
        return false;
    bool is_new = !permission_find_like(user, vhost, &definition);
    call_log(call, "sets a permission of user '%.*s' in vhost '%.*s'", SLICE_ARGS(user->name),
             SLICE_ARGS(place));
    permission_put(user, vhost, &definition);
    return call_stored(call, is_new);
}

static void remove_permission(struct call *call, struct permission *permission)
{
    call_log(call, "deletes a permission of user '%.*s' in vhost '%.*s'", SLICE_ARGS(permission->user->name),
             SLICE_ARGS(permission->vhost->name));
    permission_delete(permission);
}

static bool delete_permission(struct call *call, struct error *error)
{
    struct permission *permission = require_permission(call, error);
    if (permission)
        remove_permission(call, permission);
    return permission && call_done(call);
}

static bool delete_topic_permissions(struct call *call, struct error *error)
{
    const struct user *user = require_user(call, error);
    if (!user)
        return false;
    uint32_t before = user->topic_permission_count;
    list_each_safe (permission, &call->vhost->permissions, struct permission, in_vhost) {
        if (permission->user == user && permission->definition.is_topic)
            remove_permission(call, permission);
    }
    return user->topic_permission_count < before ? call_done(call) : lacks_permission(call, error);
}

const struct route user_routes[] = {
    {"GET", "/api/whoami", ROUTE_MANAGEMENT, ROUTE_BROKER, who_am_i},
    {"GET", "/api/users", ROUTE_ADMINISTRATOR, ROUTE_BROKER, list_users},
    {"GET", "/api/users/without-permissions", ROUTE_ADMINISTRATOR, ROUTE_BROKER,
     list_users_without_permissions},
    {"POST", "/api/users/bulk-delete", ROUTE_ADMINISTRATOR, ROUTE_BROKER, delete_users},
    {"GET", "/api/users/{user}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, get_user},
    {"PUT", "/api/users/{user}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, put_user},
    {"DELETE", "/api/users/{user}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, delete_user},

    {"GET", "/api/permissions", ROUTE_ADMINISTRATOR, ROUTE_BROKER, list_permissions},
    {"GET", "/api/vhosts/{vhost}/permissions", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, list_permissions},
    {"GET", "/api/users/{user}/permissions", ROUTE_ADMINISTRATOR, ROUTE_BROKER, list_permissions_of_user},
    {"GET", "/api/permissions/{vhost}/{user}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, get_permission},
    {"PUT", "/api/permissions/{vhost}/{user}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, put_permission},
    {"DELETE", "/api/permissions/{vhost}/{user}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, delete_permission},

    {"GET", "/api/topic-permissions", ROUTE_ADMINISTRATOR, ROUTE_BROKER, list_permissions},
    {"GET", "/api/vhosts/{vhost}/topic-permissions", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, list_permissions},
    {"GET", "/api/users/{user}/topic-permissions", ROUTE_ADMINISTRATOR, ROUTE_BROKER,
     list_permissions_of_user},
    {"GET", "/api/topic-permissions/{vhost}/{user}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST,
     list_permissions_of_user},
    {"PUT", "/api/topic-permissions/{vhost}/{user}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, put_permission},
    {"DELETE", "/api/topic-permissions/{vhost}/{user}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST,
     delete_topic_permissions},
    {"GET", "/api/topic-permissions/{vhost}/{user}/{exchange}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST,
     get_permission},
    {"DELETE", "/api/topic-permissions/{vhost}/{user}/{exchange}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST,
     delete_permission},
    {0},
};
