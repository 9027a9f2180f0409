#include "bus/link/federation_link.h"

#include <inttypes.h>

#include "base/hash.h"
#include "bus/link/amqp_source.h"
#include "bus/link/rabbit_settings.h"
#include "bus/route/flow.h"
#include "core/identity.h"
#include "core/routing/exchange_type.h"

enum { RETRY_MS = 1000 };

static struct bus *bus_of_link(const struct federation_link *link)
{
    return link->definition->bus;
}

static const struct amqp_uri *uri_of(const struct federation_link *link)
{
    return link->far ? amqp_client_uri(link->far) : &link->upstream.uris.items[0];
}

static struct slice upstream_vhost(const struct federation_link *link)
{
    return uri_of(link)->vhost;
}

/* Setting up the upstream */

static void stop_mirroring(struct federation_link *link)
{
    link->is_mirroring = false;
    mirror_clear(&link->mirror);
    slice_free(&link->own_name);
}

/* It goes with the queue. Of the special type, it spares the link the messages that would be dropped here. */
static void raise_collector(struct federation_link *link, struct site *site, struct slice name)
{
    struct buffer arguments = {0};
    fields_add_text(&arguments, "x-internal-purpose", SLICE("federation"));
    fields_add_integer(&arguments, "x-max-hops", link->upstream.max_hops);
    fields_add_text(&arguments, "x-downstream-name", link->mirror.here.broker);
    fields_add_text(&arguments, "x-downstream-vhost", link->mirror.here.vhost);
    const struct exchange_type *type =
        link->has_plain_collector ? &fanout_exchange_type : &federation_exchange_type;
    site_declare_exchange(site, (struct exchange_declaration){name, slice_of_string(type->name),
                                                              buffer_slice(&arguments), .durable = true,
                                                              .auto_delete = true, .internal = true});
    buffer_free(&arguments);
    site_bind(site, (struct binding_declaration){name, .destination = buffer_slice(&link->queue)});
    mirror_send_all(&link->mirror, site, name);
}

/* AMQP cannot list bindings, so those that have gone meanwhile are shed by making the collector anew.
 * A second one stands in for that moment, and so no message is missed, wherever this is cut short. */
static void prepare(void *context, struct site *site)
{
    struct federation_link *link = context;
    const struct exchange *exchange = link->exchange;
    struct slice spare = buffer_slice(&link->collectors[0]);
    struct slice collector = buffer_slice(&link->collectors[1]);
    link->own_name = slice_copy(identity_name(exchange->vhost->broker));
    link->mirror.here = (struct stop){link->own_name, exchange->vhost->name};
    link->mirror.there =
        (struct stop){site->far ? site->far->far_name : link->own_name, upstream_vhost(link)};
    mirror_fill(&link->mirror, exchange);

    site_ensure_exchange(
        site, (struct exchange_declaration){link->mirror.exchange, slice_of_string(exchange->type->name),
                                            exchange->arguments, .durable = exchange->durable});
    site_ensure_queue(site, (struct queue_declaration){buffer_slice(&link->queue),
                                                       buffer_slice(&link->upstream.queue_arguments),
                                                       .durable = true});
    raise_collector(link, site, spare);
    site_delete_exchange(site, collector);
    raise_collector(link, site, collector);
    site_delete_exchange(site, spare);
    link->is_mirroring = true;
}

/* Messages */

static struct message *amend(void *context, struct message *message, bool redelivered)
{
    const struct federation_link *link = context;
    struct properties properties;
    properties_decode(message_properties(message), &properties);
    struct slice headers = properties.values[PROPERTY_HEADERS];
    if (!trail_may_lead_to(trail_find(headers, TRAIL_OF_MESSAGE), link->mirror.here, link->upstream.max_hops))
        return NULL;

    struct buffer stop = {0};
    struct buffer extended = {0};
    fields_add_text(&stop, "uri", uri_of(link)->shown);
    fields_add_text(&stop, "exchange", link->mirror.exchange);
    fields_put_name(&stop, SLICE("redelivered"));
    fields_put_boolean(&stop, redelivered);
    trail_put_stop(&stop, link->mirror.there);
    trail_extend(&extended, headers, TRAIL_OF_MESSAGE, buffer_slice(&stop));
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&extended));
    if (!link->upstream.trusts_user_id)
        properties_remove(&properties, PROPERTY_USER_ID);
    struct message *amended =
        message_rewrite(message, link->exchange->name, message_key(message), &properties);
    buffer_free(&stop);
    buffer_free(&extended);
    return amended;
}

