/* ReceiveMessage: a long poll of the core.
 *
 * A receive from a FIFO queue that has a ReceiveRequestAttemptId leaves its receipts in the queue's table. If
 * it comes again while they all run, the same messages are looked up by their places and shown again. */
#include "core/table.h"
#include "protocol/sqs/actions.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/batch.h"
#include "protocol/sqs/letter.h"
#include "protocol/sqs/showing.h"

enum { DISK_PAUSE_MS = 2, DISK_PATIENCE_MS = 10000 };

struct receiving {
    struct sqs_waiter waiter;
    struct sqs_call *call;
    struct receiver_request request;
    struct receiver receiver;
    bool is_polling;

    struct slice attempt; /* the key of its row, if it has data */
    ARRAY_OF(struct received) repeated;
    struct timer timer; /* while one of those is read from the disk */
    int64_t give_up_at;
};

static struct receiving *receiving_of(const struct sqs_call *call)
{
    return container_of(call->waiter, struct receiving, waiter);
}

static void release(struct sqs_waiter *waiter)
{
    struct receiving *receiving = container_of(waiter, struct receiving, waiter);
    if (receiving->is_polling)
        receiver_close(&receiving->receiver);
    timer_stop(&receiving->call->broker->timers, &receiving->timer);
    for (size_t i = 0; i < receiving->repeated.count; i++)
        message_release(receiving->repeated.items[i].delivery.message);
    free(receiving->repeated.items);
    free(receiving);
}

/* Without room for them, a repeated attempt is taken for a new one. */
static void keep_receipts(struct queue *queue, const struct receiving *receiving)
{
    struct buffer receipts = {0};
    struct error full;
    for (size_t i = 0; i < receiving->receiver.batch.count; i++)
        buffer_counted(&receipts, slice_of_string(receiving->receiver.batch.items[i].receipt.text));
    if (table_check_room(queue->broker, receiving->attempt.length + receipts.length, &full))
        table_put(table_of_queue(queue),
                  &(struct row_draft){receiving->attempt, buffer_slice(&receipts),
                                      broker_now(queue->broker) + SQS_DEDUP_WINDOW_MS, .durable = true});
    buffer_free(&receipts);
}

/* The poll also ends when its queue is deleted or its permission is withdrawn. */
static bool answer_poll(struct sqs_call *call)
{
    const struct receiving *receiving = receiving_of(call);
    const struct receiver *receiver = &receiving->receiver;
    struct queue *queue = sqs_require_queue(call, RIGHT_READ);
    if (!queue)
        return false;
    if (receiving->attempt.data && receiver->batch.count)
        keep_receipts(queue, receiving);
    sqs_show_messages(call, receiver->batch.items, receiver->batch.count, receiving->request.takes_runs);
    return true;
}

static void poll_ended(struct receiver *receiver)
{
    sqs_call_run(container_of(receiver, struct receiving, receiver)->call, answer_poll);
}

static bool start_poll(struct receiving *receiving, struct queue *queue)
{
    struct sqs_call *call = receiving->call;
    receiving->is_polling =
        receiver_start(&receiving->receiver, &call->client, queue, &receiving->request, &call->fault.error);
    return receiving->is_polling ? sqs_call_defer(call, &receiving->waiter) : sqs_fail_as_core(&call->fault);
}

enum repetition { NOT_REPEATED, REPEATED, AWAITS_DISK };

