#include "core/routing/binding.h"

#include "core/routing/exchange_type.h"

/* These numbers are stored. */
enum { STORED_TO_EXCHANGE = 1 << 0, STORED_SLASHED_KEY = 1 << 1, STORED_NO_LOCAL = 1 << 2 };

/* What comes before the key in a binding's identity. */
enum { KEY_OFFSET = sizeof(uint64_t) + sizeof(uint8_t) + sizeof(uint32_t) };

struct ends {
    struct exchange *source;
    struct object *destination;
};

struct slice binding_key(const struct binding *binding)
{
    return slice_of(binding->bytes + KEY_OFFSET, binding->key_length);
}

struct slice binding_arguments(const struct binding *binding)
{
    return slice_after(binding->identity, KEY_OFFSET + binding->key_length);
}

static struct object *destination_of(const struct binding *binding)
{
    return binding->to_exchange ? &binding->destination.exchange->object
                                : &binding->destination.queue->object;
}

static struct list *incoming_of(const struct binding *binding)
{
    return binding->to_exchange ? &binding->destination.exchange->incoming
                                : &binding->destination.queue->bindings;
}

static void put_normal_arguments(struct buffer *out, struct slice arguments)
{
    struct field_index sorted = {0};
    field_index_build(&sorted, arguments);
    for (size_t i = 0; i < sorted.starts.count; i++) {
        struct field argument = field_index_at(&sorted, i);
        fields_put_name(out, argument.name);
        if (argument.kind == FIELD_INTEGER)
            fields_put_integer(out, argument.integer);
        else
            buffer_append(out, argument.encoded);
    }
    field_index_free(&sorted);
}

/* A binding that is not in effect: attach it or free() it. */
static struct binding *draft(struct ends ends, const struct binding_declaration *declaration)
{
    struct buffer identity = {0};
    buffer_le64(&identity, (uintptr_t)ends.destination);
    buffer_u8(&identity, (declaration->slashed_key ? STORED_SLASHED_KEY : 0) |
                             (declaration->no_local ? STORED_NO_LOCAL : 0));
    buffer_le32(&identity, (uint32_t)declaration->key.length);
    buffer_append(&identity, declaration->key);
    put_normal_arguments(&identity, declaration->arguments);

    struct binding *binding = memory_zeroed(sizeof *binding + identity.length);
    binding->object.type = &binding_object_type;
    binding->source = ends.source;
    binding->to_exchange = declaration->to_exchange;
    if (binding->to_exchange)
        binding->destination.exchange = container_of(ends.destination, struct exchange, object);
    else
        binding->destination.queue = container_of(ends.destination, struct queue, object);
    binding->slashed_key = declaration->slashed_key;
    binding->no_local = declaration->no_local;
    binding->key_length = (uint32_t)declaration->key.length;
    slice_put(binding->bytes, buffer_slice(&identity));
    binding->identity = slice_of(binding->bytes, identity.length);
    buffer_free(&identity);
    return binding;
}

static struct binding *find_like(const struct binding *binding)
{
    return map_find(&binding->source->bindings_by_identity, binding->identity, struct binding, identity);
}

struct binding *binding_find(const struct vhost *vhost, const struct binding_declaration *declaration)
{
    struct exchange *source = exchange_find(vhost, declaration->source);
    struct exchange *exchange =
        declaration->to_exchange ? exchange_find(vhost, declaration->destination) : NULL;
    struct queue *queue = declaration->to_exchange ? NULL : queue_find(vhost, declaration->destination);
    if (!source || (!exchange && !queue))
        return NULL;
    struct binding *wanted =
        draft((struct ends){source, queue ? &queue->object : &exchange->object}, declaration);
    struct binding *binding = find_like(wanted);
    free(wanted);
    return binding;
}

static bool compile_selector(struct binding *binding, struct error *error)
{
    struct slice text;
    if (!exchange_text_argument(binding_arguments(binding), "x-selector", &text, error))
        return false;
    if (!text.length)
        return true;
    binding->selector = selector_compile(text, error);
    return binding->selector || error_prefix(error, "x-selector: ");
}

