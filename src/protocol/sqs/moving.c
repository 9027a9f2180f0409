/* Move tasks, which are the core's redrives. A task's handle is the time at which it began and its queue's
 * name, in hexadecimal. */
#include "base/hex.h"
#include "core/queue/redrive.h"
#include "protocol/sqs/actions.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/settings.h"

enum { RATE_MAX = 500, RESULTS_MAX = 10, HANDLE_BYTES_MAX = sizeof(uint64_t) + 255 };

static bool fail_no_resource(struct sqs_call *call, const char *parameter)
{
    return sqs_fail(&call->fault, SQS_NO_RESOURCE,
                    "The resource that you specified for the %s parameter doesn't exist.", parameter);
}

static struct queue *require_source(struct sqs_call *call, struct slice name)
{
    struct queue *queue = queue_require(&call->client, name, &call->fault.error);
    if (!queue && call->fault.error.kind == ERROR_NOT_FOUND)
        fail_no_resource(call, "SourceArn");
    else if (!queue)
        sqs_fault_from_core(&call->fault);
    return queue;
}

static bool read_arn(struct sqs_call *call, const char *parameter, struct slice *name)
{
    struct slice arn;
    return param_require(call->input, parameter, &arn, &call->fault) &&
           (sqs_name_in_arn(arn, name) ||
            sqs_fail_value(&call->fault, parameter, arn, "It must be a queue's ARN."));
}

static void write_handle(struct sqs_call *call, const struct queue *queue)
{
    uint8_t bytes[HANDLE_BYTES_MAX];
    char text[2 * sizeof bytes + 1];
    const uint8_t *end = slice_put(put_be64(bytes, (uint64_t)queue->redrive->started_at), queue->name);
    hex_put(text, slice_of(bytes, (size_t)(end - bytes)));
    sqs_reply_string(&call->reply, SLICE("TaskHandle"), text);
}

static bool is_running(const struct queue *queue)
{
    return queue->redrive && queue->redrive->state == REDRIVE_RUNNING;
}

static bool takes_dead_letters(const struct queue *queue)
{
    const struct slice *name;
    map_each (name, &queue->vhost->queues) {
        if (slice_equal(container_of(name, struct queue, name)->settings.dead_letter_queue, queue->name))
            return true;
    }
    return false;
}

static bool read_destination(struct sqs_call *call, const struct queue *source, struct slice *name)
{
    if (!param_text(call->input, "DestinationArn").length)
        return true;
    if (!read_arn(call, "DestinationArn", name))
        return false;
    const struct queue *target = queue_find(source->vhost, *name);
    if (!target)
        return fail_no_resource(call, "DestinationArn");
    return sqs_settings_of(target).numbers[SQS_IS_FIFO] == sqs_settings_of(source).numbers[SQS_IS_FIFO] ||
           sqs_fail(&call->fault, SQS_INVALID_VALUE,
                    "The source and the destination must be queues of one type.");
}

bool sqs_start_message_move_task(struct sqs_call *call)
{
    struct sqs_fault *fault = &call->fault;
    struct redrive_request request = {.limit = UNLIMITED, .rate = UNLIMITED};
    struct slice name;
    struct queue *queue = read_arn(call, "SourceArn", &name) ? require_source(call, name) : NULL;
    if (!queue || !read_destination(call, queue, &request.target) ||
        !param_integer(call->input, "MaxNumberOfMessagesPerSecond", 1, RATE_MAX, &request.rate, fault))
        return false;
    if (!takes_dead_letters(queue))
        return sqs_fail(fault, SQS_INVALID_VALUE, "Source queue must be configured as a Dead Letter Queue.");
    if (is_running(queue))
        return sqs_fail(
            fault, SQS_INVALID_VALUE,
            "There is already a task running. Only one active task is allowed for a source queue arn "
            "at a given time.");
    if (!rights_check_exchange(&call->client, RIGHT_WRITE, SLICE(""), &fault->error) ||
        !redrive_start(&call->client, name, &request, &fault->error))
        return sqs_fail_as_core(fault);
    write_handle(call, queue);
    return true;
}

