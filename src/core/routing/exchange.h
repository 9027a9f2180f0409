/* Exchanges, as clients declare and delete them. */
#pragma once

#include "core/client.h"
#include "core/message/properties.h"
#include "core/routing/topic_trie.h"
#include "core/vhost.h"

/* The limit on the encoded arguments of an exchange or a binding. */
#define ROUTING_ARGUMENTS_MAX (128 * KiB)

struct exchange_declaration {
    struct slice name;
    struct slice type;
    struct slice arguments; /* valid fields */
    bool durable, auto_delete, internal;
};

struct exchange {
    struct object object;
    struct vhost *vhost;
    struct slice name;
    struct slice arguments;
    struct slice alternate; /* the name of its alternate exchange, if it `has_alternate` */
    bool durable, auto_delete, internal, has_alternate;
    const struct exchange_type *type;
    const struct exchange_type *routes_as; /* `type`, unless that only stands for another */
    const struct policy *policy;           /* or NULL */
    uint64_t published, routed;            /* since the broker started */
    uint64_t route_stamp;                  /* the router's */
    uint64_t writer_stamp;                 /* of the permission that was last found to allow a publish */

    struct list bindings; /* those that lead from here, oldest first */
    struct map bindings_by_identity;
    struct list incoming; /* those that lead here */
    struct link listed;
    struct link doomed; /* while a deletion spreads */

    /* What `routes_as` keeps. It starts zeroed, and holds no memory while there is no binding. */
    union {
        struct map keys;
        struct topic_trie topics;
        struct {
            enum { HASH_KEY, HASH_HEADER, HASH_PROPERTY } source;
            enum property property;
            struct slice header;
        } hash;
    };
};

struct binding;

/* The broker's `exchange_watcher` hears of changes from within them, so it must not call into the core. */
struct exchange_watcher {
    /* The exchange is new, or its policy may have changed. */
    void (*relinked)(struct exchange_watcher *watcher, struct exchange *exchange);
    /* Its bindings have gone already. */
    void (*removing)(struct exchange_watcher *watcher, struct exchange *exchange);
    void (*binding)(struct exchange_watcher *watcher, const struct binding *binding, bool added);
};

extern const struct object_type exchange_object_type;

/* NULL if there is none. The default exchange has the empty name. */
struct exchange *exchange_find(const struct vhost *vhost, struct slice name);

/* The same, with ERROR_NOT_FOUND. */
struct exchange *exchange_require(const struct client *client, struct slice name, struct error *error);

/* ERROR_DENIED for the default exchange, which cannot be declared, deleted or bound. */
bool exchange_check_not_default(struct slice name, struct error *error);

/* Creates the exchange, or checks that the one of that name is equivalent. */
bool exchange_declare(struct client *client, const struct exchange_declaration *declaration,
                      struct error *error);

/* The name must be free. It checks no rights and no limits. */
bool exchange_create(struct vhost *vhost, const struct exchange_declaration *declaration,
                     struct error *error);

/* Deleting one that does not exist succeeds. */
bool exchange_delete(struct client *client, struct slice name, bool if_unused, struct error *error);

/* The default exchange and the amq.* ones, for a new vhost. They are stored like any other, so a vhost that
 * is being restored does not need this. */
void exchange_create_standard(struct vhost *vhost);
