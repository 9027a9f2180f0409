/* A virtual host: a name space of exchanges and queues, with limits of its own. A change is made in two
 * steps, so that many can be made as one: vhost_check changes nothing, and vhost_put cannot fail. */
#pragma once

#include "core/broker.h"
#include "core/queue/arguments.h"

enum { VHOST_DESCRIPTION_MAX = 4096 };

/* These numbers are stored. */
enum vhost_limit { LIMIT_CONNECTIONS, LIMIT_QUEUES, LIMIT_DISK_BYTES, LIMIT_COUNT };

/* As in "max-queues". */
extern const char *const vhost_limit_names[LIMIT_COUNT];

struct vhost_definition {
    struct slice name;
    struct slice description;
    struct slice tags;               /* see name_next_tag */
    struct slice default_queue_type; /* empty, or a value of x-queue-type */
};

struct vhost {
    struct object object;
    struct broker *broker;
    struct slice name;
    struct map exchanges;        /* by name */
    struct map queues;           /* by name */
    struct sessions *sessions;   /* NULL until there is one */
    struct retained *retained;   /* NULL until a message is retained */
    struct inspector *inspector; /* NULL unless what is published here is to be inspected */

    bool over_quota;
    int64_t limits[LIMIT_COUNT]; /* UNLIMITED where there is none */
    struct {
        uint64_t estimate;
        int64_t rests_until;
        struct timer timer;
        struct list waiting; /* clients */
    } quota;

    struct slice description, tags, default_queue_type;
    struct list permissions;
    struct list policies;
    uint32_t policy_count;
    struct map parameters;
    struct list clients;
    uint32_t connection_count;
};

extern const struct object_type vhost_object_type;

/* NULL if there is none. They are all in `broker->vhosts`. */
struct vhost *vhost_find(const struct broker *broker, struct slice name);

bool vhost_check(const struct vhost_definition *definition, struct error *error);

/* Whether vhost_put would change nothing. */
bool vhost_matches(const struct vhost *vhost, const struct vhost_definition *definition);

/* Creates the vhost, with the standard exchanges and no permissions, or changes it. */
struct vhost *vhost_put(struct broker *broker, const struct vhost_definition *definition);

/* A negative value, or UNLIMITED, takes the limit away. What is past a new limit already stays. */
void vhost_set_limit(struct vhost *vhost, enum vhost_limit limit, int64_t value);

/* ERROR_LIMIT if the vhost or the broker has no room for so many more queues. */
bool vhost_check_room(const struct vhost *vhost, uint32_t queues, struct error *error);

/* With everything in it. Its clients are evicted. */
void vhost_delete(struct vhost *vhost);
