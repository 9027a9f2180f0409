/* The definitions of the message bus: in sections of their own, or among the parameters. */
#include "api/import/import.h"
#include "api/topology.h"
#include "bus/kind.h"
#include "bus/vetting.h"

/* A new reference to the definition in an item. `listed` is the kind of its section, if it has one. */
static json_t *value_of(const struct bus_kind *listed, const json_t *item)
{
    if (!listed)
        return json_incref(json_object_get(item, "value"));
    json_t *value = json_copy((json_t *)item);
    json_object_del(value, "name");
    json_object_del(value, "vhost");
    return value;
}

const struct bus_kind *import_kind_of_parameter(const json_t *item)
{
    return bus_kind_named(json_slice(json_object_get(item, "component")));
}

static void add_section(struct vetting *vetting, const json_t *items, const struct bus_kind *listed)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const struct bus_kind *kind = listed ? listed : import_kind_of_parameter(item);
        if (!kind)
            continue;
        json_t *value = value_of(listed, item);
        struct needs needs;
        struct error unused; /* the import finds it again */
        if (needs_find(&needs, kind, json_slice(json_object_get(item, "name")), value, &unused))
            vetting_add(vetting, &needs);
        needs_free(&needs);
        json_decref(value);
    }
}

struct vetting *import_vetting_of(const json_t *document)
{
    struct vetting *vetting = vetting_create();
    add_section(vetting, json_object_get(document, "parameters"), NULL);
    for (const struct bus_kind *const *kind = bus_kinds; *kind; kind++) {
        if ((*kind)->has_section)
            add_section(vetting, json_object_get(document, (*kind)->plural), *kind);
    }
    return vetting;
}

static void report_missing_queues(struct import *import, const struct needs *needs)
{
    struct map reported = {.seed = import->broker->hash_seed};
    for (size_t i = 0; !needs->provides_itself && i < needs->list.count; i++) {
        struct need *need = &needs->list.items[i];
        if (!need_is_missing_queue(need, import->vhost) || map_find(&reported, need->name, struct need, name))
            continue;
        map_add(&reported, &need->name);
        import_report(import, IMPORT_CREATE, "queue", need->name);
    }
    map_free(&reported);
}

static bool put(struct import *import, const struct bus_kind *kind, const struct needs *needs, json_t *value,
                struct error *error)
{
    static const enum import_action actions[] = {[DEFINITION_KEPT] = IMPORT_KEEP,
                                                 [DEFINITION_CREATED] = IMPORT_CREATE,
                                                 [DEFINITION_REPLACED] = IMPORT_UPDATE};
    struct parameter_address address = {import->vhost, slice_of_string(kind->name), needs->name};
    if (import_names(import, parameter_find(import->broker, &address)))
        return error_set(error, ERROR_INVALID, "an earlier %s has this name too", kind->name);
    report_missing_queues(import, needs);
    enum definition_change change;
    if (!definition_store(&import->client, kind, needs, value, &change, error))
        return false;
    import_name(import, parameter_find(import->broker, &address));
    import_report(import, actions[change], kind->name, needs->name);
    return true;
}

bool import_definition(struct import *import, const json_t *item, struct error *error)
{
    const struct bus_kind *kind = import->kind ? import->kind : import_kind_of_parameter(item);
    struct slice name;
    if (!kind)
        return true;
    if (!json_require_text(item, "name", &name, error))
        return false;
    json_t *value = value_of(import->kind, item);
    struct needs needs;
    bool applied = needs_find(&needs, kind, name, value, error) &&
                   vetting_check(import->request->vetting, &needs, error) &&
                   put(import, kind, &needs, value, error);
    needs_free(&needs);
    json_decref(value);
    return applied;
}

void import_name_needs(struct import *import, const struct parameter *parameter)
{
    const struct bus_kind *kind = bus_kind_named(parameter->address.component);
    if (!kind)
        return;
    struct error unused;
    json_t *value = json_parse(parameter->value, &unused);
    struct needs needs;
    needs_find(&needs, kind, parameter->address.name, value, &unused);
    for (size_t i = 0; i < needs.list.count; i++) {
        const struct need *need = &needs.list.items[i];
        import_name(import, need->is_exchange ? (void *)exchange_find(import->vhost, need->name)
                                              : (void *)queue_find(import->vhost, need->name));
    }
    needs_free(&needs);
    json_decref(value);
}
