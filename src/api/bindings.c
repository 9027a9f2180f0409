/* A path names a binding by its two ends and a "properties key", which stands for its key and arguments. */
#include <ctype.h>
#include <inttypes.h>

#include "api/exchanges.h"
#include "api/listing.h"
#include "api/queues.h"
#include "api/topology.h"

/* A longer list is found by a walk over all bindings, which can be spread over turns. */
enum { AT_ONCE_MAX = 500 };

/* Sorting holds all the rows in memory. */
enum { SORTED_MAX = 500000 };

static void percent_encode(struct buffer *out, struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        if (isalnum(byte) || byte == '.' || byte == '-' || byte == '_')
            buffer_u8(out, byte);
        else
            buffer_printf(out, "%%%02X", byte);
    }
}

static struct buffer properties_key(const struct binding_declaration *binding)
{
    struct buffer key = {0};
    percent_encode(&key, binding->key);
    if (binding->arguments.length || binding->slashed_key)
        buffer_printf(&key, "~%" PRIx64, hash_bytes(binding->arguments, binding->slashed_key));
    else if (!key.length)
        buffer_u8(&key, '~');
    return key;
}

static json_t *describe(const struct vhost *vhost, const struct binding_declaration *binding)
{
    json_t *row = topology_of_binding(vhost, binding);
    struct buffer key = properties_key(binding);
    json_put_text(row, "properties_key", buffer_slice(&key));
    buffer_free(&key);
    return row;
}

/* Whether it has the ends that the path names, as far as that names any. */
static bool is_wanted(const struct call *call, const struct binding_declaration *binding)
{
    struct slice source = exchanges_name(call, "source");
    struct slice exchange = exchanges_name(call, "destination");
    struct slice queue = call_parameter(call, "name");
    return (!source.data || slice_equal(source, binding->source)) &&
           (!exchange.data || (binding->to_exchange && slice_equal(exchange, binding->destination))) &&
           (!queue.data || (!binding->to_exchange && slice_equal(queue, binding->destination)));
}

static const struct vhost *vhost_of_binding(const void *binding)
{
    return ((const struct binding *)binding)->source->vhost;
}

static void describe_binding(struct call *call, void *binding, json_t *rows)
{
    struct binding_declaration declaration = topology_declaration_of(binding);
    if (is_wanted(call, &declaration))
        json_array_append_new(rows, describe(vhost_of_binding(binding), &declaration));
}

/* Every queue is as good as bound to the default exchange. */
static void describe_implicit(struct call *call, void *queue, json_t *rows)
{
    struct binding_declaration declaration = {.destination = queue_name(queue), .key = queue_name(queue)};
    if (is_wanted(call, &declaration))
        json_array_append_new(rows, describe(((const struct queue *)queue)->vhost, &declaration));
}

static bool list_bindings(struct call *call, struct error *error)
{
    static const struct listing_kind implicit = {offsetof(struct queue, listed), queues_listed_in,
                                                 .describe = describe_implicit};
    static const struct listing_kind explicit = {offsetof(struct binding, listed), vhost_of_binding,
                                                 .describe = describe_binding};
    const struct listing_source sources[] = {{&implicit, &call->broker->all_queues},
                                             {&explicit, &call->broker->all_bindings}};
    if (call_query(call, "sort").length &&
        call->broker->binding_count + call->broker->queue_count > SORTED_MAX)
        return error_set(error, ERROR_LIMIT, "more than %d bindings cannot be sorted; leave out sort",
                         SORTED_MAX);
    return listing_answer(call, sources, count_of(sources), error);
}

/* Adds to `rows`, whose reference it takes over. */
static bool list_from(struct call *call, const struct list *bindings, size_t link_offset, json_t *rows,
                      struct error *error)
{
    size_t count = 0;
    for (const struct link *link = bindings->ring.next; link != &bindings->ring; link = link->next) {
        if (++count > AT_ONCE_MAX) {
            json_decref(rows);
            return list_bindings(call, error);
        }
        describe_binding(call, list_object(bindings, link, link_offset), rows);
    }
    return listing_answer_rows(call, rows, error);
}

static bool list_of_source(struct call *call, struct error *error)
{
    const struct exchange *source = exchanges_require(call, "source", error);
    return source &&
           (source->name.length
                ? list_from(call, &source->bindings, offsetof(struct binding, in_source), json_array(), error)
                : list_bindings(call, error));
}

