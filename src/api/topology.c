#include "api/topology.h"

#include "core/message/json_fields.h"
#include "core/policy/tuning.h"
#include "core/routing/exchange_type.h"

static const char *const target_names[POLICY_TARGET_COUNT] = {
    "all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams",
};

static json_t *named(const struct vhost *vhost, struct slice name)
{
    json_t *object = json_object();
    json_put_text(object, "name", name);
    if (vhost)
        json_put_text(object, "vhost", vhost->name);
    return object;
}

json_t *topology_of_queue(const struct queue *queue)
{
    json_t *object = named(queue->vhost, queue->name);
    json_put_string(object, "type", queue_type_name(queue->settings.type));
    json_put_boolean(object, "durable", queue->durable);
    json_put_boolean(object, "auto_delete", queue->auto_delete);
    json_put(object, "arguments", json_of_fields(queue->arguments));
    if (queue->override) {
        json_put(object, "overrides", json_of_fields(queue->override->arguments));
        json_put_boolean(object, "paused", queue->paused);
    }
    return object;
}

json_t *topology_of_exchange(const struct exchange *exchange)
{
    json_t *object = named(exchange->vhost, exchange->name);
    json_put_string(object, "type", exchange->type->name);
    json_put_boolean(object, "durable", exchange->durable);
    json_put_boolean(object, "auto_delete", exchange->auto_delete);
    json_put_boolean(object, "internal", exchange->internal);
    json_put(object, "arguments", json_of_fields(exchange->arguments));
    return object;
}

bool topology_lists_queue(const struct queue *queue)
{
    return object_is_durable(&queue->object) && !slice_starts_with(queue->name, SLICE("amq.")) &&
           !slice_starts_with(queue->name, SLICE("mqtt-subscription-"));
}

bool topology_lists_exchange(const struct exchange *exchange)
{
    return object_is_durable(&exchange->object) && exchange->name.length &&
           !slice_starts_with(exchange->name, SLICE("amq."));
}

bool topology_lists_binding(const struct binding *binding)
{
    return object_is_durable(&binding->object) && !binding->slashed_key &&
           (binding->to_exchange || topology_lists_queue(binding->destination.queue));
}

struct binding_declaration topology_declaration_of(const struct binding *binding)
{
    return (struct binding_declaration){
        .source = binding->source->name,
        .destination =
            binding->to_exchange ? binding->destination.exchange->name : binding->destination.queue->name,
        .to_exchange = binding->to_exchange,
        .key = binding_key(binding),
        .slashed_key = binding->slashed_key,
        .arguments = binding_arguments(binding),
    };
}

json_t *topology_of_binding(const struct vhost *vhost, const struct binding_declaration *binding)
{
    json_t *object = json_object();
    json_put_text(object, "source", binding->source);
    json_put_text(object, "vhost", vhost->name);
    json_put_text(object, "destination", binding->destination);
    json_put_string(object, "destination_type", binding->to_exchange ? "exchange" : "queue");
    json_put_text(object, "routing_key", binding->key);
    json_put(object, "arguments", json_of_fields(binding->arguments));
    return object;
}

json_t *topology_of_policy(const struct policy *policy)
{
    json_t *object = named(policy->vhost, policy->declared.name);
    json_put_text(object, "pattern", policy->declared.pattern);
    json_put_string(object, "apply-to", target_names[policy->declared.target]);
    json_put(object, "definition", json_of_fields(policy->declared.definition));
    json_put(object, "priority", json_integer(policy->declared.priority));
    return object;
}

json_t *topology_of_parameter(const struct parameter *parameter)
{
    struct error unused;
    json_t *object = named(parameter->address.vhost, parameter->address.name);
    if (parameter->address.vhost)
        json_put_text(object, "component", parameter->address.component);
    json_put(object, "value", json_parse(parameter->value, &unused));
    return object;
}

bool topology_read_queue(const json_t *object, struct queue_declaration *queue, struct buffer *store,
                         struct error *error)
{
    struct slice type = {0};
    struct field given;
    queue->durable = true;
    if (!json_get_boolean(object, "durable", &queue->durable, error) ||
        !json_get_boolean(object, "auto_delete", &queue->auto_delete, error) ||
        !json_get_text(object, "type", &type, error) || !json_get_fields(object, "arguments", store, error))
        return false;
    if (type.length && !fields_find(buffer_slice(store), SLICE("x-queue-type"), &given))
        fields_add_text(store, "x-queue-type", type);
    queue->arguments = buffer_slice(store);
    return true;
}

bool topology_read_exchange(const json_t *object, struct exchange_declaration *exchange, struct buffer *store,
                            struct error *error)
{
    exchange->durable = true;
    exchange->type = SLICE("direct");
    bool sound = json_get_text(object, "type", &exchange->type, error) &&
                 json_get_boolean(object, "durable", &exchange->durable, error) &&
                 json_get_boolean(object, "auto_delete", &exchange->auto_delete, error) &&
                 json_get_boolean(object, "internal", &exchange->internal, error) &&
                 json_get_fields(object, "arguments", store, error);
    exchange->arguments = buffer_slice(store);
    return sound;
}

bool topology_read_binding(const json_t *object, struct binding_declaration *binding, struct buffer *store,
                           struct error *error)
{
    bool sound = json_get_text(object, "routing_key", &binding->key, error) &&
                 json_get_fields(object, "arguments", store, error);
    binding->arguments = buffer_slice(store);
    return sound;
}

bool topology_read_policy(const json_t *object, struct policy_declaration *policy, struct buffer *store,
                          struct error *error)
{
    struct slice target = SLICE("all");
    if (!json_require_text(object, "pattern", &policy->pattern, error) ||
        !json_get_integer(object, "priority", INT32_MIN, INT32_MAX, &policy->priority, error) ||
        !json_get_text(object, "apply-to", &target, error) ||
        !json_get_fields(object, "definition", store, error))
        return false;
    policy->definition = buffer_slice(store);
    for (policy->target = 0; policy->target < POLICY_TARGET_COUNT; policy->target++) {
        if (slice_is(target, target_names[policy->target]))
            return true;
    }
    return json_refuse("apply-to", json_object_get(object, "apply-to"),
                       "all, exchanges, queues, classic_queues, quorum_queues or streams", error);
}
