/* Users. A change is made in two steps, so that many can be made as one: user_check changes nothing, and
 * user_put cannot fail. */
#pragma once

#include "core/access/name.h"
#include "core/access/password.h"
#include "core/broker.h"

/* The user that a new broker has. It may log in only from loopback. */
#define GUEST "guest"

/* What tags mean. `administrator` brings the first four, and `monitoring` and `policymaker` the first. */
enum role {
    ROLE_MANAGEMENT = 1 << 0,
    ROLE_POLICYMAKER = 1 << 1,
    ROLE_MONITORING = 1 << 2,
    ROLE_ADMINISTRATOR = 1 << 3,
    ROLE_IMPERSONATOR = 1 << 4,
};

enum { USER_PROOF_SIZE = 32 };

struct user {
    struct object object;
    struct slice name;
    struct slice tags; /* see name_next_tag */
    unsigned roles;
    struct password password;
    struct map permissions; /* by their keys */
    uint32_t topic_permission_count;
    struct list clients;

    /* A quick, keyed hash of the password, from the first good login until the password changes. */
    bool has_proof;
    uint8_t proof[USER_PROOF_SIZE];
};

struct user_definition {
    struct slice name;
    struct slice tags;
    const struct password *password; /* NULL keeps the one that it has; a new user then has none */
};

/* For what keeps data under users' names. Embed it, and enter it as the broker's `access.user_watcher`. */
struct user_watcher {
    /* Before the user is deleted, when its clients are gone. */
    void (*removing)(struct user_watcher *watcher, const struct user *user);
};

extern const struct object_type user_object_type;

/* NULL if there is none. They are all in `broker->access.users`. */
struct user *user_find(const struct broker *broker, struct slice name);

bool user_check(const struct user_definition *definition, struct error *error);

/* Whether user_put would change nothing. */
bool user_matches(const struct user *user, const struct user_definition *definition);

/* Creates the user or changes it. Its connections stay open, and have the new tags at once. */
struct user *user_put(struct broker *broker, const struct user_definition *definition);

/* With its permissions. Its clients are evicted. */
void user_delete(struct broker *broker, struct user *user);
