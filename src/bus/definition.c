#include "bus/definition.h"

#include <stdarg.h>
#include <stdio.h>

#include "bus/bus.h"

struct definition *definition_find(struct bus *bus, const struct bus_kind *kind, struct vhost *vhost,
                                   struct slice name)
{
    struct parameter_address address = {vhost, slice_of_string(kind->name), name};
    return map_find_number(&bus->by_parameter, (uintptr_t)parameter_find(bus->broker, &address));
}

static bool holds(const struct parameter *parameter, const json_t *value)
{
    struct error unused;
    json_t *held = json_parse(parameter->value, &unused);
    bool is_same = json_equal(held, value);
    json_decref(held);
    return is_same;
}

bool definition_store(struct client *client, const struct bus_kind *kind, const struct needs *needs,
                      json_t *value, enum definition_change *change, struct error *error)
{
    struct parameter_address address = {client->vhost, slice_of_string(kind->name), needs->name};
    const struct parameter *old = parameter_find(client->broker, &address);
    bool is_same = old && holds(old, value);
    struct buffer text = {0};
    json_write(&text, json_incref(value));
    bool stored = (is_same || parameter_check(client->broker, &address, buffer_slice(&text), error)) &&
                  needs_provide(needs, client, error) &&
                  (is_same || parameter_put(client->broker, &address, buffer_slice(&text), error));
    buffer_free(&text);
    *change = !stored || is_same ? DEFINITION_KEPT : old ? DEFINITION_REPLACED : DEFINITION_CREATED;
    return stored;
}

void definition_delete(struct definition *definition)
{
    object_delete(definition->bus->broker, &definition->parameter->object);
}

void definition_log(const struct definition *definition, enum log_level level, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    logger_say(definition->bus->broker->logger, level, "%s '%.*s' in vhost '%.*s': %s",
               definition->kind->name, SLICE_ARGS(definition->name), SLICE_ARGS(definition->vhost->name),
               text);
}

json_t *definition_status(const struct definition *definition)
{
    json_t *status = json_object();
    if (definition->instance) {
        definition->kind->status(definition, status);
        return status;
    }
    json_put_string(status, "state", definition->fault ? "down" : "starting");
    if (definition->fault)
        json_put_string(status, "last_error", definition->fault->text);
    return status;
}

/* Only the deletion of its vhost evicts a client that has every right. */
static void evict(struct client *client, UNUSED const char *reason)
{
    definition_free(container_of(client, struct definition, client));
}

void definition_add(struct bus *bus, struct parameter *parameter)
{
    static const struct client_adapter adapter = {.evict = evict};
    const struct bus_kind *kind = bus_kind_named(parameter->address.component);
    if (!kind || !parameter->address.vhost)
        return;
    struct error unused;
    struct definition *definition = memory_alloc(sizeof *definition);
    *definition = (struct definition){bus,
                                      kind,
                                      parameter,
                                      parameter->address.vhost,
                                      parameter->address.name,
                                      .value = json_parse(parameter->value, &unused)};
    client_init_internal(&definition->client, bus->broker, &adapter);
    client_enter_vhost(&definition->client, definition->vhost->name, &unused);
    map_add_number(&bus->by_parameter, (uintptr_t)parameter, definition);
    roster_add(&bus->definitions, &definition->listed);
    list_append(&bus->unstarted, &definition->unstarted);
    if (kind->starts_at_once)
        definition_start(definition);
}

/* It is checked again, since the parameter may be older than its kind, or than a rule. */
void definition_start(struct definition *definition)
{
    struct needs needs;
    struct error error;
    link_remove(&definition->unstarted);
    bool started = needs_find(&needs, definition->kind, definition->name, definition->value, &error) &&
                   definition->kind->start(definition, &error);
    needs_free(&needs);
    if (started)
        return;
    definition->instance = NULL;
    definition->fault = memory_alloc(sizeof error);
    *definition->fault = error;
    definition_log(definition, LOG_ERROR, "cannot start: %s", error.text);
}

void definition_free(struct definition *definition)
{
    struct bus *bus = definition->bus;
    if (definition->instance)
        definition->kind->stop(definition);
    client_close(&definition->client);
    map_remove_number(&bus->by_parameter, (uintptr_t)definition->parameter);
    roster_remove(&bus->definitions, &definition->listed);
    link_remove(&definition->unstarted);
    json_decref(definition->value);
    free(definition->fault);
    free(definition);
}
