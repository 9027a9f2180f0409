/* The sections for what is in a vhost. */
#include "api/topology.h"
#include "api/import/import.h"
#include "core/message/json_fields.h"
#include "core/policy/tuning.h"

static bool require_name(const json_t *item, struct slice *name, struct error *error)
{
    return json_require_text(item, "name", name, error) &&
           (name->length || error_set(error, ERROR_INVALID, "name must not be empty"));
}

/* In any order. */
static bool same_fields(struct slice a, struct slice b)
{
    json_t *first = json_of_fields(a);
    json_t *second = json_of_fields(b);
    bool same = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return same;
}

static bool same_policy(const struct policy_declaration *a, const struct policy_declaration *b)
{
    return slice_equal(a->pattern, b->pattern) && a->priority == b->priority && a->target == b->target &&
           same_fields(a->definition, b->definition);
}

static bool put_policy(struct import *import, struct policy_declaration *policy, const json_t *object,
                       struct error *error)
{
    if (!topology_read_policy(object, policy, &import->store, error))
        return false;
    const struct policy *old = policy_find(import->vhost, policy->name, policy->of_operator);
    enum import_action action = import_action(old, old && same_policy(&old->declared, policy));
    if (action != IMPORT_KEEP && !policy_put(import->vhost, policy, error))
        return false;
    import_name(import, policy_find(import->vhost, policy->name, policy->of_operator));
    import_report(import, action, policy->of_operator ? "operator_policy" : "policy", policy->name);
    struct field field;
    for (struct input in = input_of(policy->definition); fields_next(&in, &field);) {
        if (policy_key_is_idle(policy, field.name))
            import_warn(import, "policy '%.*s': %.*s is kept and has no effect", SLICE_ARGS(policy->name),
                        SLICE_ARGS(field.name));
    }
    return true;
}

bool import_policy(struct import *import, const json_t *item, struct error *error)
{
    struct policy_declaration policy = {0};
    return require_name(item, &policy.name, error) && put_policy(import, &policy, item, error);
}

bool import_parameter(struct import *import, const json_t *item, struct error *error)
{
    struct parameter_address address = {.vhost = import->vhost};
    json_t *value = json_object_get(item, "value");
    if (!require_name(item, &address.name, error) ||
        (address.vhost && !json_require_text(item, "component", &address.component, error)))
        return false;
    if (!value)
        return json_refuse("value", NULL, "given", error);
    if (address.vhost && import_kind_of_parameter(item))
        return true; /* its turn comes after the queues */
    if (slice_is(address.component, "operator_policy"))
        return put_policy(import, &(struct policy_declaration){address.name, .of_operator = true}, value,
                          error);
    if (slice_is(address.component, "vhost-limits"))
        return import_limits(import, value, error);

    json_write(&import->store, json_incref(value));
    const struct parameter *old = parameter_find(import->broker, &address);
    enum import_action action =
        import_action(old, old && slice_equal(old->value, buffer_slice(&import->store)));
    if (action != IMPORT_KEEP &&
        !parameter_put(import->broker, &address, buffer_slice(&import->store), error))
        return false;
    import_name(import, parameter_find(import->broker, &address));
    import_report(import, action, address.vhost ? "parameter" : "global_parameter", address.name);
    if (address.vhost)
        import_warn(import, "%.*s '%.*s' is kept and has no effect", SLICE_ARGS(address.component),
                    SLICE_ARGS(address.name));
    return true;
}

/* RabbitMQ exports some things that only a broker can make. */
static bool is_left_out(struct import *import, const char *kind, struct slice name, bool exists)
{
    if (exists || !slice_starts_with(name, SLICE("amq.")))
        return false;
    import_warn(import, "%s '%.*s' is left out, because names that begin with amq. are reserved", kind,
                SLICE_ARGS(name));
    return true;
}

bool import_exchange(struct import *import, const json_t *item, struct error *error)
{
    struct exchange_declaration exchange = {0};
    if (!require_name(item, &exchange.name, error) ||
        !topology_read_exchange(item, &exchange, &import->store, error))
        return false;
    bool exists = exchange_find(import->vhost, exchange.name);
    if (is_left_out(import, "exchange", exchange.name, exists))
        return true;
    if (!exchange_declare(&import->client, &exchange, error))
        return false;
    import_name(import, exchange_find(import->vhost, exchange.name));
    import_report(import, import_action(exists, true), "exchange", exchange.name);
    return true;
}

/* An item that says nothing of them leaves an operator's overrides alone. */
static bool put_override(struct import *import, struct queue *queue, const json_t *item, bool *changed,
                         struct error *error)
{
    struct slice old = queue->override ? queue->override->arguments : (struct slice){0};
    bool paused = queue->override && queue->override->pauses;
    bool pauses = paused;
    import->store.length = 0;
    if (!json_member(item, "overrides"))
        buffer_append(&import->store, old);
    if (!json_get_fields(item, "overrides", &import->store, error) ||
        !json_get_boolean(item, "paused", &pauses, error))
        return false;
    struct slice arguments = buffer_slice(&import->store);
    *changed = pauses != paused || (!slice_equal(old, arguments) && !same_fields(old, arguments));
    return !*changed || tuning_override(queue, arguments, pauses, error);
}

bool import_queue(struct import *import, const json_t *item, struct error *error)
{
    struct queue_declaration declaration = {0};
    if (!require_name(item, &declaration.name, error) ||
        !topology_read_queue(item, &declaration, &import->store, error))
        return false;
    bool exists = queue_find(import->vhost, declaration.name);
    if (is_left_out(import, "queue", declaration.name, exists))
        return true;
    uint32_t expected_count = import->vhost->queues.count + !exists;
    struct queue *queue = queue_declare(&import->client, &declaration, error);
    bool changed;
    if (!queue || !put_override(import, queue, item, &changed, error))
        return false;
    import_name(import, queue);
    import_report(import, import_action(exists, !changed), "queue", queue->name);
    if (import->vhost->queues.count > expected_count)
        import_report(import, IMPORT_CREATE, "queue", queue->settings.dead_letter_queue);
    return true;
}

bool import_binding(struct import *import, const json_t *item, struct error *error)
{
    struct binding_declaration binding = {0};
    struct slice type = SLICE("queue");
    if (!json_require_text(item, "source", &binding.source, error) ||
        !json_require_text(item, "destination", &binding.destination, error) ||
        !json_get_text(item, "destination_type", &type, error) ||
        !topology_read_binding(item, &binding, &import->store, error))
        return false;
    binding.to_exchange = slice_is(type, "exchange");
    if (!binding.to_exchange && !slice_is(type, "queue"))
        return json_refuse("destination_type", json_member(item, "destination_type"), "queue or exchange",
                           error);
    const void *destination = binding.to_exchange ? (void *)exchange_find(import->vhost, binding.destination)
                                                  : (void *)queue_find(import->vhost, binding.destination);
    if (is_left_out(import, "a binding from", binding.source, exchange_find(import->vhost, binding.source)) ||
        is_left_out(import, "a binding to", binding.destination, destination))
        return true;
    bool exists = binding_find(import->vhost, &binding);
    if (!binding_declare(&import->client, &binding, error))
        return false;
    const struct binding *made = binding_find(import->vhost, &binding);
    import_name(import, made);
    import_name(import, made->source);
    import_name(import, destination);
    if (!exists)
        import_report_binding(import, IMPORT_CREATE, made);
    return true;
}
