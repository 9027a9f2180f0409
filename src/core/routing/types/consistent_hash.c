/* One binding gets the message, chosen by weighted rendezvous hashing: each draws a waiting time from the
 * hash of the message's key and its destination's name, with its weight as the rate, and the shortest wins.
 * A draw depends on nothing else, so a key moves only to a binding that is new or from one that has gone.
 * Changing how a draw is made would move users' keys. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "core/routing/exchange_type.h"

static const struct {
    const char *name;
    enum property property;
} hashable[] = {
    {"correlation_id", PROPERTY_CORRELATION_ID},
    {"message_id", PROPERTY_MESSAGE_ID},
    {"timestamp", PROPERTY_TIMESTAMP},
};

static bool choose_property(struct exchange *exchange, struct slice name, struct error *error)
{
    for (size_t i = 0; i < count_of(hashable); i++) {
        if (slice_is(name, hashable[i].name)) {
            exchange->hash.source = HASH_PROPERTY;
            exchange->hash.property = hashable[i].property;
            return true;
        }
    }
    return error_set(error, ERROR_CONFLICT,
                     "hash-property must be correlation_id, message_id or timestamp, not '%.*s'",
                     SLICE_ARGS(name));
}

static bool configure(struct exchange *exchange, struct error *error)
{
    struct slice header;
    struct slice property;
    if (!exchange_text_argument(exchange->arguments, "hash-header", &header, error) ||
        !exchange_text_argument(exchange->arguments, "hash-property", &property, error))
        return false;
    if (header.data && property.data)
        return error_set(error, ERROR_CONFLICT, "hash-header and hash-property are mutually exclusive");
    exchange->hash.source = header.data ? HASH_HEADER : HASH_KEY;
    exchange->hash.header = header;
    return !property.data || choose_property(exchange, property, error);
}

static bool add_binding(struct binding *binding, struct error *error)
{
    int64_t weight;
    if (!slice_to_integer(binding_key(binding), &weight) || weight < 1)
        return error_set(error, ERROR_CONFLICT,
                         "the binding key is a weight and must be a whole number above 0, not '%.*s'",
                         SLICE_ARGS(binding_key(binding)));
    struct slice name =
        binding->to_exchange ? binding->destination.exchange->name : binding->destination.queue->name;
    binding->hash.seed = hash_bytes(name, binding->to_exchange);
    binding->hash.inverse_weight = 1 / (double)weight;
    return true;
}

/* A number counts as its decimal text, which is how some protocols would send it. */
static uint64_t hash_header(struct subject *subject, struct slice name)
{
    struct field header;
    if (!subject_header(subject, name, &header))
        return hash_bytes(SLICE(""), 0);
    if (header.kind == FIELD_INTEGER) {
        char text[sizeof "-9223372036854775808"];
        snprintf(text, sizeof text, "%" PRId64, header.integer);
        return hash_bytes(slice_of_string(text), 0);
    }
    return hash_bytes(header.bytes.data ? header.bytes : header.encoded, 0);
}

static uint64_t hash_message(const struct exchange *exchange, struct slice key, struct subject *subject)
{
    if (exchange->hash.source == HASH_HEADER)
        return hash_header(subject, exchange->hash.header);
    if (exchange->hash.source == HASH_PROPERTY)
        return hash_bytes(message_property(subject->message, exchange->hash.property), 0);
    return hash_bytes(key, 0);
}

static void route(struct exchange *exchange, struct slice key, struct router *router)
{
    uint64_t hash = hash_message(exchange, key, &router->subject);
    struct binding *winner = NULL;
    double shortest = INFINITY;
    list_each (binding, &exchange->bindings, struct binding, in_source) {
        double uniform = (double)(hash_integer(hash ^ binding->hash.seed) >> 11) * 0x1p-53;
        /* -log(1 - x) is at least x, which rules out most without taking a logarithm. */
        if (uniform * binding->hash.inverse_weight >= shortest)
            continue;
        double wait = -log1p(-uniform) * binding->hash.inverse_weight;
        if (wait < shortest && router_selects(router, binding)) {
            shortest = wait;
            winner = binding;
        }
    }
    if (winner)
        router_follow(router, winner);
}

const struct exchange_type consistent_hash_exchange_type = {
    .name = "x-consistent-hash",
    .configure = configure,
    .bind = add_binding,
    .route = route,
};
