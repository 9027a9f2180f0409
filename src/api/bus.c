/* /api/routes, /api/schemas and the like: one set of routes for every kind of definition. */
#include "api/bus.h"

#include "api/listing.h"
#include "bus/bus.h"
#include "bus/vetting.h"

static const struct bus_kind *kind_of(const struct call *call)
{
    struct slice rest = slice_after(call->request->path, strlen("/api/"));
    struct slice plural;
    slice_cut(&rest, '/', &plural);
    return bus_kind_listed_as(plural);
}

static bool reaches_outside(const struct bus_kind *kind, const json_t *value)
{
    struct needs needs;
    struct error unused;
    bool is_harmless = needs_find(&needs, kind, SLICE("any"), value, &unused) && !needs.reaches_outside;
    needs_free(&needs);
    return !is_harmless;
}

static void hide(json_t *value, const char *secrets)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        hide(json_array_get(value, i), secrets);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        if (json_is_among(secrets, json_object_iter_key(at)))
            json_object_iter_set_new(value, at, json_string("(hidden)"));
        else
            hide(json_object_iter_value(at), secrets);
    }
}

void bus_call_hide_secrets(const struct call *call, const struct bus_kind *kind, json_t *value)
{
    if (kind->secrets && !call_may(call, ROUTE_ADMINISTRATOR) && reaches_outside(kind, value))
        hide(value, kind->secrets);
}

static json_t *describe(const struct call *call, const struct definition *definition)
{
    json_t *row = json_object();
    json_t *value = json_deep_copy(definition->value);
    bus_call_hide_secrets(call, definition->kind, value);
    json_put_text(row, "name", definition->name);
    json_put_text(row, "vhost", definition->vhost->name);
    json_put(row, "definition", value);
    json_object_update_new(row, definition_status(definition));
    return row;
}

static bool list_definitions(struct call *call, struct error *error)
{
    const struct bus_kind *kind = kind_of(call);
    json_t *rows = json_array();
    list_each (definition, &bus_of(call->broker)->definitions.members, struct definition, listed) {
        if (definition->kind == kind && listing_covers(call, definition->vhost))
            json_array_append_new(rows, describe(call, definition));
    }
    return listing_answer_rows(call, rows, error);
}

static struct definition *find(const struct call *call, const struct bus_kind *kind, struct vhost *vhost)
{
    return definition_find(bus_of(call->broker), kind, vhost, call_parameter(call, "name"));
}

static struct definition *require(const struct call *call, const struct bus_kind *kind, struct error *error)
{
    struct definition *definition = kind ? find(call, kind, call->vhost) : NULL;
    if (!definition)
        error_format(error, ERROR_NOT_FOUND, "no %s '%.*s' in vhost '%.*s'", kind ? kind->name : "definition",
                     SLICE_ARGS(call_parameter(call, "name")), SLICE_ARGS(call->vhost->name));
    return definition;
}

static bool get_definition(struct call *call, struct error *error)
{
    const struct definition *definition = require(call, kind_of(call), error);
    return definition && listing_answer_one(call, describe(call, definition));
}

/* To replace or delete one takes what it took to define it. */
static bool check_may_remove(struct call *call, const struct definition *old, struct error *error)
{
    if (!old || call_may(call, ROUTE_ADMINISTRATOR))
        return true;
    struct needs needs;
    if (!needs_find(&needs, old->kind, old->name, old->value, error))
        needs.reaches_outside = true; /* for all that is known */
    bool may = client_enter_vhost(&call->client, old->vhost->name, error) &&
               needs_check_rights(&needs, &call->client, false, error);
    needs_free(&needs);
    return may;
}

bool bus_call_delete(struct call *call, const struct bus_kind *kind, struct error *error)
{
    struct definition *definition = require(call, kind, error);
    if (!definition || !check_may_remove(call, definition, error))
        return false;
    call_log(call, "deletes %s '%.*s'", kind->name, SLICE_ARGS(definition->name));
    definition_delete(definition);
    return call_done(call);
}

struct putting {
    struct call_waiter waiter;
    const struct bus_kind *kind;
    json_t *value;
    struct needs needs;
    struct vetting *vetting;
};

static void free_putting(struct call_waiter *waiter)
{
    struct putting *putting = container_of(waiter, struct putting, waiter);
    vetting_free(putting->vetting);
    needs_free(&putting->needs);
    free(putting);
}

