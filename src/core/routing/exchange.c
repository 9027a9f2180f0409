#include "core/routing/exchange.h"

#include <stdio.h>

#include "core/policy/policy.h"
#include "core/routing/exchange_type.h"

/* These numbers are stored. */
enum { STORED_AUTO_DELETE = 1 << 0, STORED_INTERNAL = 1 << 1 };

#define ALTERNATE "alternate-exchange"

struct exchange *exchange_find(const struct vhost *vhost, struct slice name)
{
    return map_find(&vhost->exchanges, name, struct exchange, name);
}

struct exchange *exchange_require(const struct client *client, struct slice name, struct error *error)
{
    struct exchange *exchange = exchange_find(client->vhost, name);
    if (unlikely(!exchange))
        error_format(error, ERROR_NOT_FOUND, "no exchange '%.*s' in vhost '%.*s'", SLICE_ARGS(name),
                     SLICE_ARGS(client->vhost->name));
    return exchange;
}

bool exchange_check_not_default(struct slice name, struct error *error)
{
    return name.length || error_set(error, ERROR_DENIED, "operation not permitted on the default exchange");
}

static bool is_reserved(struct slice name)
{
    return slice_starts_with(name, SLICE("amq."));
}

static void release(struct exchange *exchange)
{
    map_free(&exchange->bindings_by_identity);
    slice_free(&exchange->name);
    slice_free(&exchange->arguments);
    free(exchange);
}

static bool configure(struct exchange *exchange, struct slice type_name, struct error *error)
{
    exchange->type = exchange->name.length ? exchange_type_require(type_name, error) : &default_exchange_type;
    exchange->routes_as = exchange->type;
    if (!exchange->type ||
        !exchange_text_argument(exchange->arguments, ALTERNATE, &exchange->alternate, error))
        return false;
    exchange->has_alternate = exchange->alternate.data != NULL;
    return !exchange->type->configure || exchange->type->configure(exchange, error);
}

/* Logs nothing. */
static struct exchange *create(struct vhost *vhost, const struct exchange_declaration *declaration,
                               struct error *error)
{
    struct exchange *exchange = memory_new(struct exchange);
    exchange->object.type = &exchange_object_type;
    exchange->vhost = vhost;
    exchange->name = slice_copy(declaration->name);
    exchange->arguments = slice_copy(declaration->arguments);
    exchange->durable = declaration->durable;
    exchange->auto_delete = declaration->auto_delete;
    exchange->internal = declaration->internal;
    exchange->bindings_by_identity.seed = vhost->broker->hash_seed;
    list_init(&exchange->bindings);
    list_init(&exchange->incoming);
    if (!configure(exchange, declaration->type, error)) {
        release(exchange);
        return NULL;
    }
    map_add(&vhost->exchanges, &exchange->name);
    roster_add(&vhost->broker->all_exchanges, &exchange->listed);
    vhost->broker->exchange_count++;
    return exchange;
}

bool exchange_create(struct vhost *vhost, const struct exchange_declaration *declaration, struct error *error)
{
    struct exchange *exchange = create(vhost, declaration, error);
    if (!exchange)
        return false;
    policy_link_exchange(exchange);
    if (exchange->durable)
        object_persist(vhost->broker, &exchange->object);
    return true;
}

static bool inequivalent(const struct exchange *exchange, const char *what, const char *received,
                         const char *current, struct error *error)
{
    return error_set(
        error, ERROR_CONFLICT,
        "inequivalent arg '%s' for exchange '%.*s' in vhost '%.*s': received %s but current is %s", what,
        SLICE_ARGS(exchange->name), SLICE_ARGS(exchange->vhost->name), received, current);
}

static bool check_flag(const struct exchange *exchange, const char *what, bool received, bool current,
                       struct error *error)
{
    return received == current || inequivalent(exchange, what, received ? "'true'" : "'false'",
                                               current ? "'true'" : "'false'", error);
}

