/* The routes for vhosts and their limits. */
#include "api/access_json.h"
#include "api/listing.h"
#include "api/tally.h"

static json_t *describe(const struct vhost *vhost)
{
    json_t *object = access_of_vhost(vhost);
    json_put_boolean(object, "tracing", false);
    json_put_boolean(object, "over_quota", vhost->over_quota);
    return object;
}

/* `row` is NULL for a vhost that is to be left out. */
static bool list(struct call *call, json_t *(*row)(const struct vhost *vhost), struct error *error)
{
    json_t *rows = json_array();
    struct slice **names = access_sorted_names(&call->broker->vhosts);
    for (size_t i = 0; i < call->broker->vhosts.count; i++) {
        const struct vhost *vhost = container_of(names[i], struct vhost, name);
        if (call->vhost ? vhost == call->vhost : call_sees(call, vhost))
            json_array_append_new(rows, row(vhost));
    }
    free(names);
    return listing_answer_rows(call, rows, error);
}

static bool list_vhosts(struct call *call, struct error *error)
{
    return list(call, describe, error);
}

/* The vhost may have gone while its queues were counted. */
static json_t *describe_in_detail(struct call *call, const struct tally *tally)
{
    const struct vhost *vhost = vhost_find(call->broker, call_parameter(call, "vhost"));
    json_t *object = vhost ? describe(vhost) : json_object();
    json_put_count(object, "disk_bytes", tally->footprint);
    tally_put_depths(tally, object);
    tally_put_stats(tally, object);
    return object;
}

static bool get_vhost(struct call *call, UNUSED struct error *error)
{
    return tally_answer(call, describe_in_detail);
}

/* As in RabbitMQ, whoever makes a vhost may do anything in it. */
static bool put_vhost(struct call *call, struct error *error)
{
    struct vhost_definition definition = {.name = call_parameter(call, "name")};
    const struct vhost *old = vhost_find(call->broker, definition.name);
    if (old)
        definition.default_queue_type = old->default_queue_type;
    struct buffer store = {0};
    const json_t *body = call_body(call, error);
    struct vhost *vhost = body && access_read_vhost(body, &definition, &store, error)
                              ? vhost_put(call->broker, &definition)
                              : NULL;
    buffer_free(&store);
    if (vhost && !old) {
        permission_put(call->client.account, vhost, &permission_for_everything);
        call_log(call, "creates vhost '%.*s'", SLICE_ARGS(vhost->name));
    }
    return vhost && call_stored(call, !old);
}

static bool delete_vhost(struct call *call, UNUSED struct error *error)
{
    call_log(call, "deletes vhost '%.*s'", SLICE_ARGS(call->vhost->name));
    vhost_delete(call->vhost);
    return call_done(call);
}

static json_t *describe_limits(const struct vhost *vhost)
{
    json_t *limits = access_of_limits(vhost);
    if (json_object_size(limits))
        return json_pack("{so so}", "vhost", json_of_slice(vhost->name), "value", limits);
    json_decref(limits);
    return NULL;
}

static bool list_limits(struct call *call, struct error *error)
{
    return list(call, describe_limits, error);
}

static bool set_limit(struct call *call, int64_t value, struct error *error)
{
    enum vhost_limit limit;
    if (!access_read_limit_name(call_parameter(call, "name"), &limit, error))
        return false;
    vhost_set_limit(call->vhost, limit, value);
    return call_done(call);
}

static bool put_limit(struct call *call, struct error *error)
{
    const json_t *body = call_body(call, error);
    int64_t value = UNLIMITED;
    if (body && !json_member(body, "value"))
        return error_set(error, ERROR_INVALID, "value is missing; give a number, or -1 for no limit");
    return body && json_get_integer(body, "value", INT64_MIN, INT64_MAX, &value, error) &&
           set_limit(call, value, error);
}

static bool delete_limit(struct call *call, struct error *error)
{
    return set_limit(call, UNLIMITED, error);
}

const struct route vhost_routes[] = {
    {"GET", "/api/vhosts", ROUTE_MANAGEMENT, ROUTE_BROKER, list_vhosts},
    {"GET", "/api/vhosts/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_vhost},
    {"PUT", "/api/vhosts/{name}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, put_vhost},
    {"DELETE", "/api/vhosts/{vhost}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, delete_vhost},
    {"GET", "/api/vhost-limits", ROUTE_MANAGEMENT, ROUTE_BROKER, list_limits},
    {"GET", "/api/vhost-limits/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_limits},
    {"PUT", "/api/vhost-limits/{vhost}/{name}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, put_limit},
    {"DELETE", "/api/vhost-limits/{vhost}/{name}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, delete_limit},
    {0},
};
