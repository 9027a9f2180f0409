/* Policies and operator policies, which differ only in their paths and in who may set them. */
#include "api/listing.h"
#include "api/topology.h"

static bool is_for_operator(const struct call *call)
{
    return slice_starts_with(call->request->path, SLICE("/api/operator-policies"));
}

static bool list_policies(struct call *call, struct error *error)
{
    json_t *rows = json_array();
    struct slice *name;
    map_each (name, &call->broker->vhosts) {
        const struct vhost *vhost = container_of(name, struct vhost, name);
        if (!listing_covers(call, vhost))
            continue;
        list_each (policy, &vhost->policies, struct policy, link) {
            if (policy->declared.of_operator == is_for_operator(call))
                json_array_append_new(rows, topology_of_policy(policy));
        }
    }
    return listing_answer_rows(call, rows, error);
}

static struct policy *require_policy(const struct call *call, struct error *error)
{
    struct slice name = call_parameter(call, "name");
    struct policy *policy = policy_find(call->vhost, name, is_for_operator(call));
    if (!policy)
        error_format(error, ERROR_NOT_FOUND, "no policy '%.*s' in vhost '%.*s'", SLICE_ARGS(name),
                     SLICE_ARGS(call->vhost->name));
    return policy;
}

static bool get_policy(struct call *call, struct error *error)
{
    const struct policy *policy = require_policy(call, error);
    return policy && listing_answer_one(call, topology_of_policy(policy));
}

static void warn_of_idle_keys(const struct call *call, const struct policy_declaration *policy)
{
    struct field field;
    for (struct input in = input_of(policy->definition); fields_next(&in, &field);) {
        if (policy_key_is_idle(policy, field.name))
            logger_say(call->broker->logger, LOG_WARNING, "policy '%.*s': %.*s is kept and has no effect",
                       SLICE_ARGS(policy->name), SLICE_ARGS(field.name));
    }
}

static bool put_policy(struct call *call, struct error *error)
{
    struct policy_declaration policy = {.name = call_parameter(call, "name"),
                                        .of_operator = is_for_operator(call)};
    bool is_new = !policy_find(call->vhost, policy.name, policy.of_operator);
    const json_t *body = call_body(call, error);
    struct buffer store = {0};
    bool stored = call_check_vhost(call, error) && body &&
                  topology_read_policy(body, &policy, &store, error) &&
                  policy_put(call->vhost, &policy, error);
    if (stored)
        warn_of_idle_keys(call, &policy);
    buffer_free(&store);
    return stored && call_stored(call, is_new);
}

static bool delete_policy(struct call *call, struct error *error)
{
    struct policy *policy = call_check_vhost(call, error) ? require_policy(call, error) : NULL;
    if (policy)
        policy_delete(policy);
    return policy && call_done(call);
}

const struct route policy_routes[] = {
    {"GET", "/api/policies", ROUTE_MANAGEMENT, ROUTE_BROKER, list_policies},
    {"GET", "/api/policies/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_policies},
    {"GET", "/api/policies/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_policy},
    {"PUT", "/api/policies/{vhost}/{name}", ROUTE_POLICYMAKER, ROUTE_AT_VHOST, put_policy},
    {"DELETE", "/api/policies/{vhost}/{name}", ROUTE_POLICYMAKER, ROUTE_AT_VHOST, delete_policy},
    {"GET", "/api/operator-policies", ROUTE_MANAGEMENT, ROUTE_BROKER, list_policies},
    {"GET", "/api/operator-policies/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_policies},
    {"GET", "/api/operator-policies/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_policy},
    {"PUT", "/api/operator-policies/{vhost}/{name}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, put_policy},
    {"DELETE", "/api/operator-policies/{vhost}/{name}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, delete_policy},
    {0},
};
