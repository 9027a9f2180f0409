/* Vhosts, their limits, users and permissions as JSON, in the shape that both their routes and definitions
 * have. What is read is checked, and borrows from the JSON and from `store`, an empty buffer. The caller sets
 * the name beforehand, since a route has that in its path. */
#pragma once

#include "base/json.h"
#include "core/access/permission.h"

json_t *access_of_vhost(const struct vhost *vhost);

/* As in {"max-queues": 10}; empty if it has none. */
json_t *access_of_limits(const struct vhost *vhost);

/* With its password's hash, so it is only for administrators. */
json_t *access_of_user(const struct user *user);

/* Of either kind. */
json_t *access_of_permission(const struct permission *permission);

json_t *access_of_tags(struct slice tags);

/* The values of a map by name, which are the addresses of the names, in their order. Free the array. */
struct slice **access_sorted_names(const struct map *map);

/* A member that is left out leaves the definition's `default_queue_type` alone. */
bool access_read_vhost(const json_t *object, struct vhost_definition *vhost, struct buffer *store,
                       struct error *error);

bool access_read_limit_name(struct slice name, enum vhost_limit *limit, struct error *error);

/* Every limit that the object does not have is UNLIMITED. */
bool access_read_limits(const json_t *object, int64_t limits[LIMIT_COUNT], struct error *error);

/* With "password_hash", or an empty "password", the user's `password` is `imported`. With any other
 * "password" it is NULL and `text` has data: hash that (hashing.h). With neither, both are NULL. */
bool access_read_user(const json_t *object, struct user_definition *user, struct password *imported,
                      struct slice *text, struct buffer *store, struct error *error);

/* Set `is_topic` beforehand. */
bool access_read_permission(const json_t *object, struct permission_definition *permission,
                            struct error *error);
