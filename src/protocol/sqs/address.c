#include "protocol/sqs/address.h"

#include "core/queue/declare.h"
#include "protocol/sqs/text.h"

enum { HOST_MAX = 255 + sizeof ":65535" };

bool sqs_queue_name(struct sqs_call *call, struct slice *name)
{
    struct slice url = param_text(call->input, "QueueUrl");
    if (!url.length)
        url = call->request->path;
    if (url.length && url.data[url.length - 1] == '/')
        url.length--;
    if (!url.length)
        return sqs_fail_missing(&call->fault, "QueueUrl");
    const uint8_t *slash = memrchr(url.data, '/', url.length);
    *name = slash ? slice_after(url, (size_t)(slash + 1 - url.data)) : url;
    if (memchr(name->data, '%', name->length)) {
        struct buffer decoded = {0};
        http_percent_decode(&decoded, *name, false);
        *name = sqs_call_keep(call, &decoded);
    }
    return true;
}

bool sqs_may_know(const struct client *client, struct slice name, struct error *error)
{
    return rights_check_exchange(client, RIGHT_WRITE, SLICE(""), error) ||
           rights_check_queue(client, RIGHT_CONFIGURE, name, error) ||
           rights_check_queue(client, RIGHT_WRITE, name, error) ||
           rights_check_queue(client, RIGHT_READ, name, error);
}

/* Programs look for AWS's own words. */
bool sqs_fail_to_find(struct sqs_call *call)
{
    if (call->fault.error.kind == ERROR_NOT_FOUND)
        error_format_prefix(&call->fault.error, "The specified queue does not exist: ");
    return sqs_fail_as_core(&call->fault);
}

static struct queue *locate(struct sqs_call *call, struct slice name, bool is_allowed)
{
    struct queue *queue = is_allowed ? queue_locate(&call->client, name, &call->fault.error) : NULL;
    if (!queue)
        sqs_fail_to_find(call);
    return queue;
}

struct queue *sqs_find_queue(struct sqs_call *call)
{
    struct slice name;
    if (!sqs_queue_name(call, &name))
        return NULL;
    return locate(call, name, sqs_may_know(&call->client, name, &call->fault.error));
}

struct queue *sqs_require_queue(struct sqs_call *call, enum right right)
{
    struct slice name;
    if (!sqs_queue_name(call, &name))
        return NULL;
    return locate(call, name, rights_check_queue(&call->client, right, name, &call->fault.error));
}

void sqs_reply_url(struct sqs_call *call, struct slice member, struct slice name)
{
    const struct http_request *request = call->request;
    bool is_secure = connection_is_tls(request->connection) ||
                     http_request_has_token(request, "x-forwarded-proto", "https");
    struct slice host = http_request_header(request, "host");
    host.length = min_u64(host.length, HOST_MAX);
    struct buffer url = {0};
    buffer_printf(&url, "%s://%.*s/" SQS_ACCOUNT "/", is_secure ? "https" : "http", SLICE_ARGS(host));
    sqs_percent_encode(&url, name, false);
    sqs_reply_any_text(&call->reply, member, buffer_slice(&url));
    buffer_free(&url);
}

struct slice sqs_arn_of(struct sqs_call *call, struct slice name)
{
    struct buffer arn = {0};
    buffer_printf(&arn, "arn:aws:sqs:%.*s:" SQS_ACCOUNT ":", SLICE_ARGS(call->signature.region));
    if (sqs_is_text(name))
        buffer_append(&arn, name);
    else
        sqs_percent_encode(&arn, name, false);
    return sqs_call_keep(call, &arn);
}

bool sqs_name_in_arn(struct slice arn, struct slice *name)
{
    struct slice parts[5]; /* arn, partition, service, region, account */
    for (size_t i = 0; i < count_of(parts); i++)
        slice_cut(&arn, ':', &parts[i]);
    *name = arn;
    return slice_is(parts[0], "arn") && slice_is(parts[2], "sqs") && name->length;
}