/* In RabbitMQ's words, which some clients parse. Text with no data is absent. */
static void quote(struct slice text, struct slice other, char *out, size_t size)
{
    if (!text.data)
        snprintf(out, size, "none");
    else
        snprintf(out, size, other.data ? "'%.*s'" : "the value '%.*s' of type 'longstr'", SLICE_ARGS(text));
}

static bool check_text(const struct exchange *exchange, const char *what, struct slice received,
                       struct slice current, struct error *error)
{
    if (received.data && current.data ? slice_equal(received, current) : received.data == current.data)
        return true;
    char received_text[300];
    char current_text[300];
    quote(received, current, received_text, sizeof received_text);
    quote(current, received, current_text, sizeof current_text);
    return inequivalent(exchange, what, received_text, current_text, error);
}

static bool check_equivalent(const struct exchange *exchange, const struct exchange_declaration *declaration,
                             struct error *error)
{
    struct slice alternate, current;
    return exchange_type_require(declaration->type, error) &&
           check_text(exchange, "type", declaration->type, slice_of_string(exchange->type->name), error) &&
           check_flag(exchange, "durable", declaration->durable, exchange->durable, error) &&
           check_flag(exchange, "auto_delete", declaration->auto_delete, exchange->auto_delete, error) &&
           check_flag(exchange, "internal", declaration->internal, exchange->internal, error) &&
           exchange_text_argument(declaration->arguments, ALTERNATE, &alternate, error) &&
           exchange_text_argument(exchange->arguments, ALTERNATE, &current, error) &&
           check_text(exchange, ALTERNATE, alternate, current, error);
}

static bool check_limits(const struct broker *broker, const struct exchange_declaration *declaration,
                         struct error *error)
{
    if (declaration->name.length > MESSAGE_EXCHANGE_MAX)
        return error_set(error, ERROR_LIMIT, "the name of an exchange may take %d bytes at most, not %zu",
                         MESSAGE_EXCHANGE_MAX, declaration->name.length);
    if (declaration->arguments.length > ROUTING_ARGUMENTS_MAX)
        return error_set(error, ERROR_LIMIT,
                         "the arguments of an exchange may take %zu bytes at most, not %zu",
                         ROUTING_ARGUMENTS_MAX, declaration->arguments.length);
    if (broker->exchange_count >= broker->options.max_exchanges)
        return error_set(error, ERROR_LIMIT,
                         "cannot declare exchange '%.*s': the limit of %u exchanges is reached; "
                         "delete some, or raise --max-exchanges",
                         SLICE_ARGS(declaration->name), broker->options.max_exchanges);
    return true;
}

/* An alternate exchange takes what a binding to it would. */
static bool check_alternate(const struct client *client, const struct exchange_declaration *declaration,
                            struct error *error)
{
    struct slice alternate;
    if (!exchange_text_argument(declaration->arguments, ALTERNATE, &alternate, error))
        return error_prefix(error, "exchange '%.*s': ", SLICE_ARGS(declaration->name));
    return !alternate.data || (rights_check_exchange(client, RIGHT_READ, declaration->name, error) &&
                               rights_check_exchange(client, RIGHT_WRITE, alternate, error));
}

bool exchange_declare(struct client *client, const struct exchange_declaration *declaration,
                      struct error *error)
{
    struct slice name = declaration->name;
    if (!exchange_check_not_default(name, error) ||
        !rights_check_exchange(client, RIGHT_CONFIGURE, name, error))
        return false;
    const struct exchange *existing = exchange_find(client->vhost, name);
    if (existing)
        return check_equivalent(existing, declaration, error);
    if (is_reserved(name))
        return error_set(error, ERROR_DENIED, "exchange name '%.*s' contains reserved prefix 'amq.*'",
                         SLICE_ARGS(name));
    if (!check_alternate(client, declaration, error) || !check_limits(client->broker, declaration, error))
        return false;
    return exchange_create(client->vhost, declaration, error) ||
           error_prefix(error, "exchange '%.*s': ", SLICE_ARGS(name));
}

