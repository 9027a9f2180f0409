#include "api/import/import.h"

#include <stdarg.h>
#include <stdio.h>

#include "api/topology.h"
#include "bus/kind.h"

enum { WARNINGS_MAX = 1000 };

/* In the order in which they are applied. */
static const struct section {
    const char *name;
    import_item_fn *apply;
    enum { OF_BROKER, GRANTS_VHOST, OF_VHOST } scope;
    const char *members; /* that an item may have, each between spaces; NULL if `apply` checks them */
} sections[] = {
    {"vhosts", import_vhost, OF_BROKER, " name description tags default_queue_type metadata limits tracing "},
    {"users", import_user, OF_BROKER, " name password password_hash hashing_algorithm tags limits "},
    {"permissions", import_permission, GRANTS_VHOST, " vhost user configure write read "},
    {"topic_permissions", import_topic_permission, GRANTS_VHOST, " vhost user exchange write read "},
    {"global_parameters", import_parameter, OF_BROKER, " name value "},
    {"parameters", import_parameter, OF_VHOST, " vhost component name value "},
    {"policies", import_policy, OF_VHOST, " vhost name pattern apply-to priority definition "},
    {"exchanges", import_exchange, OF_VHOST, " vhost name type durable auto_delete internal arguments "},
    {"queues", import_queue, OF_VHOST, " vhost name type durable auto_delete arguments overrides paused "},
    /* These declare the queues that are still missing, so bindings may lead to those. */
    {"schemas", import_definition, OF_VHOST, NULL},
    {"routes", import_definition, OF_VHOST, NULL},
    {"workflows", import_definition, OF_VHOST, NULL},
    {"parameters", import_definition, OF_VHOST, NULL},
    {"bindings", import_binding, OF_VHOST,
     " vhost source destination destination_type routing_key arguments "},
};

static json_t *begin_change(struct import *import, enum import_action action, const char *kind)
{
    static const char *const actions[] = {
        [IMPORT_CREATE] = "create", [IMPORT_UPDATE] = "update", [IMPORT_DELETE] = "delete"};
    json_t *change = json_object();
    json_put_string(change, "action", actions[action]);
    json_put_string(change, "kind", kind);
    if (import->vhost)
        json_put_text(change, "vhost", import->vhost->name);
    json_array_append_new(import->changes, change);
    return change;
}

void import_report(struct import *import, enum import_action action, const char *kind, struct slice name)
{
    if (action != IMPORT_KEEP)
        json_put_text(begin_change(import, action, kind), "name", name);
}

void import_report_binding(struct import *import, enum import_action action, const struct binding *binding)
{
    struct binding_declaration ends = topology_declaration_of(binding);
    struct buffer name = {0};
    buffer_printf(&name, "%.*s -> %.*s", SLICE_ARGS(ends.source), SLICE_ARGS(ends.destination));
    if (ends.key.length)
        buffer_printf(&name, " (%.*s)", SLICE_ARGS(ends.key));
    import_report(import, action, "binding", buffer_slice(&name));
    buffer_free(&name);
}

void import_warn(struct import *import, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (json_array_size(import->warnings) < WARNINGS_MAX)
        json_array_append_new(import->warnings, json_of_slice(slice_of_string(text)));
}

bool import_names(const struct import *import, const void *object)
{
    return map_find_number(&import->named, (uintptr_t)object) != NULL;
}

void import_name(struct import *import, const void *object)
{
    if (object && !import_names(import, object))
        map_add_number(&import->named, (uintptr_t)object, import);
}

static const struct section *section_named(const char *name)
{
    for (const struct section *section = sections; section < sections + count_of(sections); section++) {
        if (strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

bool import_has(const struct import *import, const char *section)
{
    return json_member(import->request->document, section) &&
           (!import->request->vhost.data || section_named(section)->scope == OF_VHOST);
}

static bool enter_vhost(struct import *import, const json_t *item, struct error *error)
{
    struct slice name = import->request->vhost.data ? import->request->vhost : SLICE("/");
    if (!import->request->vhost.data && !json_get_text(item, "vhost", &name, error))
        return false;
    if (!client_enter_vhost(&import->client, name, error))
        return error_set(error, ERROR_INVALID, "there is no vhost '%.*s'; add it to \"vhosts\"",
                         SLICE_ARGS(name));
    import->vhost = import->client.vhost;
    return true;
}

static bool apply_item(struct import *import, const struct section *section, const json_t *item,
                       struct error *error)
{
    import->vhost = NULL;
    import->store.length = 0;
    client_init_internal(&import->client, import->broker, NULL);
    bool applied = (json_is_object(item) || json_refuse("it", item, "an object", error)) &&
                   (!section->members || json_check_members(item, section->members, error)) &&
                   (section->scope == OF_BROKER || enter_vhost(import, item, error)) &&
                   section->apply(import, item, error);
    client_close(&import->client);
    import_name(import, import->vhost);
    if (applied)
        return true;
    struct slice name = json_slice(json_object_get(item, "name"));
    if (error->kind == ERROR_NOT_FOUND || error->kind == ERROR_DENIED)
        error->kind = ERROR_INVALID;
    return name.data ? error_prefix(error, "%s[%zu] '%.*s': ", section->name, import->index, SLICE_ARGS(name))
                     : error_prefix(error, "%s[%zu]: ", section->name, import->index);
}

static bool apply_section(struct import *import, const struct section *section, struct error *error)
{
    const json_t *items = json_member(import->request->document, section->name);
    if (items && !json_is_array(items))
        return json_refuse(section->name, items, "a list", error);
    if (!import_has(import, section->name)) {
        if (json_array_size(items))
            import_warn(import, "%s are left out of an import into one vhost", section->name);
        return true;
    }
    import->kind = bus_kind_listed_as(slice_of_string(section->name));
    for (import->index = 0; import->index < json_array_size(items); import->index++) {
        if (!apply_item(import, section, json_array_get(items, import->index), error))
            return false;
    }
    return true;
}

/* Members that are not lists say where the document comes from. */
static bool check_sections(json_t *document, struct error *error)
{
    if (!json_is_object(document))
        return json_refuse("the definitions", document, "an object", error);
    const char *name;
    json_t *value;
    json_object_foreach (document, name, value) {
        if (json_array_size(value) && !section_named(name))
            return error_set(
                error, ERROR_INVALID,
                "'%s' is unknown; the sections are vhosts, users, permissions, topic_permissions, "
                "global_parameters, parameters, policies, exchanges, queues, bindings, schemas, routes and "
                "workflows",
                name);
    }
    return true;
}

json_t *import_run(struct broker *broker, const struct import_request *request, struct error *error)
{
    struct import import = {request, broker, json_array(), .warnings = json_array()};
    json_t *report = json_pack("{so so}", "changes", import.changes, "warnings", import.warnings);
    bool applied = check_sections(request->document, error);
    for (size_t i = 0; applied && i < count_of(sections); i++)
        applied = apply_section(&import, &sections[i], error);
    if (applied && request->prunes)
        import_prune(&import);
    map_free(&import.named);
    buffer_free(&import.store);
    if (applied)
        return report;
    json_decref(report);
    return NULL;
}
