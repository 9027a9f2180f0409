#include "core/queue/receiver.h"

#include "core/queue/retry.h"

static void finish(struct timer *timer)
{
    struct receiver *receiver = container_of(timer, struct receiver, timer);
    consumer_stop(&receiver->consumer);
    receiver->done(receiver);
}

/* Timers fire between the runs of queues, so the batch gets all that this run has for it. */
static void finish_soon(struct consumer *consumer)
{
    struct receiver *receiver = container_of(consumer, struct receiver, consumer);
    timer_start_by(&receiver->broker->timers, &receiver->timer, broker_now(receiver->broker), finish);
}

static bool has_room(struct consumer *consumer)
{
    const struct receiver *receiver = container_of(consumer, struct receiver, consumer);
    return receiver->batch.count < receiver->most && receiver->bytes < RECEIVER_BYTES_MAX;
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct receiver *receiver = container_of(consumer, struct receiver, consumer);
    struct received received = {.delivery = *delivery,
                                .receipt = receipt_issue(delivery->lease, receiver->lease)};
    received.first_leased_at = retry_find(consumer->reader, delivery->claim->place)->first_leased_at;
    received.delivery.lease = NULL;
    receiver->bytes += message_retain(delivery->message)->size;
    array_push(&receiver->batch, received);
    finish_soon(consumer);
}

bool receiver_start(struct receiver *receiver, struct client *client, struct queue *queue,
                    const struct receiver_request *request, struct error *error)
{
    static const struct consumer_ops ops = {.has_room = has_room, .deliver = deliver, .stopped = finish_soon};
    struct broker *broker = client->broker;
    *receiver = (struct receiver){
        .broker = broker, .done = request->done, .lease = request->lease, .most = request->most};
    struct consumer_request poll = {&ops, request->arguments, .takes_runs = request->takes_runs};
    if (!consumer_poll(&receiver->consumer, client, queue, &poll, request->wait > 0, error))
        return false;
    if (request->wait)
        timer_start_by(&broker->timers, &receiver->timer, broker_now(broker) + request->wait + 1, finish);
    return true;
}

void receiver_close(struct receiver *receiver)
{
    consumer_stop(&receiver->consumer);
    timer_stop(&receiver->broker->timers, &receiver->timer);
    for (size_t i = 0; i < receiver->batch.count; i++)
        message_release(receiver->batch.items[i].delivery.message);
    free(receiver->batch.items);
}
