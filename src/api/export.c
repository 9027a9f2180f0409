#include "api/export.h"

#include "api/access_json.h"
#include "api/listing.h"
#include "api/producer.h"
#include "api/topology.h"
#include "bus/kind.h"

enum { QUEUES, EXCHANGES, BINDINGS, WALK_COUNT };

/* The walks begin together, and bindings come last, so both ends of each binding are listed. */
struct exporting {
    struct producer producer;
    struct walk walks[WALK_COUNT];
    size_t section;
    bool has_items;
};

/* An export of one vhost does not name it, so that it can be imported into any. */
static json_t *for_export(const struct call *call, json_t *item)
{
    if (call->vhost_id)
        json_object_del(item, "vhost");
    return item;
}

static void add(const struct call *call, json_t *document, const char *section, json_t *item)
{
    json_array_append_new(json_object_get(document, section), for_export(call, item));
}

static json_t *as_parameter(const struct vhost *vhost, const char *component, struct slice name,
                            json_t *value)
{
    return json_pack("{so ss so so}", "vhost", json_of_slice(vhost->name), "component", component, "name",
                     json_of_slice(name), "value", value);
}

static void add_parameter(const struct call *call, json_t *document, const struct parameter *parameter)
{
    const struct bus_kind *kind = bus_kind_named(parameter->address.component);
    json_t *item = topology_of_parameter(parameter);
    json_t *value = json_object_get(item, "value");
    if (!kind || !kind->has_section || !json_is_object(value)) {
        add(call, document, "parameters", item);
        return;
    }
    json_incref(value);
    json_object_del(item, "component");
    json_object_del(item, "value");
    json_object_update_new(item, value);
    add(call, document, kind->plural, item);
}

static void add_policies_and_parameters(const struct call *call, json_t *document, const struct vhost *vhost)
{
    list_each (policy, &vhost->policies, struct policy, link) {
        json_t *item = topology_of_policy(policy);
        if (policy->declared.of_operator) {
            json_object_del(item, "vhost");
            json_object_del(item, "name");
            add(call, document, "parameters",
                as_parameter(vhost, "operator_policy", policy->declared.name, item));
        } else {
            add(call, document, "policies", item);
        }
    }
    struct slice *name;
    map_each (name, &vhost->parameters)
        add_parameter(call, document, container_of(name, struct parameter, name));
    json_t *limits = access_of_limits(vhost);
    if (json_object_size(limits))
        add(call, document, "parameters",
            as_parameter(vhost, "vhost-limits", SLICE("limits"), json_incref(limits)));
    json_decref(limits);
}

static void add_broker_wide(const struct call *call, json_t *document)
{
    json_object_update_new(document, json_pack("{s[] s[] s[] s[] s[]}", "users", "vhosts", "permissions",
                                               "topic_permissions", "global_parameters"));
    struct slice *name;
    map_each (name, &call->broker->access.users)
        add(call, document, "users", access_of_user(container_of(name, struct user, name)));
    map_each (name, &call->broker->vhosts) {
        const struct vhost *vhost = container_of(name, struct vhost, name);
        add(call, document, "vhosts", access_of_vhost(vhost));
        list_each (permission, &vhost->permissions, struct permission, in_vhost)
            add(call, document, permission->definition.is_topic ? "topic_permissions" : "permissions",
                access_of_permission(permission));
    }
    map_each (name, &call->broker->parameters)
        add(call, document, "global_parameters",
            topology_of_parameter(container_of(name, struct parameter, name)));
}

/* Writes all but the topology, and leaves the object open. */
static void write_start(const struct call *call, struct buffer *out)
{
    json_t *document =
        json_pack("{ss ss ss s[] s[]}", "rabbitmq_version", API_RABBITMQ_VERSION, "product_name", "headrace",
                  "product_version", HEADRACE_VERSION, "parameters", "policies");
    for (const struct bus_kind *const *kind = bus_kinds; *kind; kind++) {
        if ((*kind)->has_section)
            json_put(document, (*kind)->plural, json_array());
    }
    if (!call->vhost_id)
        add_broker_wide(call, document);
    struct slice *name;
    map_each (name, &call->broker->vhosts) {
        const struct vhost *vhost = container_of(name, struct vhost, name);
        if (listing_covers(call, vhost))
            add_policies_and_parameters(call, document, vhost);
    }
    json_write(out, document);
    out->length--;
}

/* False at the end of the section. `item` stays NULL for what is not to be exported. */
static bool next_item(struct exporting *exporting, json_t **item)
{
    const struct call *call = exporting->producer.call;
    struct walk *walk = &exporting->walks[exporting->section];
    if (!walk->next)
        return false;
    if (exporting->section == QUEUES) {
        const struct queue *queue = walk_next(walk, struct queue, listed);
        if (topology_lists_queue(queue) && listing_covers(call, queue->vhost))
            *item = topology_of_queue(queue);
    } else if (exporting->section == EXCHANGES) {
        const struct exchange *exchange = walk_next(walk, struct exchange, listed);
        if (topology_lists_exchange(exchange) && listing_covers(call, exchange->vhost))
            *item = topology_of_exchange(exchange);
    } else {
        const struct binding *binding = walk_next(walk, struct binding, listed);
        struct binding_declaration declaration = topology_declaration_of(binding);
        if (topology_lists_binding(binding) && listing_covers(call, binding->source->vhost))
            *item = topology_of_binding(binding->source->vhost, &declaration);
    }
    return true;
}

static bool step(struct producer *producer, struct buffer *out)
{
    static const char *const ends[WALK_COUNT] = {"],\"exchanges\":[", "],\"bindings\":[", "]}"};
    struct exporting *exporting = container_of(producer, struct exporting, producer);
    if (!producer->steps) {
        write_start(producer->call, out);
        buffer_append(out, SLICE(",\"queues\":["));
    }
    json_t *item = NULL;
    if (!next_item(exporting, &item)) {
        buffer_append(out, slice_of_string(ends[exporting->section++]));
        exporting->has_items = false;
    } else if (item) {
        if (exporting->has_items)
            buffer_u8(out, ',');
        json_write(out, for_export(producer->call, item));
        exporting->has_items = true;
    }
    return exporting->section < WALK_COUNT;
}

static void destroy(struct producer *producer)
{
    struct exporting *exporting = container_of(producer, struct exporting, producer);
    for (size_t i = 0; i < WALK_COUNT; i++)
        walk_stop(&exporting->walks[i]);
    free(exporting);
}

bool export_definitions(struct call *call, UNUSED struct error *error)
{
    struct exporting *exporting = memory_new(struct exporting);
    exporting->producer = (struct producer){.step = step, .destroy = destroy};
    walk_start(&exporting->walks[QUEUES], &call->broker->all_queues);
    walk_start(&exporting->walks[EXCHANGES], &call->broker->all_exchanges);
    walk_start(&exporting->walks[BINDINGS], &call->broker->all_bindings);
    return producer_answer(&exporting->producer, call, JSON_CONTENT_TYPE);
}