static bool check_may_put(struct call *call, const struct putting *putting, struct error *error)
{
    if (!client_enter_vhost(&call->client, call_parameter(call, "vhost"), error))
        return false;
    const struct definition *old = find(call, putting->kind, call->client.vhost);
    return check_may_remove(call, old, error) &&
           needs_check_rights(&putting->needs, &call->client, !old, error);
}

static bool blame(const struct putting *putting, struct error *error)
{
    return error_prefix(error, "%s '%.*s': ", putting->kind->name, SLICE_ARGS(putting->needs.name));
}

static bool finish_put(struct call *call, struct error *error)
{
    struct putting *putting = container_of(call->waiter, struct putting, waiter);
    enum definition_change change = DEFINITION_KEPT;
    bool stored =
        (check_may_put(call, putting, error) && vetting_check(putting->vetting, &putting->needs, error) &&
         definition_store(&call->client, putting->kind, &putting->needs, putting->value, &change, error)) ||
        blame(putting, error);
    if (change != DEFINITION_KEPT)
        call_log(call, "defines %s '%.*s'", putting->kind->name, SLICE_ARGS(putting->needs.name));
    free_putting(&putting->waiter);
    return stored && call_stored(call, change == DEFINITION_CREATED);
}

static void vetted(void *call)
{
    call_run(call, finish_put);
}

bool bus_call_put(struct call *call, const struct bus_kind *kind, json_t *value, struct error *error)
{
    struct putting *putting = memory_alloc(sizeof *putting);
    *putting = (struct putting){{.abandoned = free_putting}, kind, value, .vetting = vetting_create()};
    if (!needs_find(&putting->needs, kind, call_parameter(call, "name"), value, error) ||
        !check_may_put(call, putting, error)) {
        blame(putting, error);
        free_putting(&putting->waiter);
        return false;
    }
    vetting_add(putting->vetting, &putting->needs);
    call_defer(call, &putting->waiter);
    return vetting_start(putting->vetting, call->api->loop, vetted, call) || finish_put(call, error);
}

/* The body is the definition, as an item of a definitions file has it, or else what a GET has given. */
static bool put_definition(struct call *call, struct error *error)
{
    const struct bus_kind *kind = kind_of(call);
    if (!kind)
        return require(call, kind, error);
    json_t *body = call_body(call, error);
    if (!body)
        return false;
    json_t *value = json_member(body, "definition") ? json_member(body, "definition") : body;
    json_object_del(value, "name");
    json_object_del(value, "vhost");
    return bus_call_put(call, kind, value, error);
}

static bool delete_definition(struct call *call, struct error *error)
{
    return bus_call_delete(call, kind_of(call), error);
}

const struct route bus_routes[] = {
    {"GET", "/api/schemas", ROUTE_MANAGEMENT, ROUTE_BROKER, list_definitions},
    {"GET", "/api/schemas/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_definitions},
    {"GET", "/api/schemas/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_definition},
    {"PUT", "/api/schemas/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, put_definition},
    {"DELETE", "/api/schemas/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, delete_definition},
    {"GET", "/api/routes", ROUTE_MANAGEMENT, ROUTE_BROKER, list_definitions},
    {"GET", "/api/routes/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_definitions},
    {"GET", "/api/routes/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_definition},
    {"PUT", "/api/routes/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, put_definition},
    {"DELETE", "/api/routes/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, delete_definition},
    {"GET", "/api/workflows", ROUTE_MANAGEMENT, ROUTE_BROKER, list_definitions},
    {"GET", "/api/workflows/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_definitions},
    {"GET", "/api/workflows/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_definition},
    {"PUT", "/api/workflows/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, put_definition},
    {"DELETE", "/api/workflows/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, delete_definition},
    {"GET", "/api/shovels", ROUTE_MANAGEMENT, ROUTE_BROKER, list_definitions},
    {"GET", "/api/shovels/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_definitions},
    {"GET", "/api/shovels/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_definition},
    {"PUT", "/api/shovels/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, put_definition},
    {"DELETE", "/api/shovels/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, delete_definition},
    {"GET", "/api/federation-upstreams", ROUTE_MANAGEMENT, ROUTE_BROKER, list_definitions},
    {"GET", "/api/federation-upstreams/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_definitions},
    {"GET", "/api/federation-upstreams/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_definition},
    {"PUT", "/api/federation-upstreams/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, put_definition},
    {"DELETE", "/api/federation-upstreams/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST,
     delete_definition},
    {0},
};
