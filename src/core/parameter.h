/* Parameters are settings that the core keeps for others, who give the values their meaning. Each belongs to
 * a component in a vhost, or else is global. */
#pragma once

#include "core/vhost.h"

struct parameter_address {
    struct vhost *vhost;    /* NULL for a global one */
    struct slice component; /* empty for a global one */
    struct slice name;
};

struct parameter {
    struct object object;
    struct slice name; /* its key in the map: the component, counted, and then its own name */
    struct parameter_address address;
    struct slice value;
};

/* Whoever acts on parameters puts this into the broker. Both are called in the middle of the change. */
struct parameter_watcher {
    void (*added)(struct parameter_watcher *watcher, struct parameter *parameter);
    void (*removing)(struct parameter_watcher *watcher, struct parameter *parameter);
};

extern const struct object_type parameter_object_type;

/* Those of a vhost, or the global ones if that is NULL. */
struct map *parameter_map(struct broker *broker, struct vhost *vhost);

/* NULL if there is none. It is deleted with object_delete. */
struct parameter *parameter_find(struct broker *broker, const struct parameter_address *address);

/* Creates it, or replaces it. It counts towards the limit on tables. */
bool parameter_put(struct broker *broker, const struct parameter_address *address, struct slice value,
                   struct error *error);

/* Whether that would succeed. */
bool parameter_check(struct broker *broker, const struct parameter_address *address, struct slice value,
                     struct error *error);