/* Those that lead to the destination that the path names. */
static const struct list *require_incoming(const struct call *call, struct error *error)
{
    if (call_parameter(call, "name").data) {
        const struct queue *queue = queues_require(call, error);
        return queue ? &queue->bindings : NULL;
    }
    const struct exchange *exchange = exchanges_require(call, "destination", error);
    return exchange ? &exchange->incoming : NULL;
}

static bool list_of_destination(struct call *call, struct error *error)
{
    const struct list *incoming = require_incoming(call, error);
    if (!incoming)
        return false;
    json_t *rows = json_array();
    if (call_parameter(call, "name").data)
        describe_implicit(call, queues_require(call, error), rows);
    return list_from(call, incoming, offsetof(struct binding, in_destination), rows, error);
}

static bool require_binding(struct call *call, struct binding_declaration *found, struct error *error)
{
    const struct list *incoming = require_incoming(call, error);
    if (!incoming)
        return false;
    struct slice wanted = call_parameter(call, "key");
    list_each (binding, incoming, struct binding, in_destination) {
        *found = topology_declaration_of(binding);
        struct buffer key = is_wanted(call, found) ? properties_key(found) : (struct buffer){0};
        bool matches = key.length && slice_equal(buffer_slice(&key), wanted);
        buffer_free(&key);
        if (matches)
            return true;
    }
    return error_set(error, ERROR_NOT_FOUND, "no binding between these two has the properties_key '%.*s'",
                     SLICE_ARGS(wanted));
}

static bool get_binding(struct call *call, struct error *error)
{
    struct binding_declaration binding;
    return require_binding(call, &binding, error) &&
           listing_answer_one(call, describe(call->vhost, &binding));
}

static bool delete_binding(struct call *call, struct error *error)
{
    struct binding_declaration binding;
    return require_binding(call, &binding, error) && binding_delete(&call->client, &binding, error) &&
           call_done(call);
}

/* It is relative to the path of the request, which ends with the destination. */
static void add_location(struct call *call, const struct binding *binding)
{
    struct binding_declaration declaration = topology_declaration_of(binding);
    struct buffer key = properties_key(&declaration);
    struct buffer location = {0};
    percent_encode(&location, declaration.destination);
    buffer_u8(&location, '/');
    for (size_t i = 0; i < key.length; i++)
        buffer_append(&location, key.data[i] == '%' ? SLICE("%25") : slice_of(&key.data[i], 1));
    call_add_header(call, "Location", buffer_slice(&location));
    buffer_free(&location);
    buffer_free(&key);
}

static bool post_binding(struct call *call, struct error *error)
{
    struct binding_declaration binding = {.source = exchanges_name(call, "source"),
                                          .destination = call_parameter(call, "name")};
    binding.to_exchange = !binding.destination.data;
    if (binding.to_exchange)
        binding.destination = exchanges_name(call, "destination");
    const json_t *body = call_body(call, error);
    struct buffer store = {0};
    bool declared = body && topology_read_binding(body, &binding, &store, error) &&
                    binding_declare(&call->client, &binding, error);
    if (declared)
        add_location(call, binding_find(call->vhost, &binding));
    buffer_free(&store);
    return declared && call_stored(call, true);
}

#define TO_QUEUE "/api/bindings/{vhost}/e/{source}/q/{name}"
#define TO_EXCHANGE "/api/bindings/{vhost}/e/{source}/e/{destination}"

const struct route binding_routes[] = {
    {"GET", "/api/bindings", ROUTE_MANAGEMENT, ROUTE_BROKER, list_bindings},
    {"GET", "/api/bindings/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_bindings},
    {"GET", "/api/queues/{vhost}/{name}/bindings", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_of_destination},
    {"GET", "/api/exchanges/{vhost}/{source}/bindings/source", ROUTE_MANAGEMENT, ROUTE_AT_VHOST,
     list_of_source},
    {"GET", "/api/exchanges/{vhost}/{destination}/bindings/destination", ROUTE_MANAGEMENT, ROUTE_AT_VHOST,
     list_of_destination},
    {"GET", TO_QUEUE, ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_of_destination},
    {"POST", TO_QUEUE, ROUTE_MANAGEMENT, ROUTE_IN_VHOST, post_binding},
    {"GET", TO_QUEUE "/{key}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_binding},
    {"DELETE", TO_QUEUE "/{key}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, delete_binding},
    {"GET", TO_EXCHANGE, ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_of_destination},
    {"POST", TO_EXCHANGE, ROUTE_MANAGEMENT, ROUTE_IN_VHOST, post_binding},
    {"GET", TO_EXCHANGE "/{key}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_binding},
    {"DELETE", TO_EXCHANGE "/{key}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, delete_binding},
    {0},
};