/* Goes on from the messages that it has gathered in earlier turns. */
static enum repetition gather(struct receiving *receiving, struct queue *queue)
{
    const struct row *row =
        receiving->attempt.data && queue->table ? table_get(queue->table, receiving->attempt) : NULL;
    if (!row)
        return NOT_REPEATED;
    struct input in = input_of(row_value(row));
    for (size_t i = 0; in.left; i++) {
        struct slice receipt = input_counted(&in);
        struct receipt_status status;
        if (!receipt_inspect(queue, receipt, &status) || !status.is_running)
            return NOT_REPEATED;
        if (i < receiving->repeated.count) {
            if (!slice_is(receipt, receiving->repeated.items[i].receipt.text))
                return NOT_REPEATED;
            continue;
        }
        const struct entry *entry =
            lane_entry(queue->lanes[place_lane(status.place)], place_sequence(status.place));
        if (!entry)
            return AWAITS_DISK;
        struct received received = {.delivery = {message_retain(entry->message), .arrived_at = entry->time,
                                                 .attempts = status.attempts},
                                    .first_leased_at = status.first_leased_at};
        slice_put((uint8_t *)received.receipt.text, receipt);
        array_push(&receiving->repeated, received);
    }
    return REPEATED;
}

static timer_fn look_again;

static bool repeat_or_poll(struct receiving *receiving, struct queue *queue)
{
    struct sqs_call *call = receiving->call;
    int64_t now = broker_now(call->broker);
    enum repetition repetition = gather(receiving, queue);
    if (repetition == NOT_REPEATED)
        return start_poll(receiving, queue);
    if (repetition == AWAITS_DISK) {
        if (now > receiving->give_up_at)
            return sqs_fail(&call->fault, SQS_UNAVAILABLE,
                            "The messages could not be read from the disk in time.");
        timer_start(&call->broker->timers, &receiving->timer, now + DISK_PAUSE_MS, look_again);
        return sqs_call_defer(call, &receiving->waiter);
    }
    for (size_t i = 0; i < receiving->repeated.count; i++)
        receipt_extend(queue, slice_of_string(receiving->repeated.items[i].receipt.text),
                       receiving->request.lease);
    sqs_show_messages(call, receiving->repeated.items, receiving->repeated.count, true);
    return true;
}

static bool resume(struct sqs_call *call)
{
    struct queue *queue = sqs_require_queue(call, RIGHT_READ);
    return queue && repeat_or_poll(receiving_of(call), queue);
}

static void look_again(struct timer *timer)
{
    sqs_call_run(container_of(timer, struct receiving, timer)->call, resume);
}

static bool read_request(struct sqs_call *call, const struct queue *queue, struct receiving *receiving)
{
    struct sqs_fault *fault = &call->fault;
    struct sqs_settings settings = sqs_settings_of(queue);
    int64_t most = 1, wait = settings.numbers[SQS_WAIT], lease = settings.numbers[SQS_VISIBILITY];
    struct slice attempt;
    if (!param_integer(call->input, "MaxNumberOfMessages", 1, SQS_BATCH_MAX, &most, fault) ||
        !param_integer(call->input, "WaitTimeSeconds", 0, SQS_WAIT_MAX_S, &wait, fault) ||
        !param_integer(call->input, "VisibilityTimeout", 0, SQS_VISIBILITY_MAX_S, &lease, fault) ||
        !sqs_read_token(call, call->input, "ReceiveRequestAttemptId", &attempt))
        return false;
    receiving->request = (struct receiver_request){.most = (uint32_t)most,
                                                   .wait = wait * 1000,
                                                   .lease = lease * 1000,
                                                   .takes_runs = settings.numbers[SQS_IS_FIFO],
                                                   .done = poll_ended};
    if (attempt.data && settings.numbers[SQS_IS_FIFO]) {
        struct buffer key = {0};
        buffer_printf(&key, "sqs:attempt:%.*s", SLICE_ARGS(attempt));
        receiving->attempt = sqs_call_keep(call, &key);
    }
    return true;
}

bool sqs_receive_message(struct sqs_call *call)
{
    struct queue *queue = sqs_require_queue(call, RIGHT_READ);
    if (!queue)
        return false;
    struct receiving *receiving = memory_alloc(sizeof *receiving);
    *receiving = (struct receiving){
        .waiter.release = release, .call = call, .give_up_at = broker_now(call->broker) + DISK_PATIENCE_MS};
    call->waiter = &receiving->waiter;
    return read_request(call, queue, receiving) && repeat_or_poll(receiving, queue);
}
