#include "api/route.h"

static const struct route *const tables[] = {
    health_routes,
    metrics_routes,
    overview_routes,
    user_routes,
    access_key_routes,
    vhost_routes,
    queue_routes,
    queue_get_routes,
    exchange_routes,
    binding_routes,
    policy_routes,
    parameter_routes,
    connection_routes,
    check_routes,
    definition_routes,
    browsing_routes,
    event_routes,
    openapi_routes,
    publishing_routes,
    receiving_routes,
    redriving_routes,
    status_routes,
    backup_routes,
    federation_routes,
    run_routes,
    bus_routes,
    cluster_routes,
    attention_routes,
    console_file_routes,
    dead_letter_group_routes,
    dead_letter_queue_routes,
    flow_routes,
    login_session_routes,
    trace_routes,
};

/* Takes the value of the "{name}" that `pattern` begins with, and returns what follows that. */
static const char *take_parameter(const char *pattern, struct slice *path,
                                  struct route_parameters *parameters)
{
    size_t name_length = strcspn(++pattern, ".}");
    bool takes_all = pattern[name_length] == '.';
    const uint8_t *slash = takes_all ? NULL : memchr(path->data, '/', path->length);
    size_t length = slash ? (size_t)(slash - path->data) : path->length;
    assert(parameters->count < ROUTE_PARAMETERS_MAX);
    parameters->names[parameters->count] = slice_of(pattern, name_length);
    parameters->values[parameters->count++] = slice_of(path->data, length);
    *path = slice_after(*path, length);
    return strchr(pattern, '}') + 1;
}

static bool fits(const char *pattern, struct slice path, struct route_parameters *parameters)
{
    parameters->count = 0;
    while (*pattern && path.length) {
        if (*pattern == '{')
            pattern = take_parameter(pattern, &path, parameters);
        else if ((uint8_t)*pattern++ == path.data[0])
            path = slice_after(path, 1);
        else
            return false;
    }
    return !*pattern && (!path.length || slice_is(path, "/"));
}

const struct route *route_find(struct slice method, struct slice path, struct route_parameters *parameters)
{
    for (size_t i = 0; i < count_of(tables); i++) {
        for (const struct route *route = tables[i]; route->method; route++) {
            if (slice_is(method, route->method) && fits(route->path, path, parameters))
                return route;
        }
    }
    return NULL;
}

void route_list_methods(struct slice path, struct buffer *methods)
{
    static const char *const known[] = {"GET", "POST", "PUT", "PATCH", "DELETE"};
    struct route_parameters unused;
    for (size_t i = 0; i < count_of(known); i++) {
        if (route_find(slice_of_string(known[i]), path, &unused))
            buffer_printf(methods, "%s%s", methods->length ? ", " : "", known[i]);
    }
}