static void tell_watcher(const struct binding *binding, bool added)
{
    struct exchange_watcher *watcher = binding->source->vhost->broker->exchange_watcher;
    if (watcher)
        watcher->binding(watcher, binding, added);
}

/* Logs nothing. If it fails, the binding is still a draft. */
static bool attach(struct binding *binding, struct error *error)
{
    struct exchange *source = binding->source;
    if (!compile_selector(binding, error))
        return false;
    if (source->routes_as->bind && !source->routes_as->bind(binding, error)) {
        selector_free(binding->selector);
        return false;
    }
    map_add(&source->bindings_by_identity, &binding->identity);
    list_append(&source->bindings, &binding->in_source);
    roster_add(&source->vhost->broker->all_bindings, &binding->listed);
    list_append(incoming_of(binding), &binding->in_destination);
    source->vhost->broker->binding_count++;
    tell_watcher(binding, true);
    return true;
}

static void destroy(struct broker *broker, struct object *object)
{
    struct binding *binding = container_of(object, struct binding, object);
    struct exchange *source = binding->source;
    tell_watcher(binding, false);
    if (source->routes_as->unbind)
        source->routes_as->unbind(binding);
    map_remove(&source->bindings_by_identity, &binding->identity);
    link_remove(&binding->in_source);
    link_remove(&binding->in_destination);
    roster_remove(&broker->all_bindings, &binding->listed);
    broker->binding_count--;
    object_forget(broker, object);
    selector_free(binding->selector);
    free(binding);
}

void binding_destroy_all(struct broker *broker, struct list *incoming)
{
    list_each_safe (binding, incoming, struct binding, in_destination)
        destroy(broker, &binding->object);
}

/* Adds the source to `doomed` if it is to go with this binding. */
static void delete_one(struct broker *broker, struct binding *binding, struct list *doomed)
{
    struct exchange *source = binding->source;
    object_delete(broker, &binding->object);
    if (source->auto_delete && list_empty(&source->bindings))
        list_include(doomed, &source->doomed);
}

static void delete_incoming(struct broker *broker, struct list *incoming, struct list *doomed)
{
    list_each_safe (binding, incoming, struct binding, in_destination)
        delete_one(broker, binding, doomed);
}

/* An exchange stays on the list until it is destroyed, so a cycle cannot doom it twice. */
static void delete_doomed(struct broker *broker, struct list *doomed)
{
    for (struct exchange *exchange; (exchange = list_first(doomed, struct exchange, doomed));) {
        delete_incoming(broker, &exchange->incoming, doomed);
        object_delete(broker, &exchange->object);
    }
}

void binding_delete_all(struct broker *broker, struct list *incoming)
{
    struct list doomed;
    list_init(&doomed);
    delete_incoming(broker, incoming, &doomed);
    delete_doomed(broker, &doomed);
}

void binding_delete_exchange(struct exchange *exchange)
{
    struct list doomed;
    list_init(&doomed);
    list_append(&doomed, &exchange->doomed);
    delete_doomed(exchange->vhost->broker, &doomed);
}

static bool check_declaration(const struct binding_declaration *declaration, struct error *error)
{
    if (declaration->key.length > MESSAGE_KEY_MAX)
        return error_set(error, ERROR_LIMIT, "a binding key may take %d bytes at most, not %zu",
                         MESSAGE_KEY_MAX, declaration->key.length);
    if (declaration->arguments.length > ROUTING_ARGUMENTS_MAX)
        return error_set(error, ERROR_LIMIT, "the arguments of a binding may take %zu bytes at most, not %zu",
                         ROUTING_ARGUMENTS_MAX, declaration->arguments.length);
    return exchange_check_not_default(declaration->source, error) &&
           (!declaration->to_exchange || exchange_check_not_default(declaration->destination, error));
}

static bool check_rights(struct client *client, const struct binding_declaration *declaration,
                         struct error *error)
{
    if (!(declaration->to_exchange ? rights_check_exchange : rights_check_queue)(
            client, RIGHT_WRITE, declaration->destination, error) ||
        !rights_check_exchange(client, RIGHT_READ, declaration->source, error))
        return false;
    const struct exchange *source = exchange_find(client->vhost, declaration->source);
    return !source ||
           rights_check_topic(client, RIGHT_READ, source, declaration->key, declaration->slashed_key, error);
}

