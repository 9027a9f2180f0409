#include "core/access/key.h"
#include "protocol/peer.h"
#include "protocol/sqs/actions.h"

/* A message of 1 MiB can take six times that as JSON. */
enum { BODY_MAX = 8 * MiB };

static const struct action {
    const char *name;
    sqs_action_fn *run;
    bool has_result;
} actions[] = {
    {"ReceiveMessage", sqs_receive_message, true},
    {"SendMessage", sqs_send_message, true},
    {"SendMessageBatch", sqs_send_message_batch, true},
    {"DeleteMessage", sqs_delete_message, false},
    {"DeleteMessageBatch", sqs_delete_message_batch, true},
    {"ChangeMessageVisibility", sqs_change_message_visibility, false},
    {"ChangeMessageVisibilityBatch", sqs_change_message_visibility_batch, true},
    {"CreateQueue", sqs_create_queue, true},
    {"DeleteQueue", sqs_delete_queue, false},
    {"PurgeQueue", sqs_purge_queue, false},
    {"GetQueueUrl", sqs_get_queue_url, true},
    {"ListQueues", sqs_list_queues, true},
    {"ListDeadLetterSourceQueues", sqs_list_dead_letter_source_queues, true},
    {"GetQueueAttributes", sqs_get_queue_attributes, true},
    {"SetQueueAttributes", sqs_set_queue_attributes, false},
    {"TagQueue", sqs_tag_queue, false},
    {"UntagQueue", sqs_untag_queue, false},
    {"ListQueueTags", sqs_list_queue_tags, true},
    {"AddPermission", sqs_add_permission, false},
    {"RemovePermission", sqs_remove_permission, false},
    {"StartMessageMoveTask", sqs_start_message_move_task, true},
    {"CancelMessageMoveTask", sqs_cancel_message_move_task, true},
    {"ListMessageMoveTasks", sqs_list_message_move_tasks, true},
};

static bool read_request(struct sqs_call *call, struct slice *action)
{
    const struct http_request *request = call->request;
    if (call->params.is_json) {
        static const struct slice prefix = SLICE_INIT("AmazonSQS.");
        struct slice target = http_request_header(request, "x-amz-target");
        *action = slice_after(target, slice_starts_with(target, prefix) ? prefix.length : 0);
        return params_read_json(&call->params, request->body, &call->fault);
    }
    if (!params_read_query(&call->params, request->query, request->body, &call->fault))
        return false;
    *action = param_text(call->input, "Action");
    return action->length || sqs_fail(&call->fault, SQS_MISSING_ACTION,
                                      "The request must have an Action or the header X-Amz-Target.");
}

static bool act(struct sqs_call *call, struct slice vhost)
{
    struct slice name;
    if (!client_enter_vhost(&call->client, vhost, &call->fault.error)) {
        call->fault.code = SQS_ACCESS_DENIED;
        return false;
    }
    if (!read_request(call, &name))
        return false;
    for (const struct action *action = actions; action < actions + count_of(actions); action++) {
        if (slice_is(name, action->name)) {
            call->may_have_changed = true;
            sqs_reply_open(&call->reply, action->name, action->has_result);
            return action->run(call);
        }
    }
    return sqs_fail(&call->fault, SQS_INVALID_ACTION, "The action %.*s is not valid for this endpoint.",
                    SLICE_ARGS(name));
}

static bool refuse_login(struct sqs_call *call)
{
    connection_log(call->request->connection, LOG_WARNING, "%s", call->fault.error.text);
    return false;
}

static bool act_as_guest(struct sqs_call *call)
{
    return act(call, SLICE("/"));
}

static void guest_logged_in(struct client *client, const struct error *refusal)
{
    struct sqs_call *call = container_of(client, struct sqs_call, client);
    if (refusal)
        call->fault = (struct sqs_fault){SQS_UNKNOWN_KEY, *refusal};
    sqs_call_run(call, refusal ? refuse_login : act_as_guest);
}

/* The key "guest" is a login with guest's first password, so it ends when that is changed. */
static bool log_in(struct sqs_call *call)
{
    struct http_request *request = call->request;
    struct sqs_fault *fault = &call->fault;
    struct slice id = call->signature.key_id;
    struct access_key key = {.secret = SLICE(GUEST)};
    if (!slice_is(id, GUEST) && !access_key_find(call->broker, id, &key))
        return sqs_fail(fault, SQS_UNKNOWN_KEY,
                        "There is no access key '%.*s'; 'headrace sqs-key add' makes one.", SLICE_ARGS(id)) ||
               refuse_login(call);
    if (!sqs_signature_verify(&call->signature, request, key.secret, call->digests, fault))
        return refuse_login(call);
    struct credentials credentials =
        peer_credentials(request->connection, key.user ? key.user->name : id, key.secret);
    credentials.from_loopback = http_request_is_local(request);
    if (!key.user)
        return client_log_in(&call->client, &credentials, guest_logged_in) ? act_as_guest(call)
                                                                           : sqs_call_defer(call, NULL);
    if (!client_log_in_verified(&call->client, &credentials, &fault->error))
        return sqs_fail_as_core(fault) || refuse_login(call);
    return act(call, key.vhost->name);
}

static bool begin(struct sqs_call *call)
{
    if (!call->digests)
        return sqs_fail(&call->fault, SQS_INTERNAL_ERROR,
                        "SQS needs MD5 and SHA-256, which OpenSSL refuses here.");
    return sqs_signature_read(&call->signature, call->request, broker_now(call->broker), &call->fault) &&
           log_in(call);
}

static void handle(struct http_request *request)
{
    struct sqs_service *service = container_of(request->service, struct sqs_service, http);
    if (!service->broker) {
        http_refuse(request, 503, "this node has no broker just now; try again");
        return;
    }
    if (!service->digests)
        service->digests = sqs_digests_create();
    sqs_call_run(sqs_call_create(service, request), begin);
}

void sqs_init(struct sqs_service *service)
{
    service->http = (struct http_service){.handle = handle, .max_body_size = BODY_MAX};
}

void sqs_start(struct sqs_service *service, struct broker *broker)
{
    service->broker = broker;
}

void sqs_stop(struct sqs_service *service)
{
    service->broker = NULL;
}

void sqs_free(struct sqs_service *service)
{
    sqs_digests_free(service->digests);
}