static struct message *amend_local(void *context, struct message *message)
{
    return amend(context, message, false);
}

/* Takes over the reference to `from`. */
static void open_flow(struct federation_link *link, json_t *from, struct flow_hooks hooks)
{
    json_t *route = json_pack("{so s{so sb}}", "from", from, "to", "exchange",
                              json_of_slice(link->exchange->name), "mandatory", false);
    link->flow =
        flow_open(&(struct flow_plan){link->definition, route, .hooks = hooks, .context = link}, &link->down);
    json_decref(route);
}

static void close_flow(struct federation_link *link)
{
    if (link->flow)
        flow_close(link->flow);
    link->flow = NULL;
    link->far = NULL;
    stop_mirroring(link);
}

/* An upstream on another broker */

static void attend(struct bus_task *task);

static void on_caught_up(void *context)
{
    struct federation_link *link = context;
    bus_post(bus_of_link(link), &link->task, attend);
}

static void on_lost(void *context, const struct amqp_fault *fault)
{
    struct federation_link *link = context;
    stop_mirroring(link);
    /* RabbitMQ has the type only with its federation plugin. Its releases refuse it with different codes. */
    if (fault->method == AMQP_EXCHANGE_DECLARE &&
        (fault->code == AMQP_COMMAND_INVALID || fault->code == AMQP_PRECONDITION_FAILED))
        link->has_plain_collector = !link->has_plain_collector;
}

static void start_far(struct federation_link *link)
{
    json_t *amqp;
    json_t *from = rabbit_far_end(link->value, "uri", &amqp);
    json_put_text(amqp, "queue", buffer_slice(&link->queue));
    rabbit_put_prefetch(amqp, link->upstream.prefetch);
    open_flow(link, from, (struct flow_hooks){0});
    if (!link->flow)
        return;
    amqp_source_set_hooks(flow_source(link->flow),
                          &(struct amqp_source_hooks){link, prepare, on_caught_up, on_lost, .amend = amend});
    link->far = amqp_source_client(flow_source(link->flow));
    amqp_uris_default_vhost(&link->far->uris, link->exchange->vhost->name);
}

/* An upstream on this broker */

static void on_retry(struct timer *timer)
{
    federation_link_restart(container_of(timer, struct federation_link, retry));
}

static bool leave_near(struct federation_link *link, struct site *site)
{
    struct timers *timers = &bus_of_link(link)->loop->timers;
    bool was_down = link->down.kind;
    if (site_leave(site, &link->down))
        return true;
    if (!was_down)
        definition_log(link->definition, LOG_WARNING, "exchange '%.*s' is not federated: %s",
                       SLICE_ARGS(link->exchange->name), link->down.text);
    close_flow(link);
    timer_start(timers, &link->retry, timers->now + RETRY_MS, on_retry);
    return false;
}

static void start_near(struct federation_link *link)
{
    struct site site;
    site_enter(&site, bus_of_link(link)->broker, upstream_vhost(link));
    /* Unbinding upstream can delete auto-delete exchanges in a chain, which must not reach this one. */
    if (site.near.vhost == link->exchange->vhost &&
        (link->exchange->auto_delete || slice_equal(link->mirror.exchange, link->exchange->name)))
        error_format(
            &site.error, ERROR_INVALID,
            "within one vhost, it must not be auto-delete and its upstream must be another exchange");
    prepare(link, &site);
    if (leave_near(link, &site))
        open_flow(link,
                  json_pack("{so so}", "queue", json_of_slice(buffer_slice(&link->queue)), "vhost",
                            json_of_slice(upstream_vhost(link))),
                  (struct flow_hooks){.amend = amend_local});
}

/* Changes */

static void send_changes(struct federation_link *link)
{
    struct site site = {.far = link->far};
    if (!link->far)
        site_enter(&site, bus_of_link(link)->broker, upstream_vhost(link));
    mirror_send_changes(&link->mirror, &site, buffer_slice(&link->collectors[1]));
    if (!link->far)
        leave_near(link, &site);
}

