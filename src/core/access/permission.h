/* What a user may do in a vhost, as a pattern for each right. Its permission is about the names of queues and
 * exchanges, and lets it into the vhost. A topic permission is about the routing keys of one topic exchange,
 * and narrows that. rights.h applies them to a client.
 *
 * permission_check changes nothing, and permission_put cannot fail. */
#pragma once

#include "core/access/rights.h"
#include "core/access/user.h"
#include "core/vhost.h"

struct permission_definition {
    bool is_topic;
    struct slice exchange;              /* if it is a topic permission */
    struct slice patterns[RIGHT_COUNT]; /* an empty one allows nothing; a topic permission has no configure */
};

struct permission {
    struct object object;
    struct user *user;
    struct vhost *vhost;
    struct link in_vhost;
    struct permission_definition definition;
    struct slice key;                      /* in its user's map */
    struct pattern *compiled[RIGHT_COUNT]; /* NULL for an empty pattern, and for one that allows anything */
    uint64_t stamp; /* never reused: a change makes a new permission, so a verdict holds for its stamp */
};

extern const struct object_type permission_object_type;
extern const struct permission_definition permission_for_everything;

/* NULL if there is none. To list them, walk `user->permissions` or `vhost->permissions`. */
struct permission *permission_find(const struct user *user, const struct vhost *vhost);
struct permission *permission_find_topic(const struct user *user, const struct vhost *vhost,
                                         struct slice exchange);

/* The one that permission_put would replace. */
struct permission *permission_find_like(const struct user *user, const struct vhost *vhost,
                                        const struct permission_definition *definition);

bool permission_check(const struct permission_definition *definition, struct error *error);

/* Whether permission_put would change nothing. */
bool permission_matches(const struct permission *permission, const struct permission_definition *definition);

/* Both apply to the user's clients at once: consumers that may no longer read are stopped, and clients that
 * may no longer be in the vhost are evicted. */
void permission_put(struct user *user, struct vhost *vhost, const struct permission_definition *definition);
void permission_delete(struct permission *permission);

/* Whether the pattern is one that needs no matching. */
bool permission_allows_all(const struct permission *permission, enum right right);

/* By its pattern as it is written. */
bool permission_allows(const struct permission *permission, enum right right, struct slice subject);
