/* The sections for vhosts, users and permissions. */
#include "api/access_json.h"
#include "api/import/import.h"

bool import_limits(struct import *import, const json_t *limits, struct error *error)
{
    int64_t values[LIMIT_COUNT];
    if (!access_read_limits(limits, values, error))
        return false;
    if (memcmp(values, import->vhost->limits, sizeof values) != 0)
        import_report(import, IMPORT_UPDATE, "vhost_limits", SLICE("limits"));
    for (enum vhost_limit limit = 0; limit < LIMIT_COUNT; limit++)
        vhost_set_limit(import->vhost, limit, values[limit]);
    return true;
}

static void put_permission(struct import *import, struct user *user,
                           const struct permission_definition *wanted)
{
    const struct permission *old = permission_find_like(user, import->vhost, wanted);
    enum import_action action = import_action(old, old && permission_matches(old, wanted));
    if (action != IMPORT_KEEP)
        permission_put(user, import->vhost, wanted);
    import_name(import, permission_find_like(user, import->vhost, wanted));
    import_name(import, user);
    import_report(import, action, wanted->is_topic ? "topic_permission" : "permission", user->name);
}

bool import_vhost(struct import *import, const json_t *item, struct error *error)
{
    struct vhost_definition wanted = {0};
    if (!json_require_text(item, "name", &wanted.name, error))
        return false;
    const struct vhost *old = vhost_find(import->broker, wanted.name);
    if (old) {
        wanted.description = old->description;
        wanted.default_queue_type = old->default_queue_type;
    }
    if (!access_read_vhost(item, &wanted, &import->store, error))
        return false;
    import_report(import, import_action(old, old && vhost_matches(old, &wanted)), "vhost", wanted.name);
    import->vhost = vhost_put(import->broker, &wanted);
    /* As in RabbitMQ, whoever makes a vhost may do anything in it. */
    struct user *maker = old ? NULL : user_find(import->broker, import->request->user);
    if (maker)
        put_permission(import, maker, &permission_for_everything);
    const json_t *limits = json_member(item, "limits");
    return !json_object_size(limits) || import_limits(import, limits, error);
}

bool import_user(struct import *import, const json_t *item, struct error *error)
{
    struct user_definition wanted = {0};
    struct password imported;
    struct slice text;
    if (!json_require_text(item, "name", &wanted.name, error) ||
        !access_read_user(item, &wanted, &imported, &text, &import->store, error))
        return false;
    if (text.data)
        wanted.password = import->request->passwords[import->index];
    if (json_object_size(json_member(item, "limits")))
        import_warn(import, "user '%.*s': limits are left out; set them on a vhost", SLICE_ARGS(wanted.name));
    const struct user *old = user_find(import->broker, wanted.name);
    import_report(import, import_action(old, old && user_matches(old, &wanted)), "user", wanted.name);
    import_name(import, user_put(import->broker, &wanted));
    return true;
}

static bool import_either(struct import *import, const json_t *item, bool is_topic, struct error *error)
{
    struct permission_definition wanted = {.is_topic = is_topic};
    struct slice name;
    if (!json_require_text(item, "user", &name, error) || !access_read_permission(item, &wanted, error))
        return false;
    struct user *user = user_find(import->broker, name);
    if (!user)
        return error_set(error, ERROR_INVALID, "there is no user '%.*s'; add it to \"users\"",
                         SLICE_ARGS(name));
    put_permission(import, user, &wanted);
    return true;
}

bool import_permission(struct import *import, const json_t *item, struct error *error)
{
    return import_either(import, item, false, error);
}

bool import_topic_permission(struct import *import, const json_t *item, struct error *error)
{
    return import_either(import, item, true, error);
}
