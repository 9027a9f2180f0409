/* A binding leads from an exchange to a queue or to another exchange. It is durable if both ends are. */
#pragma once

#include "core/routing/exchange.h"

struct binding_declaration {
    struct slice source;
    struct slice destination;
    bool to_exchange;
    struct slice key;
    bool slashed_key;       /* a topic pattern as MQTT writes it: see topic_trie.h */
    bool no_local;          /* it leads to a queue, which does not get what is published as its own */
    struct slice arguments; /* valid fields */
};

struct binding {
    /* What routing reads comes first, to share a cache line. */
    struct link in_source;
    struct link in_match; /* for the type of its source */
    union {
        struct queue *queue;
        struct exchange *exchange;
    } destination;
    struct selector *selector; /* NULL: it takes every message */
    bool to_exchange, slashed_key, no_local;
    uint32_t key_length;
    uint64_t followed; /* by so many messages, since the broker started */

    /* What the type of its source keeps. */
    union {
        struct key_group *group;
        struct topic_node *node;
        struct {
            bool any, with_x;
        } headers;
        struct {
            uint64_t seed;
            double inverse_weight;
        } hash;
    };

    struct object object;
    struct exchange *source;
    struct link in_destination, listed;
    struct slice identity; /* of `bytes` */
    uint8_t bytes[];       /* the address of the destination, a byte of flags, `key_length`, key, arguments */
};

struct slice binding_key(const struct binding *binding);

/* In the order of their names, and with every integer 64 bits wide. */
struct slice binding_arguments(const struct binding *binding);

extern const struct object_type binding_object_type;

/* NULL if there is none. */
struct binding *binding_find(const struct vhost *vhost, const struct binding_declaration *declaration);

/* Both succeed if there is nothing to do. */
bool binding_declare(struct client *client, const struct binding_declaration *declaration,
                     struct error *error);
bool binding_delete(struct client *client, const struct binding_declaration *declaration,
                    struct error *error);

/* `incoming` is the list of bindings that a queue or an exchange has for the purpose.
 * Deletes them all, and the auto-delete exchanges that are left with no binding. */
void binding_delete_all(struct broker *broker, struct list *incoming);

/* Frees them all and logs nothing, for the `destroy` of their destination. */
void binding_destroy_all(struct broker *broker, struct list *incoming);

/* Deletes the exchange, the bindings that lead to it, and the auto-delete exchanges left with no binding. */
void binding_delete_exchange(struct exchange *exchange);
