/* Parameters and global parameters. Their values are kept as JSON, and may hold secrets. */
#include "api/bus.h"
#include "api/listing.h"
#include "api/topology.h"

/* NULL for a parameter that is no definition of the message bus. */
static const struct bus_kind *kind_of(const struct parameter_address *address)
{
    return address->vhost ? bus_kind_named(address->component) : NULL;
}

static json_t *describe(const struct call *call, const struct parameter *parameter)
{
    json_t *row = topology_of_parameter(parameter);
    if (kind_of(&parameter->address))
        bus_call_hide_secrets(call, kind_of(&parameter->address), json_object_get(row, "value"));
    return row;
}

static void describe_all(struct call *call, struct vhost *vhost, json_t *rows)
{
    struct slice component = call_parameter(call, "component");
    struct slice *name;
    map_each (name, parameter_map(call->broker, vhost)) {
        const struct parameter *parameter = container_of(name, struct parameter, name);
        if (!component.data || slice_equal(component, parameter->address.component))
            json_array_append_new(rows, describe(call, parameter));
    }
}

static bool list_parameters(struct call *call, struct error *error)
{
    json_t *rows = json_array();
    struct slice *name;
    map_each (name, &call->broker->vhosts) {
        struct vhost *vhost = container_of(name, struct vhost, name);
        if (listing_covers(call, vhost) && call_manages(call, vhost))
            describe_all(call, vhost, rows);
    }
    return listing_answer_rows(call, rows, error);
}

static bool list_globals(struct call *call, struct error *error)
{
    json_t *rows = json_array();
    describe_all(call, NULL, rows);
    return listing_answer_rows(call, rows, error);
}

static struct parameter_address address_of(const struct call *call)
{
    return (struct parameter_address){call->vhost, call_parameter(call, "component"),
                                      call_parameter(call, "name")};
}

static struct parameter *require_parameter(struct call *call, struct error *error)
{
    struct parameter_address address = address_of(call);
    if (!call_check_vhost(call, error))
        return NULL;
    struct parameter *parameter = parameter_find(call->broker, &address);
    if (!parameter)
        error_format(error, ERROR_NOT_FOUND, "no parameter '%.*s'", SLICE_ARGS(address.name));
    return parameter;
}

static bool get_parameter(struct call *call, struct error *error)
{
    const struct parameter *parameter = require_parameter(call, error);
    return parameter && listing_answer_one(call, describe(call, parameter));
}

static bool store(struct call *call, const struct parameter_address *address, const char *member,
                  struct error *error)
{
    const json_t *body = call_body(call, error);
    json_t *value = json_object_get(body, member);
    if (!value)
        return body && json_refuse(member, NULL, "given", error);
    struct buffer text = {0};
    json_write(&text, json_incref(value));
    return parameter_put(call->broker, address, call_keep(call, &text), error);
}

static bool put_parameter(struct call *call, struct error *error)
{
    struct parameter_address address = address_of(call);
    /* Definitions carry these two as parameters. */
    if (slice_is(address.component, "operator_policy") || slice_is(address.component, "vhost-limits"))
        return error_set(error, ERROR_INVALID,
                         "set this through /api/operator-policies or /api/vhost-limits");
    if (kind_of(&address))
        return call_body(call, error) &&
               bus_call_put(call, kind_of(&address), json_object_get(call->body, "value"), error);
    bool is_new = !parameter_find(call->broker, &address);
    if (!call_check_vhost(call, error) || !store(call, &address, "value", error))
        return false;
    if (address.vhost)
        logger_say(call->broker->logger, LOG_WARNING, "%.*s '%.*s' is kept and has no effect",
                   SLICE_ARGS(address.component), SLICE_ARGS(address.name));
    return call_stored(call, is_new);
}

static bool delete_parameter(struct call *call, struct error *error)
{
    struct parameter *parameter = require_parameter(call, error);
    if (parameter && kind_of(&parameter->address))
        return bus_call_delete(call, kind_of(&parameter->address), error);
    if (parameter)
        object_delete(call->broker, &parameter->object);
    return parameter && call_done(call);
}

static bool put_cluster_name(struct call *call, struct error *error)
{
    struct slice name;
    const json_t *body = call_body(call, error);
    return body && json_require_text(body, "name", &name, error) &&
           store(call, &(struct parameter_address){.name = SLICE("cluster_name")}, "name", error) &&
           call_done(call);
}

const struct route parameter_routes[] = {
    {"GET", "/api/parameters", ROUTE_POLICYMAKER, ROUTE_BROKER, list_parameters},
    {"GET", "/api/parameters/{component}", ROUTE_POLICYMAKER, ROUTE_BROKER, list_parameters},
    {"GET", "/api/parameters/{component}/{vhost}", ROUTE_POLICYMAKER, ROUTE_AT_VHOST, list_parameters},
    {"GET", "/api/parameters/{component}/{vhost}/{name}", ROUTE_POLICYMAKER, ROUTE_AT_VHOST, get_parameter},
    {"PUT", "/api/parameters/{component}/{vhost}/{name}", ROUTE_POLICYMAKER, ROUTE_AT_VHOST, put_parameter},
    {"DELETE", "/api/parameters/{component}/{vhost}/{name}", ROUTE_POLICYMAKER, ROUTE_AT_VHOST,
     delete_parameter},
    {"GET", "/api/global-parameters", ROUTE_POLICYMAKER, ROUTE_BROKER, list_globals},
    {"GET", "/api/global-parameters/{name}", ROUTE_POLICYMAKER, ROUTE_BROKER, get_parameter},
    {"PUT", "/api/global-parameters/{name}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, put_parameter},
    {"DELETE", "/api/global-parameters/{name}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, delete_parameter},
    {"PUT", "/api/cluster-name", ROUTE_ADMINISTRATOR, ROUTE_BROKER, put_cluster_name},
    {0},
};
