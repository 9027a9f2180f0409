/* What a definition uses. From this follow the permissions that defining it takes, the queues that are
 * declared with it, and what pruning spares. */
#pragma once

#include "base/json.h"
#include "core/client.h"

struct bus_kind;

enum use {
    USE_READ,    /* consumes from the queue, or binds to the exchange */
    USE_WRITE,   /* publishes to it; to a queue, that is by the default exchange */
    USE_CONTROL, /* decides what others may publish to it, which takes the right to configure it */
};

struct need {
    enum use use;
    bool is_exchange;
    bool is_late;      /* a queue that is not declared until there is a message for it */
    struct slice name; /* copied */
    struct slice key;  /* for an exchange, copied. If it has no data, any key may be used */
};

struct need_program {
    struct slice text; /* copied */
    size_t step;
};

struct needs {
    struct slice name; /* the definition's own */
    ARRAY_OF(struct need) list;
    ARRAY_OF(struct need_program) programs; /* for jq: see vetting.h */
    bool reaches_outside; /* the broker or the vhost, so only an administrator may define it */
    bool provides_itself; /* nothing is declared with it, and what is missing is waited for */
    struct slice vhost;   /* see needs_add_vhost */
};

/* For a kind's `check`. A queue that is missing is declared, durable and with no arguments. An exchange must
 * be there already. */
void needs_add(struct needs *needs, struct need need);

static inline void needs_add_queue(struct needs *needs, enum use use, struct slice name)
{
    needs_add(needs, (struct need){use, .name = name});
}

static inline void needs_add_exchange(struct needs *needs, enum use use, struct slice name, struct slice key)
{
    needs_add(needs, (struct need){use, .is_exchange = true, .name = name, .key = key});
}

/* For one that names the vhost of what it needs. Any but its own is outside. */
void needs_add_vhost(struct needs *needs, struct slice vhost);

/* Checks a definition, and finds what it needs. Free them even if this fails. */
bool needs_find(struct needs *needs, const struct bus_kind *kind, struct slice name, const json_t *value,
                struct error *error);
void needs_free(struct needs *needs);

/* Whether the client, in its vhost, may do all that. ERROR_DENIED. A definition that `is_new` may not
 * take over a queue that exists as its late one, unless the client may configure that. */
bool needs_check_rights(const struct needs *needs, struct client *client, bool is_new, struct error *error);

/* Whether needs_provide would declare it. */
bool need_is_missing_queue(const struct need *need, const struct vhost *vhost);

/* Declares the queues that are missing, having checked the exchanges, the names and the room. */
bool needs_provide(const struct needs *needs, struct client *client, struct error *error);
