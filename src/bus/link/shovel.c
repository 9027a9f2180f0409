#include "bus/link/shovel.h"

#include "bus/link/rabbit_settings.h"
#include "bus/link/shovel_settings.h"
#include "core/identity.h"
#include "core/queue/queue.h"
#include "core/routing/trail.h"

enum { RETRY_MS = 1000 };

struct shovel {
    struct definition *definition;
    struct shovel_settings settings;
    struct buffer stop; /* what it adds to x-shovelled, as fields */
    struct flow *flow;  /* NULL until its ends on this broker are set up */
    struct error down;  /* why they are not */
    struct timer retry;
    struct bus_task task;
};

static bool is_local(const struct shovel_end *end)
{
    return amqp_uris_are_local(&end->uris);
}

/* Messages */

/* Calls `put` with each of the names that tell where it shovels from and to. */
static void describe(const struct shovel_settings *settings, void (*put)(void *, const char *, struct slice),
                     void *out)
{
    const struct shovel_end *source = &settings->source, *destination = &settings->destination;
    const struct {
        const char *name;
        struct slice value;
    } facts[] = {
        {"src-uri", source->uris.items[0].shown},
        {"dest-uri", destination->uris.items[0].shown},
        {"src-queue", source->queue},
        {"dest-queue", destination->queue},
        {"src-exchange", source->exchange},
        {"dest-exchange", destination->exchange},
        {"src-exchange-key", source->key},
        {"dest-exchange-key", destination->key},
    };
    for (size_t i = 0; i < count_of(facts); i++) {
        if (facts[i].value.data)
            put(out, facts[i].name, facts[i].value);
    }
}

static void put_field(void *fields, const char *name, struct slice value)
{
    fields_add_text(fields, name, value);
}

static void describe_stop(struct shovel *shovel)
{
    const struct definition *definition = shovel->definition;
    fields_add_text(&shovel->stop, "shovelled-by", identity_name(definition->bus->broker));
    fields_add_text(&shovel->stop, "shovel-type", SLICE("dynamic"));
    fields_add_text(&shovel->stop, "shovel-name", definition->name);
    fields_add_text(&shovel->stop, "shovel-vhost", definition->vhost->name);
    describe(&shovel->settings, put_field, &shovel->stop);
}

static struct message *amend(void *context, struct message *message)
{
    const struct shovel *shovel = context;
    struct properties properties;
    properties_decode(message_properties(message), &properties);
    struct properties_reader changes = properties_read(buffer_slice(&shovel->settings.properties));
    enum property property;
    for (struct slice value; properties_next(&changes, &property, &value);)
        properties_set(&properties, property, value);

    struct buffer traced = {0};
    struct buffer timed = {0};
    if (shovel->settings.adds_headers) {
        trail_extend(&traced, properties.values[PROPERTY_HEADERS], "x-shovelled",
                     buffer_slice(&shovel->stop));
        properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&traced));
    }
    if (shovel->settings.adds_timestamp) {
        fields_put_all_but(&timed, properties.values[PROPERTY_HEADERS], SLICE("x-shovelled-timestamp"));
        fields_add_integer(&timed, "x-shovelled-timestamp",
                           broker_now(shovel->definition->bus->broker) / 1000);
        properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&timed));
    }
    struct message *amended =
        message_rewrite(message, message_exchange(message), message_key(message), &properties);
    buffer_free(&traced);
    buffer_free(&timed);
    return amended;
}

/* Its ends on this broker */

static void provide_queue(struct site *site, const struct shovel_end *end)
{
    if (!end->predeclared)
        site_ensure_queue(
            site, (struct queue_declaration){end->queue, buffer_slice(&end->queue_fields), .durable = true});
    if (!site->error.kind)
        queue_locate(&site->near, end->queue, &site->error);
}

/* The queue goes with the shovel, and outlasts a restart with what is in it. */
static void tap_exchange(struct site *site, const struct shovel_end *source, struct slice queue)
{
    struct buffer arguments = {0};
    fields_add_text(&arguments, "x-queue-type", SLICE("classic"));
    if (!site->error.kind && exchange_check_not_default(source->exchange, &site->error))
        exchange_require(&site->near, source->exchange, &site->error);
    site_ensure_queue(site, (struct queue_declaration){queue, buffer_slice(&arguments), .durable = true,
                                                       .auto_delete = true});
    site_bind(site, (struct binding_declaration){source->exchange, queue, .key = source->key});
    buffer_free(&arguments);
}