/* Changes wait for the answers to earlier ones, and meanwhile many cancel each other out. */
static void attend(struct bus_task *task)
{
    struct federation_link *link = container_of(task, struct federation_link, task);
    if (link->must_start) {
        link->must_start = false;
        close_flow(link);
        (amqp_uris_are_local(&link->upstream.uris) ? start_near : start_far)(link);
    } else if (link->is_mirroring && !(link->far && link->far->requests.count)) {
        send_changes(link);
    }
}

void federation_link_restart(struct federation_link *link)
{
    link->must_start = true;
    bus_post(bus_of_link(link), &link->task, attend);
}

void federation_link_note_binding(struct federation_link *link, const struct binding *binding, bool added)
{
    if (!link->is_mirroring)
        return;
    mirror_note(&link->mirror, binding, added);
    bus_post(bus_of_link(link), &link->task, attend);
}

void federation_link_note_removal(struct federation_link *link, const struct exchange *exchange)
{
    if (link->is_mirroring && !link->far && slice_equal(exchange->vhost->name, upstream_vhost(link)) &&
        (slice_equal(exchange->name, link->mirror.exchange) ||
         slice_equal(exchange->name, buffer_slice(&link->collectors[1]))))
        federation_link_restart(link);
}

/* The queue is named after the broker's identity, since two brokers may be given one cluster name. */
static void choose_names(struct federation_link *link)
{
    const struct exchange *exchange = link->exchange;
    link->mirror.exchange = link->upstream.exchange.length ? link->upstream.exchange : exchange->name;
    buffer_printf(&link->queue, "federation: %.*s -> %.*s:%.*s:%.*s", SLICE_ARGS(link->mirror.exchange),
                  SLICE_ARGS(identity_of(exchange->vhost->broker)), SLICE_ARGS(exchange->vhost->name),
                  SLICE_ARGS(exchange->name));
    rabbit_fit_name(&link->queue);
    for (size_t i = 0; i < count_of(link->collectors); i++)
        buffer_printf(&link->collectors[i], "%.*s %c", SLICE_ARGS(buffer_slice(&link->queue)), "AB"[i]);
    uint64_t hash = hash_bytes(link->definition->name, hash_bytes(buffer_slice(&link->queue), 0));
    snprintf(link->id, sizeof link->id, "%08" PRIx32, (uint32_t)hash);
}

struct federation_link *federation_link_open(struct definition *definition, struct exchange *exchange,
                                             json_t *value)
{
    struct federation_link *link = memory_alloc(sizeof *link);
    *link = (struct federation_link){.definition = definition, .exchange = exchange, .value = value};
    struct error unused;
    upstream_read(&link->upstream, value, &unused);
    amqp_uris_default_vhost(&link->upstream.uris, exchange->vhost->name);
    link->mirror.max_hops = link->upstream.max_hops;
    choose_names(link);
    federation_link_restart(link);
    return link;
}

void federation_link_close(struct federation_link *link)
{
    close_flow(link);
    bus_cancel(&link->task);
    timer_stop(&bus_of_link(link)->loop->timers, &link->retry);
    upstream_free(&link->upstream);
    buffer_free(&link->queue);
    for (size_t i = 0; i < count_of(link->collectors); i++)
        buffer_free(&link->collectors[i]);
    json_decref(link->value);
    free(link);
}

json_t *federation_link_status(const struct federation_link *link)
{
    json_t *status = json_pack("{ss}", "type", "exchange");
    json_put_string(status, "id", link->id);
    json_put_text(status, "vhost", link->exchange->vhost->name);
    json_put_text(status, "exchange", link->exchange->name);
    json_put_text(status, "upstream", link->definition->name);
    json_put_text(status, "upstream_exchange", link->mirror.exchange);
    json_put_text(status, "upstream_queue", buffer_slice(&link->queue));
    json_put_text(status, "uri", uri_of(link)->shown);
    rabbit_put_status(status, link->must_start ? NULL : link->flow, &link->down,
                      &(struct rabbit_words){"status", "error", "error"});
    return status;
}
