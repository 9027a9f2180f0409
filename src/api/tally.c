#include "api/tally.h"

#include "api/listing.h"
#include "api/producer.h"
#include "core/access/quota.h"
#include "core/queue/delay.h"

static void add_reader(struct tally *tally, const struct reader *reader)
{
    tally->unacknowledged += reader->lease_count;
    tally->retrying += reader->held - reader->lease_count;
}

void tally_add(struct tally *tally, const struct queue *queue)
{
    tally->queues++;
    tally->consumers += queue->consumer_count;
    tally->ready += queue_ready_count(queue);
    tally->footprint += quota_measure_queue(queue);
    tally->delayed += delay_count(queue);
    add_reader(tally, &queue->reader);
    list_each (reader, &queue->stream_readers, struct reader, link)
        add_reader(tally, reader);
    tally->published += queue->counters.published;
    tally->delivered += queue->counters.delivered;
    tally->redelivered += queue->counters.redelivered;
    tally->acknowledged += queue->counters.acknowledged;
    tally->messages += queue_ready_count(queue) + queue->reader.held;

    struct rates rates = history_rates(activity_history(queue), broker_now(queue->broker));
    tally->rates.published += rates.published;
    tally->rates.delivered += rates.delivered;
    tally->rates.acknowledged += rates.acknowledged;
    tally->rates.growth += rates.growth;
}

static json_t *details(double rate)
{
    return json_pack("{sf}", "rate", rate);
}

void tally_put_depths(const struct tally *tally, json_t *object)
{
    json_put_count(object, "messages", tally->messages);
    json_put_count(object, "messages_ready", tally->ready);
    json_put(object, "messages_ready_details", details(tally->rates.growth));
    json_put_count(object, "messages_unacknowledged", tally->unacknowledged);
    json_put_count(object, "messages_retrying", tally->retrying);
    json_put_count(object, "messages_delayed", tally->delayed);
}

void tally_put_stats(const struct tally *tally, json_t *object)
{
    json_t *stats = json_object();
    json_put_count(stats, "publish", tally->published);
    json_put(stats, "publish_details", details(tally->rates.published));
    json_put_count(stats, "deliver", tally->delivered);
    json_put(stats, "deliver_details", details(tally->rates.delivered));
    json_put_count(stats, "deliver_get", tally->delivered);
    json_put(stats, "deliver_get_details", details(tally->rates.delivered));
    json_put_count(stats, "ack", tally->acknowledged);
    json_put(stats, "ack_details", details(tally->rates.acknowledged));
    json_put_count(stats, "redeliver", tally->redelivered);
    json_put(object, "message_stats", stats);
}

struct count {
    struct producer producer;
    struct walk queues;
    struct tally tally;
    tally_describe_fn *describe;
};

static bool step(struct producer *producer, struct buffer *out)
{
    struct count *count = container_of(producer, struct count, producer);
    const struct queue *queue = walk_next(&count->queues, struct queue, listed);
    if (!queue)
        json_write(out, count->describe(producer->call, &count->tally));
    else if (listing_covers(producer->call, queue->vhost))
        tally_add(&count->tally, queue);
    return queue != NULL;
}

static void destroy(struct producer *producer)
{
    struct count *count = container_of(producer, struct count, producer);
    walk_stop(&count->queues);
    free(count);
}

bool tally_answer(struct call *call, tally_describe_fn *describe)
{
    struct count *count = memory_alloc(sizeof *count);
    *count = (struct count){.producer = {.step = step, .destroy = destroy}, .describe = describe};
    walk_start(&count->queues, &call->broker->all_queues);
    return producer_answer(&count->producer, call, JSON_CONTENT_TYPE);
}