static bool prepare_source(struct shovel *shovel, struct slice queue, int64_t *limit, struct error *error)
{
    const struct shovel_end *source = &shovel->settings.source;
    struct site site;
    site_enter(&site, shovel->definition->bus->broker, shovel_end_vhost(source));
    if (source->queue.data)
        provide_queue(&site, source);
    else
        tap_exchange(&site, source, queue);
    if (!site.error.kind && *limit == AMQP_SOURCE_QUEUE_LENGTH)
        *limit = (int64_t)queue_ready_count(queue_find(site.near.vhost, queue));
    return site_leave(&site, error);
}

static bool prepare_destination(struct shovel *shovel, struct error *error)
{
    const struct shovel_end *destination = &shovel->settings.destination;
    struct site site;
    site_enter(&site, shovel->definition->bus->broker, shovel_end_vhost(destination));
    if (destination->queue.data)
        provide_queue(&site, destination);
    return site_leave(&site, error);
}

/* The flow */

static void put_if_given(json_t *object, const char *name, struct slice text)
{
    if (text.data)
        json_put_text(object, name, text);
}

/* `*inner` is where the members that only a source or only a sink has go. */
static json_t *describe_end(const struct shovel *shovel, const struct shovel_end *end, const char *uri,
                            json_t **inner)
{
    json_t *outer;
    if (is_local(end)) {
        outer = *inner = json_pack("{so}", "vhost", json_of_slice(shovel_end_vhost(end)));
    } else {
        outer = rabbit_far_end(shovel->definition->value, uri, inner);
        json_put_boolean(*inner, "declare", !end->predeclared);
        json_object_set(*inner, "arguments", end->queue_arguments);
    }
    put_if_given(*inner, "queue", end->queue);
    put_if_given(*inner, "exchange", end->exchange);
    put_if_given(*inner, "routing_key", end->key);
    return outer;
}

static json_t *describe_route(const struct shovel *shovel, struct slice local_queue)
{
    const struct shovel_settings *settings = &shovel->settings;
    json_t *source, *sink;
    json_t *route = json_pack("{so so}", "from", describe_end(shovel, &settings->source, "src-uri", &source),
                              "to", describe_end(shovel, &settings->destination, "dest-uri", &sink));
    if (is_local(&settings->source)) {
        json_object_del(source, "exchange");
        json_object_del(source, "routing_key");
        json_put_text(source, "queue", local_queue);
    } else {
        rabbit_put_prefetch(source, settings->prefetch);
    }
    json_object_set(source, "consumer_arguments", settings->consumer_arguments);
    if (!settings->destination.queue.data)
        json_put_boolean(sink, "mandatory", false);
    return route;
}

static void remove_itself(struct bus_task *task)
{
    struct definition *definition = container_of(task, struct shovel, task)->definition;
    definition_log(definition, LOG_INFO, "it has moved all that it was to, and is deleted");
    definition_delete(definition);
}

static void finish(void *context)
{
    struct shovel *shovel = context;
    bus_post(shovel->definition->bus, &shovel->task, remove_itself);
}

static bool open_flow(struct shovel *shovel, struct slice local_queue, struct error *error)
{
    const struct shovel_settings *settings = &shovel->settings;
    bool is_near = is_local(&settings->source);
    int64_t limit = settings->delete_after;
    if ((is_local(&settings->destination) && !prepare_destination(shovel, error)) ||
        (is_near && !prepare_source(shovel, local_queue, &limit, error)))
        return false;
    if (limit == 0) {
        finish(shovel);
        return true;
    }
    bool amends = settings->adds_headers || settings->adds_timestamp || settings->properties.length;
    struct flow_plan plan = {shovel->definition, describe_route(shovel, local_queue),
                             .limit = is_near && limit > 0 ? (uint64_t)limit : 0,
                             .hooks = {amends ? amend : NULL, finish}, .context = shovel};
    shovel->flow = flow_open(&plan, error);
    json_decref(plan.route);
    /* A source on another broker counts for itself, since what a lost connection had brought comes again. */
    if (shovel->flow && !is_near)
        amqp_source_set_hooks(flow_source(shovel->flow),
                              &(struct amqp_source_hooks){shovel, .finished = finish, .limit = limit});
    return shovel->flow != NULL;
}

