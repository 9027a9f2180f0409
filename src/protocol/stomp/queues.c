#include "protocol/stomp/queues.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "core/queue/queue.h"
#include "core/reply.h"
#include "core/routing/binding.h"

/* Headers */

void stomp_put_selector(struct buffer *arguments, const struct stomp_frame *frame)
{
    struct slice selector = stomp_frame_find(frame, "selector");
    if (!selector.data)
        selector = stomp_frame_find(frame, "x-selector");
    if (!selector.length)
        return;
    fields_add_text(arguments, "x-selector", selector);
}

bool stomp_read_durable(const struct stomp_frame *frame, bool *durable, struct error *error)
{
    return stomp_read_flag(frame->known[STOMP_PERSISTENT], "persistent", durable, error) &&
           stomp_read_flag(stomp_frame_find(frame, "durable"), "durable", durable, error);
}

static bool read_flags(const struct stomp_frame *frame, struct queue_declaration *wanted, struct error *error)
{
    return stomp_read_flag(stomp_frame_find(frame, "durable"), "durable", &wanted->durable, error) &&
           stomp_read_flag(stomp_frame_find(frame, "auto-delete"), "auto-delete", &wanted->auto_delete,
                           error) &&
           stomp_read_flag(stomp_frame_find(frame, "exclusive"), "exclusive", &wanted->exclusive, error);
}

/* x-consumer-timeout is left to the consumer, so that subscribers of one queue may differ in it. */
static void put_arguments(struct buffer *arguments, const struct stomp_frame *frame)
{
    for (size_t i = 0; i < frame->others.count; i++) {
        struct stomp_header header = frame->others.items[i];
        if (slice_starts_with(header.name, SLICE("x-")) && !slice_is(header.name, "x-consumer-timeout"))
            arguments_put_text(arguments, header.name, header.value);
    }
}

/* Declaring */

/* Other protocols could not name such a queue. */
static bool check_name(struct slice name, struct error *error)
{
    return (slice_is_utf8(name) && !memchr(name.data, '\n', name.length) &&
            !memchr(name.data, '\r', name.length)) ||
           error_set(error, ERROR_INVALID, "the name of a queue must be UTF-8 and have no line break");
}

/* `wanted` has the defaults. With `any_will_do`, a queue that exists need not be like them unless the headers
 * differ from them. */
static bool declare(struct stomp_connection *stomp, const struct stomp_frame *frame,
                    struct queue_declaration wanted, bool any_will_do, struct error *error)
{
    if (!check_name(wanted.name, error) || !read_flags(frame, &wanted, error))
        return false;
    struct buffer arguments = {0};
    put_arguments(&arguments, frame);
    wanted.arguments = buffer_slice(&arguments);
    bool is_plain = !arguments.length && wanted.durable && !wanted.auto_delete && !wanted.exclusive;
    bool declared = (any_will_do && is_plain) || queue_declare(&stomp->client, &wanted, error);
    buffer_free(&arguments);
    return declared;
}

bool stomp_queue_ensure(struct stomp_connection *stomp, const struct stomp_frame *frame, struct slice name,
                        struct error *error)
{
    bool exists = queue_find(stomp->client.vhost, name) != NULL;
    if (exists ? !frame->others.count : reply_is_address(name))
        return true;
    uint64_t hash = hash_bytes(name, stomp_broker(stomp)->hash_seed);
    if (exists && hash == stomp->declared_queue)
        return true;
    if (!declare(stomp, frame, (struct queue_declaration){.name = name, .durable = true}, exists, error))
        return false;
    stomp->declared_queue = hash;
    if (!exists)
        stomp_promise(stomp, broker_barrier(stomp_broker(stomp)));
    return true;
}

struct queue *stomp_queue_for_replies(struct stomp_connection *stomp, struct error *error)
{
    return queue_declare(&stomp->client, &(struct queue_declaration){.exclusive = true, .auto_delete = true},
                         error);
}

bool stomp_queue_delete(struct stomp_connection *stomp, struct slice name, struct error *error)
{
    uint64_t discarded;
    return queue_delete(&stomp->client, name, false, false, &discarded, error);
}

