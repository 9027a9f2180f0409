/* One request that is being handled. Its action writes the result into `reply` and is true, or fills in
 * `fault` and is false. Either answer leaves once all that has been changed so far is durable. */
#pragma once

#include "core/client.h"
#include "protocol/sqs/params.h"
#include "protocol/sqs/reply.h"
#include "protocol/sqs/signature.h"
#include "protocol/sqs/sqs.h"

struct sqs_call;
typedef bool sqs_action_fn(struct sqs_call *call);

/* What an action has in the core while it waits. Embed it. */
struct sqs_waiter {
    /* Lets go of it all. It is called once, however the call ends. */
    void (*release)(struct sqs_waiter *waiter);
};

struct sqs_call {
    struct broker *broker;
    struct sqs_digests *digests;
    struct http_request *request;
    struct client client; /* in the vhost of its key */
    struct sqs_signature signature;
    struct params params;
    const struct param *input; /* their root */
    struct sqs_reply reply;
    struct sqs_fault fault;

    ARRAY_OF(struct buffer) kept;
    struct http_waiter http_waiter;
    struct sqs_waiter *waiter;
    bool is_deferred;
    bool may_have_changed; /* an action has run */
};

struct sqs_call *sqs_call_create(struct sqs_service *service, struct http_request *request);

/* Runs an action, or the next step of one that was deferred. Then it answers and frees the call, unless the
 * step has deferred it again. */
void sqs_call_run(struct sqs_call *call, sqs_action_fn *step);

/* The answer will come from a later sqs_call_run. `waiter` may be NULL. True. */
bool sqs_call_defer(struct sqs_call *call, struct sqs_waiter *waiter);

/* Takes the buffer's contents, which then last as long as the call. The slice has data even if it is empty.
 */
struct slice sqs_call_keep(struct sqs_call *call, struct buffer *buffer);