/* A draft of the binding that a client means, or NULL. */
static struct binding *draft_for(struct client *client, const struct binding_declaration *declaration,
                                 struct error *error)
{
    if (!check_declaration(declaration, error) || !check_rights(client, declaration, error))
        return NULL;
    struct ends ends = {.source = exchange_require(client, declaration->source, error)};
    if (!ends.source)
        return NULL;
    if (declaration->to_exchange) {
        struct exchange *exchange = exchange_require(client, declaration->destination, error);
        ends.destination = exchange ? &exchange->object : NULL;
    } else {
        struct queue *queue = queue_locate(client, declaration->destination, error);
        ends.destination = queue ? &queue->object : NULL;
    }
    return ends.destination ? draft(ends, declaration) : NULL;
}

static bool check_room(const struct broker *broker, struct error *error)
{
    return broker->binding_count < broker->options.max_bindings ||
           error_set(error, ERROR_LIMIT,
                     "the limit of %u bindings is reached; delete some, or raise --max-bindings",
                     broker->options.max_bindings);
}

bool binding_declare(struct client *client, const struct binding_declaration *declaration,
                     struct error *error)
{
    struct binding *binding = draft_for(client, declaration, error);
    if (!binding)
        return false;
    if (find_like(binding)) {
        free(binding);
        return true;
    }
    if (!check_room(client->broker, error) || !attach(binding, error)) {
        free(binding);
        return error_prefix(error,
                            "binding '%.*s' to exchange '%.*s': ", SLICE_ARGS(declaration->destination),
                            SLICE_ARGS(declaration->source));
    }
    if (object_is_durable(&binding->source->object) && object_is_durable(destination_of(binding)))
        object_persist(client->broker, &binding->object);
    return true;
}

bool binding_delete(struct client *client, const struct binding_declaration *declaration, struct error *error)
{
    struct binding *wanted = draft_for(client, declaration, error);
    if (!wanted)
        return error->kind == ERROR_NOT_FOUND;
    struct binding *binding = find_like(wanted);
    free(wanted);
    if (binding) {
        struct list doomed;
        list_init(&doomed);
        delete_one(client->broker, binding, &doomed);
        delete_doomed(client->broker, &doomed);
    }
    return true;
}

/* The description: a byte of flags, varints for the ids of source and destination, and counted: key,
 * arguments. */
static void describe(const struct object *object, struct buffer *out)
{
    const struct binding *binding = container_of(object, struct binding, object);
    buffer_u8(out, (binding->to_exchange ? STORED_TO_EXCHANGE : 0) |
                       (binding->slashed_key ? STORED_SLASHED_KEY : 0) |
                       (binding->no_local ? STORED_NO_LOCAL : 0));
    buffer_varint(out, binding->source->object.id);
    buffer_varint(out, destination_of(binding)->id);
    buffer_counted(out, binding_key(binding));
    buffer_counted(out, binding_arguments(binding));
}

static struct object *restore(struct broker *broker, struct input *in)
{
    uint8_t flags = input_u8(in);
    struct binding_declaration declaration = {
        .to_exchange = flags & STORED_TO_EXCHANGE,
        .slashed_key = flags & STORED_SLASHED_KEY,
        .no_local = flags & STORED_NO_LOCAL,
    };
    struct object *source = object_find(broker, input_varint(in), OBJECT_EXCHANGE);
    struct object *destination =
        object_find(broker, input_varint(in), declaration.to_exchange ? OBJECT_EXCHANGE : OBJECT_QUEUE);
    declaration.key = input_counted(in);
    declaration.arguments = input_counted(in);
    if (!fields_valid(declaration.arguments))
        input_fail(in);
    if (!source || !destination || !input_ok(in))
        return NULL;
    struct ends ends = {container_of(source, struct exchange, object), destination};
    struct binding *binding = draft(ends, &declaration);
    struct error error;
    if (find_like(binding) || !attach(binding, &error)) {
        free(binding);
        input_fail(in);
        return NULL;
    }
    return &binding->object;
}

const struct object_type binding_object_type = {
    .kind = OBJECT_BINDING,
    .describe = describe,
    .restore = restore,
    .destroy = destroy,
};