/* Subscriptions to exchanges */

static struct slice format_name(struct stomp_queue_name *made, struct hash128 hash)
{
    snprintf(made->text, sizeof made->text, "stomp-subscription-%016" PRIx64 "%016" PRIx64, hash.high,
             hash.low);
    return slice_of_string(made->text);
}

struct slice stomp_durable_name(const struct stomp_frame *frame, struct stomp_queue_name *made)
{
    struct slice given = stomp_frame_find(frame, "x-queue-name");
    if (given.length)
        return given;
    struct buffer identity = {0};
    buffer_counted(&identity, frame->known[STOMP_DESTINATION]);
    buffer_counted(&identity, stomp_frame_find(frame, "id"));
    struct hash128 hash = hash_bytes_128(buffer_slice(&identity), 0);
    buffer_free(&identity);
    return format_name(made, hash);
}

static bool describe_own_queue(struct stomp_connection *stomp, const struct stomp_frame *frame,
                               struct queue_declaration *wanted, struct stomp_queue_name *made,
                               struct error *error)
{
    *wanted = (struct queue_declaration){.auto_delete = true};
    if (!stomp_read_durable(frame, &wanted->durable, error))
        return false;
    if (wanted->durable && !stomp_frame_find(frame, "id").data)
        return error_set(error, ERROR_INVALID,
                         "a durable subscription needs the header 'id', to be found again");
    if (wanted->durable || stomp_frame_find(frame, "x-queue-name").length) {
        wanted->name = stomp_durable_name(frame, made);
        return true;
    }
    struct random *random = stomp_broker(stomp)->random;
    uint64_t first = random_next(random);
    wanted->name = format_name(made, (struct hash128){first, random_next(random)});
    wanted->exclusive = true;
    return true;
}

/* A subscriber that comes back with another selector no longer wants what the old one picked. */
static bool unbind_other_selectors(struct client *client, struct queue *queue,
                                   const struct binding_declaration *current, struct error *error)
{
    list_each_safe (binding, &queue->bindings, struct binding, in_destination) {
        struct binding_declaration other = *current;
        other.arguments = binding_arguments(binding);
        if (slice_equal(binding->source->name, current->source) &&
            slice_equal(binding_key(binding), current->key) && !binding->slashed_key &&
            (binding->selector || !other.arguments.length) &&
            !slice_equal(other.arguments, current->arguments) && !binding_delete(client, &other, error))
            return false;
    }
    return true;
}

static bool bind_queue(struct stomp_connection *stomp, const struct stomp_frame *frame,
                       const struct stomp_destination *destination, struct queue *queue, struct error *error)
{
    struct buffer arguments = {0};
    stomp_put_selector(&arguments, frame);
    struct binding_declaration binding = {
        .source = destination->exchange,
        .destination = queue_name(queue),
        .key = destination->key,
        .arguments = buffer_slice(&arguments),
    };
    bool bound = binding_declare(&stomp->client, &binding, error) &&
                 unbind_other_selectors(&stomp->client, queue, &binding, error);
    buffer_free(&arguments);
    return bound;
}

struct queue *stomp_queue_open(struct stomp_connection *stomp, const struct stomp_frame *frame,
                               const struct stomp_destination *destination, bool *is_new, struct error *error)
{
    *is_new = false;
    if (destination->kind == STOMP_TO_EXISTING_QUEUE)
        return queue_require(&stomp->client, destination->key, error);

    struct stomp_queue_name made;
    struct queue_declaration wanted = {.name = destination->key, .durable = true};
    bool is_own = destination->kind == STOMP_TO_EXCHANGE;
    if (is_own && !describe_own_queue(stomp, frame, &wanted, &made, error))
        return NULL;
    bool exists = queue_find(stomp->client.vhost, wanted.name) != NULL;
    if (!declare(stomp, frame, wanted, exists, error))
        return NULL;
    struct queue *queue = queue_require(&stomp->client, wanted.name, error);
    *is_new = !exists;
    if (!queue || !is_own || bind_queue(stomp, frame, destination, queue, error))
        return queue;
    if (*is_new)
        queue_remove(queue);
    return NULL;
}