bool exchange_delete(struct client *client, struct slice name, bool if_unused, struct error *error)
{
    if (!exchange_check_not_default(name, error) ||
        !rights_check_exchange(client, RIGHT_CONFIGURE, name, error))
        return false;
    if (is_reserved(name))
        return error_set(error, ERROR_DENIED,
                         "deletion of system exchange '%.*s' in vhost '%.*s' not allowed", SLICE_ARGS(name),
                         SLICE_ARGS(client->vhost->name));
    struct exchange *exchange = exchange_find(client->vhost, name);
    if (!exchange)
        return true;
    if (if_unused && !list_empty(&exchange->bindings))
        return error_set(error, ERROR_CONFLICT, "exchange '%.*s' in vhost '%.*s' in use", SLICE_ARGS(name),
                         SLICE_ARGS(client->vhost->name));
    binding_delete_exchange(exchange);
    return true;
}

void exchange_create_standard(struct vhost *vhost)
{
    static const struct {
        const char *name, *type;
    } standard[] = {
        {"", "direct"},         {"amq.direct", "direct"},   {"amq.fanout", "fanout"},
        {"amq.topic", "topic"}, {"amq.headers", "headers"}, {"amq.match", "headers"},
    };
    for (size_t i = 0; i < count_of(standard); i++) {
        struct exchange_declaration declaration = {
            .name = slice_of_string(standard[i].name),
            .type = slice_of_string(standard[i].type),
            .durable = true,
        };
        struct error error;
        bool exists = exchange_find(vhost, declaration.name) || exchange_create(vhost, &declaration, &error);
        assert(exists);
    }
}

/* The description: a varint for the vhost's id, a byte of flags, and counted: name, type, arguments. */
static void describe(const struct object *object, struct buffer *out)
{
    const struct exchange *exchange = container_of(object, struct exchange, object);
    buffer_varint(out, exchange->vhost->object.id);
    buffer_u8(out,
              (exchange->auto_delete ? STORED_AUTO_DELETE : 0) | (exchange->internal ? STORED_INTERNAL : 0));
    buffer_counted(out, exchange->name);
    buffer_counted(out, slice_of_string(exchange->type->name));
    buffer_counted(out, exchange->arguments);
}

static struct object *restore(struct broker *broker, struct input *in)
{
    struct object *owner = object_find(broker, input_varint(in), OBJECT_VHOST);
    uint8_t flags = input_u8(in);
    struct exchange_declaration declaration = {
        .durable = true,
        .auto_delete = flags & STORED_AUTO_DELETE,
        .internal = flags & STORED_INTERNAL,
    };
    declaration.name = input_counted(in);
    declaration.type = input_counted(in);
    declaration.arguments = input_counted(in);
    if (!owner || !input_ok(in))
        return NULL;
    struct vhost *vhost = container_of(owner, struct vhost, object);
    struct error error;
    bool sound = fields_valid(declaration.arguments) && !exchange_find(vhost, declaration.name);
    struct exchange *exchange = sound ? create(vhost, &declaration, &error) : NULL;
    if (!exchange) {
        input_fail(in);
        return NULL;
    }
    return &exchange->object;
}

static void destroy(struct broker *broker, struct object *object)
{
    struct exchange *exchange = container_of(object, struct exchange, object);
    binding_destroy_all(broker, &exchange->incoming);
    list_each_safe (binding, &exchange->bindings, struct binding, in_source)
        binding_object_type.destroy(broker, &binding->object);
    if (broker->exchange_watcher)
        broker->exchange_watcher->removing(broker->exchange_watcher, exchange);
    link_remove(&exchange->doomed);
    object_forget(broker, object);
    map_remove(&exchange->vhost->exchanges, &exchange->name);
    roster_remove(&broker->all_exchanges, &exchange->listed);
    broker->exchange_count--;
    release(exchange);
}

const struct object_type exchange_object_type = {
    .kind = OBJECT_EXCHANGE,
    .describe = describe,
    .restore = restore,
    .destroy = destroy,
};
