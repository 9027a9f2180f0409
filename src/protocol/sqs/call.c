#include "protocol/sqs/call.h"

#include <stdio.h>

#include "protocol/sqs/text.h"

static void destroy(struct sqs_call *call)
{
    if (call->waiter)
        call->waiter->release(call->waiter);
    client_close(&call->client);
    params_free(&call->params);
    buffer_free(&call->signature.decoded);
    buffer_free(&call->reply.out);
    for (size_t i = 0; i < call->kept.count; i++)
        buffer_free(&call->kept.items[i]);
    free(call->kept.items);
    free(call);
}

static void answer(struct sqs_call *call, bool succeeded)
{
    struct random *random = call->broker->random;
    struct uuid id = sqs_uuid_of(random_next(random), random_next(random));
    struct http_header headers[2] = {{SLICE("x-amzn-RequestId"), slice_of_string(id.text)}};
    struct http_response response = {200, call->reply.is_json ? "application/x-amz-json-1.0" : "text/xml",
                                     headers, 1,
                                     .position = call->may_have_changed ? broker_barrier(call->broker) : 0};
    char code[96];
    if (succeeded) {
        sqs_reply_close(&call->reply, id.text);
    } else {
        sqs_reply_fault(&call->reply, &call->fault, id.text);
        response.status = sqs_codes[call->fault.code].status;
        snprintf(code, sizeof code, "%s;%s", sqs_codes[call->fault.code].query,
                 sqs_culprit(call->fault.code));
        if (call->reply.is_json)
            headers[response.header_count++] =
                (struct http_header){SLICE("x-amzn-query-error"), slice_of_string(code)};
    }
    response.body = buffer_slice(&call->reply.out);
    http_respond(call->request, &response);
    destroy(call);
}

static void abandoned(struct http_waiter *waiter)
{
    destroy(container_of(waiter, struct sqs_call, http_waiter));
}

/* No action changes users or permissions, so this comes only while the call waits. */
static void evict(struct client *client, const char *reason)
{
    struct sqs_call *call = container_of(client, struct sqs_call, client);
    answer(call, sqs_fail(&call->fault, SQS_ACCESS_DENIED, "%s", reason));
}

struct sqs_call *sqs_call_create(struct sqs_service *service, struct http_request *request)
{
    static const struct client_adapter adapter = {.evict = evict};
    struct sqs_call *call = memory_new(struct sqs_call);
    call->broker = service->broker;
    call->digests = service->digests;
    call->request = request;
    call->input = &call->params.root;
    call->params.is_json = call->reply.is_json = http_request_header(request, "x-amz-target").data != NULL;
    call->http_waiter.abandoned = abandoned;
    client_init(&call->client, service->broker, &adapter);
    return call;
}

void sqs_call_run(struct sqs_call *call, sqs_action_fn *step)
{
    call->is_deferred = false;
    bool succeeded = step(call);
    if (!call->is_deferred)
        answer(call, succeeded);
}

bool sqs_call_defer(struct sqs_call *call, struct sqs_waiter *waiter)
{
    call->is_deferred = true;
    call->waiter = waiter;
    http_defer(call->request, &call->http_waiter);
    return true;
}

struct slice sqs_call_keep(struct sqs_call *call, struct buffer *buffer)
{
    buffer_reserve(buffer, 1);
    struct slice contents = buffer_slice(buffer);
    array_push(&call->kept, buffer_take(buffer));
    return contents;
}
