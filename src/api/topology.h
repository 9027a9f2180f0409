/* Queues, exchanges, bindings, policies and parameters as JSON, in the shape that both their routes and
 * definitions have. A declaration that is read borrows from the JSON and from `store`, an empty buffer. */
#pragma once

#include "base/json.h"
#include "core/parameter.h"
#include "core/policy/policy.h"
#include "core/queue/queue.h"
#include "core/routing/binding.h"

json_t *topology_of_queue(const struct queue *queue);
json_t *topology_of_exchange(const struct exchange *exchange);
json_t *topology_of_binding(const struct vhost *vhost, const struct binding_declaration *binding);
json_t *topology_of_policy(const struct policy *policy);
json_t *topology_of_parameter(const struct parameter *parameter);

/* Whether definitions list it: it is durable, its name is not reserved, and it is no part of a session. */
bool topology_lists_queue(const struct queue *queue);
bool topology_lists_exchange(const struct exchange *exchange);
bool topology_lists_binding(const struct binding *binding);

/* It borrows from the binding. */
struct binding_declaration topology_declaration_of(const struct binding *binding);

/* These leave the names alone, since a route has those in its path. */
bool topology_read_queue(const json_t *object, struct queue_declaration *queue, struct buffer *store,
                         struct error *error);
bool topology_read_exchange(const json_t *object, struct exchange_declaration *exchange, struct buffer *store,
                            struct error *error);
bool topology_read_binding(const json_t *object, struct binding_declaration *binding, struct buffer *store,
                           struct error *error);
bool topology_read_policy(const json_t *object, struct policy_declaration *policy, struct buffer *store,
                          struct error *error);