bool sqs_cancel_message_move_task(struct sqs_call *call)
{
    struct slice handle;
    if (!param_require(call->input, "TaskHandle", &handle, &call->fault))
        return false;
    uint8_t bytes[HANDLE_BYTES_MAX];
    struct input in = input_of(hex_read(bytes, sizeof bytes, handle));
    int64_t started_at = (int64_t)input_be64(&in);
    if (!in.left)
        return sqs_fail(&call->fault, SQS_INVALID_VALUE, "Value for parameter TaskHandle is invalid.");
    const struct queue *queue = require_source(call, input_rest(&in));
    if (!queue)
        return false;
    if (!is_running(queue) || queue->redrive->started_at != started_at)
        return sqs_fail(&call->fault, SQS_NO_RESOURCE, "Task does not exist.");
    redrive_cancel(queue->redrive);
    sqs_reply_number(&call->reply, SLICE("ApproximateNumberOfMessagesMoved"), (int64_t)queue->redrive->moved);
    return true;
}

/* NULL unless it has failed. One that had to leave messages behind has. */
static const char *failure_of(const struct redrive *task)
{
    static const char *const reasons[STAY_COUNT] = {
        [STAY_NO_ORIGIN] = "CouldNotDetermineMessageSource",
        [STAY_NO_TARGET] = "AWS.SimpleQueueService.NonExistentQueue",
        [STAY_TARGET_FULL] = "OverLimit",
        [STAY_DENIED] = "AccessDenied",
    };
    if (task->state == REDRIVE_FAILED)
        return task->failure.text;
    for (enum stay why = 0; why < STAY_COUNT && task->state == REDRIVE_DONE; why++) {
        if (task->stayed[why] && reasons[why])
            return reasons[why];
    }
    return NULL;
}

static void write_task(struct sqs_call *call, const struct queue *queue)
{
    static const char *const states[] = {
        [REDRIVE_RUNNING] = "RUNNING", [REDRIVE_DONE] = "COMPLETED", [REDRIVE_CANCELLED] = "CANCELLED"};
    struct sqs_reply *reply = &call->reply;
    const struct redrive *task = queue->redrive;
    const char *failure = failure_of(task);
    sqs_reply_begin_structure(reply, SLICE(""));
    if (is_running(queue))
        write_handle(call, queue);
    sqs_reply_string(reply, SLICE("Status"), failure ? "FAILED" : states[task->state]);
    sqs_reply_text(reply, SLICE("SourceArn"), sqs_arn_of(call, queue->name));
    if (task->target.data)
        sqs_reply_text(reply, SLICE("DestinationArn"), sqs_arn_of(call, task->target));
    if (task->rate != UNLIMITED)
        sqs_reply_number(reply, SLICE("MaxNumberOfMessagesPerSecond"), task->rate);
    sqs_reply_number(reply, SLICE("ApproximateNumberOfMessagesMoved"), (int64_t)task->moved);
    sqs_reply_number(reply, SLICE("ApproximateNumberOfMessagesToMove"), (int64_t)task->total);
    if (failure)
        sqs_reply_any_text(reply, SLICE("FailureReason"), slice_of_string(failure));
    sqs_reply_number(reply, SLICE("StartedTimestamp"), task->started_at);
    sqs_reply_end(reply);
}

bool sqs_list_message_move_tasks(struct sqs_call *call)
{
    struct slice name;
    int64_t most;
    const struct queue *queue = read_arn(call, "SourceArn", &name) ? require_source(call, name) : NULL;
    if (!queue || !param_integer(call->input, "MaxResults", 1, RESULTS_MAX, &most, &call->fault))
        return false;
    sqs_reply_begin_list(&call->reply, SLICE("Results"), "ListMessageMoveTasksResultEntry");
    if (queue->redrive && !queue->redrive->dry_run)
        write_task(call, queue);
    sqs_reply_end_even_if_empty(&call->reply);
    return true;
}