static void on_retry(struct timer *timer);

static void set_up(struct bus_task *task)
{
    struct shovel *shovel = container_of(task, struct shovel, task);
    const struct definition *definition = shovel->definition;
    struct buffer queue = {0};
    if (shovel->settings.source.queue.data) {
        buffer_append(&queue, shovel->settings.source.queue);
    } else {
        buffer_printf(&queue, "shovel: %.*s:%.*s", SLICE_ARGS(definition->vhost->name),
                      SLICE_ARGS(definition->name));
        rabbit_fit_name(&queue);
    }
    struct error error = {0};
    if (!open_flow(shovel, buffer_slice(&queue), &error)) {
        struct timers *timers = &definition->bus->loop->timers;
        if (!shovel->down.kind)
            definition_log(definition, LOG_WARNING, "it waits to start: %s", error.text);
        timer_start(timers, &shovel->retry, timers->now + RETRY_MS, on_retry);
    }
    shovel->down = error;
    buffer_free(&queue);
}

static void on_retry(struct timer *timer)
{
    struct shovel *shovel = container_of(timer, struct shovel, retry);
    bus_post(shovel->definition->bus, &shovel->task, set_up);
}

/* The kind */

static void note_end(const struct shovel_end *end, enum use use, struct needs *needs)
{
    bool has_secret = end->uris.items[0].password.data;
    if (!is_local(end) || has_secret || end->queue_fields.length || !(end->queue.data || end->exchange.data))
        needs->reaches_outside = true;
    else if (end->queue.data)
        needs_add_queue(needs, use, end->queue);
    else
        needs_add_exchange(needs, use, end->exchange,
                           use == USE_READ && !end->key.data ? SLICE("") : end->key);
    needs_add_vhost(needs, shovel_end_vhost(end));
}

/* Arguments, a user-id, and a message's own exchange can each reach past what permissions were checked for.
 */
static bool check(const json_t *value, struct needs *needs, struct error *error)
{
    struct shovel_settings settings;
    bool sound = shovel_settings_read(&settings, value, error);
    if (sound) {
        needs->provides_itself = true;
        needs->reaches_outside = settings.properties.length &&
                                 properties_get(buffer_slice(&settings.properties), PROPERTY_USER_ID).data;
        note_end(&settings.source, USE_READ, needs);
        note_end(&settings.destination, USE_WRITE, needs);
    }
    shovel_settings_free(&settings);
    return sound;
}

static bool start(struct definition *definition, struct error *error)
{
    struct shovel *shovel = definition->instance = memory_new(struct shovel);
    shovel->definition = definition;
    shovel_settings_read(&shovel->settings, definition->value, error);
    describe_stop(shovel);
    set_up(&shovel->task);
    return true;
}

static void stop(struct definition *definition)
{
    struct shovel *shovel = definition->instance;
    if (shovel->flow)
        flow_close(shovel->flow);
    bus_cancel(&shovel->task);
    timer_stop(&definition->bus->loop->timers, &shovel->retry);
    shovel_settings_free(&shovel->settings);
    buffer_free(&shovel->stop);
    free(shovel);
}

/* The API writes src_queue where parameters and headers have src-queue. */
static void put_member(void *status, const char *name, struct slice value)
{
    char key[32] = "";
    for (size_t i = 0; name[i]; i++)
        key[i] = (char)(name[i] == '-' ? '_' : name[i]);
    json_put_text(status, key, value);
}

static void put_status(const struct definition *definition, json_t *status)
{
    const struct shovel *shovel = definition->instance;
    json_put_string(status, "type", "dynamic");
    json_put_string(status, "src_protocol", "amqp091");
    json_put_string(status, "dest_protocol", "amqp091");
    describe(&shovel->settings, put_member, status);
    rabbit_put_status(status, shovel->flow, &shovel->down,
                      &(struct rabbit_words){"state", "terminated", "reason"});
}

const struct bus_kind shovel_kind = {
    .name = "shovel",
    .plural = "shovels",
    .secrets = " src-uri dest-uri ",
    .check = check,
    .start = start,
    .stop = stop,
    .status = put_status,
};
