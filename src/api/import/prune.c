/* Pruning reaches only into the vhosts that the document names or has items in, and spares what a document
 * would not list: what is not durable, what is reserved, and what belongs to a session or a link. */
#include "api/import/import.h"
#include "api/topology.h"
#include "bus/kind.h"
#include "core/access/permission.h"

/* A link of another broker has made it, to keep what that broker has yet to fetch. */
static bool serves_link(struct slice arguments)
{
    struct field purpose;
    return fields_find(arguments, SLICE("x-internal-purpose"), &purpose);
}

/* It holds the messages of a subscriber or a link, which made it, so no document is expected to name it. */
static bool is_spared(const struct queue *queue)
{
    static const struct slice prefixes[] = {SLICE_INIT("stomp-subscription-"), SLICE_INIT("xmpp."),
                                            SLICE_INIT("xmpp-nodes"), SLICE_INIT("shovel: ")};
    for (size_t i = 0; i < count_of(prefixes); i++) {
        if (slice_starts_with(queue->name, prefixes[i]))
            return true;
    }
    return !topology_lists_queue(queue) || serves_link(queue->arguments);
}

static bool is_binding_spared(const struct binding *binding)
{
    return !topology_lists_binding(binding) ||
           (binding->to_exchange ? serves_link(binding->destination.exchange->arguments)
                                 : is_spared(binding->destination.queue));
}

static void prune_bindings(struct import *import, struct exchange *source)
{
    list_each_safe (binding, &source->bindings, struct binding, in_source) {
        if (!import_names(import, binding) && !is_binding_spared(binding)) {
            import_report_binding(import, IMPORT_DELETE, binding);
            object_delete(import->broker, &binding->object);
        }
    }
}

static void prune_queues(struct import *import, struct vhost *vhost)
{
    struct slice *name;
    map_each (name, &vhost->queues) {
        const struct queue *queue = container_of(name, struct queue, name);
        if (import_names(import, queue) && queue->settings.dead_letter_queue.data)
            import_name(import, queue_find(vhost, queue->settings.dead_letter_queue));
    }
    list_each_safe (queue, &import->broker->all_queues.members, struct queue, listed) {
        if (queue->vhost == vhost && !import_names(import, queue) && !is_spared(queue)) {
            import_report(import, IMPORT_DELETE, "queue", queue->name);
            object_delete(import->broker, &queue->object);
        }
    }
}

static void prune_exchanges(struct import *import, struct vhost *vhost)
{
    list_each_safe (exchange, &import->broker->all_exchanges.members, struct exchange, listed) {
        if (exchange->vhost != vhost)
            continue;
        if (import_has(import, "exchanges") && !import_names(import, exchange) &&
            topology_lists_exchange(exchange) && !serves_link(exchange->arguments)) {
            import_report(import, IMPORT_DELETE, "exchange", exchange->name);
            object_delete(import->broker, &exchange->object);
        } else if (import_has(import, "bindings")) {
            prune_bindings(import, exchange);
        }
    }
}

static void prune_policies(struct import *import, struct vhost *vhost)
{
    list_each_safe (policy, &vhost->policies, struct policy, link) {
        bool of_operator = policy->declared.of_operator;
        if (import_has(import, of_operator ? "parameters" : "policies") && !import_names(import, policy)) {
            import_report(import, IMPORT_DELETE, of_operator ? "operator_policy" : "policy",
                          policy->declared.name);
            policy_delete(policy);
        }
    }
}

static void prune_permissions(struct import *import, struct vhost *vhost)
{
    list_each_safe (permission, &vhost->permissions, struct permission, in_vhost) {
        bool is_topic = permission->definition.is_topic;
        if (import_has(import, is_topic ? "topic_permissions" : "permissions") &&
            !import_names(import, permission) &&
            !slice_equal(permission->user->name, import->request->user)) {
            import_report(import, IMPORT_DELETE, is_topic ? "topic_permission" : "permission",
                          permission->user->name);
            permission_delete(permission);
        }
    }
}

/* Calls `prune` with each name in a map that it may change. */
static void each_name(struct import *import, const struct map *map,
                      void (*prune)(struct import *import, struct slice *name))
{
    size_t count = map->count;
    void **names = map_values(map);
    for (size_t i = 0; i < count; i++)
        prune(import, names[i]);
    free(names);
}

static void prune_parameter(struct import *import, struct slice *name)
{
    struct parameter *parameter = container_of(name, struct parameter, name);
    const struct bus_kind *kind = bus_kind_named(parameter->address.component);
    const char *section = kind && kind->has_section ? kind->plural
                          : import->vhost           ? "parameters"
                                                    : "global_parameters";
    if (import_names(import, parameter) || !import_has(import, section)) {
        import_name_needs(import, parameter);
        return;
    }
    import_report(import, IMPORT_DELETE,
                  kind            ? kind->name
                  : import->vhost ? "parameter"
                                  : "global_parameter",
                  parameter->address.name);
    object_delete(import->broker, &parameter->object);
}

static void prune_user(struct import *import, struct slice *name)
{
    struct user *user = container_of(name, struct user, name);
    if (!import_names(import, user) && !slice_equal(user->name, import->request->user)) {
        import_report(import, IMPORT_DELETE, "user", user->name);
        user_delete(import->broker, user);
    }
}

static void prune_vhost(struct import *import, struct slice *name)
{
    struct vhost *vhost = container_of(name, struct vhost, name);
    if (!import_names(import, vhost) && !slice_equal(vhost->name, import->request->vhost)) {
        if (import_has(import, "vhosts")) {
            import_report(import, IMPORT_DELETE, "vhost", vhost->name);
            vhost_delete(vhost);
        }
        return;
    }
    import->vhost = vhost;
    each_name(import, &vhost->parameters, prune_parameter);
    if (import_has(import, "queues"))
        prune_queues(import, vhost);
    prune_exchanges(import, vhost);
    prune_policies(import, vhost);
    prune_permissions(import, vhost);
    import->vhost = NULL;
}

void import_prune(struct import *import)
{
    import->vhost = NULL;
    each_name(import, &import->broker->vhosts, prune_vhost);
    each_name(import, &import->broker->parameters, prune_parameter);
    if (import_has(import, "users"))
        each_name(import, &import->broker->access.users, prune_user);
}
