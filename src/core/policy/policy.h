/* A policy gives settings to the queues and exchanges of its vhost whose names match its pattern. Of those
 * that match, only the one of highest priority applies, and likewise one operator policy on top of it.
 * A change takes effect at once. arguments.h says how a policy and a queue's arguments combine. */
#pragma once

#include "core/vhost.h"

struct exchange;
struct queue;

/* These numbers are stored. */
enum policy_target {
    POLICY_FOR_ALL,
    POLICY_FOR_EXCHANGES,
    POLICY_FOR_QUEUES,
    POLICY_FOR_CLASSIC_QUEUES,
    POLICY_FOR_QUORUM_QUEUES,
    POLICY_FOR_STREAMS,
    POLICY_TARGET_COUNT,
};

enum { POLICIES_MAX = 10000 }; /* in one vhost */

struct policy_declaration {
    struct slice name;
    struct slice pattern;
    struct slice definition; /* valid fields */
    int64_t priority;
    enum policy_target target;
    bool of_operator;
};

struct policy {
    struct object object;
    struct vhost *vhost;
    struct link link; /* in its vhost's policies, by falling priority and then by name */
    struct policy_declaration declared;
    struct pattern *pattern;
};

extern const struct object_type policy_object_type;

/* NULL if there is none. */
struct policy *policy_find(const struct vhost *vhost, struct slice name, bool of_operator);

/* Creates it, or replaces the one of that name. */
bool policy_put(struct vhost *vhost, const struct policy_declaration *declaration, struct error *error);

void policy_delete(struct policy *policy);

/* Whether it is one of RabbitMQ's keys that are kept and have no effect, such as ha-mode, or one that
 * would federate queues. */
bool policy_key_is_idle(const struct policy_declaration *policy, struct slice key);

/* For a new queue or exchange. */
void policy_link_queue(struct queue *queue);
void policy_link_exchange(struct exchange *exchange);

/* For the end of recovery. Until then, no policy and no override is in effect. */
void policy_link_all(struct broker *broker);

/* For the `destroy` of a vhost, once its queues and exchanges are gone. */
void policy_destroy_all(struct vhost *vhost);
