#include "core/queue/activity.h"

#include "core/queue/queue.h"

enum { SHRUNK_PER_TURN = 4096 };

static struct activity *activity_of(struct queue *queue)
{
    if (unlikely(!queue->activity))
        queue->activity = memory_new(struct activity);
    return queue->activity;
}

const struct history *activity_history(const struct queue *queue)
{
    static const struct history none = {0};
    return queue->activity ? &queue->activity->history : &none;
}

static void shrink_idle(struct timer *timer)
{
    struct broker *broker = container_of(timer, struct broker, activity_timer);
    for (size_t i = 0; !list_empty(&broker->activities); i++) {
        struct activity *activity = list_first(&broker->activities, struct activity, link);
        int64_t idle_at = history_at(&activity->history, NEVER).time + HISTORY_SPAN_MS;
        if (idle_at > broker_now(broker) || i == SHRUNK_PER_TURN) {
            timer_start(&broker->timers, timer, max_i64(idle_at, broker_now(broker)) + HISTORY_INTERVAL_MS,
                        shrink_idle);
            return;
        }
        link_remove(&activity->link);
        history_shrink(&activity->history);
    }
}

static void add_to_broker(struct broker *broker, const struct sample *before, const struct sample *after)
{
    struct sample total = history_at(&broker->history, NEVER);
    total.time = max_i64(total.time, after->time);
    total.published += after->published - before->published;
    total.delivered += after->delivered - before->delivered;
    total.acknowledged += after->acknowledged - before->acknowledged;
    total.ready += after->ready - before->ready;
    total.processed += after->processed - before->processed;
    total.processing_ms += after->processing_ms - before->processing_ms;
    history_record(&broker->history, &total);
}

static void record_at(struct queue *queue, int64_t time)
{
    struct broker *broker = queue->broker;
    const struct queue_counters *counters = &queue->counters;
    struct sample before = history_at(activity_history(queue), NEVER);
    struct sample after = {time, counters->published, counters->delivered, counters->acknowledged,
                           .ready = queue_ready_count(queue)};
    if (queue->activity && queue->activity->processing) {
        after.processed = queue->activity->processed;
        after.processing_ms = queue->activity->processing->sum / 1000;
    }
    before.time = time;
    if (memcmp(&before, &after, sizeof after) == 0)
        return;
    struct activity *activity = activity_of(queue);
    history_record(&activity->history, &after);
    add_to_broker(broker, &before, &after);
    if (activity->history.samples.count > 1) {
        list_move_to_end(&broker->activities, &activity->link);
        if (!timer_running(&broker->activity_timer))
            timer_start(&broker->timers, &broker->activity_timer, time + HISTORY_SPAN_MS, shrink_idle);
    }
}

void activity_record(struct queue *queue)
{
    record_at(queue, broker_now(queue->broker));
}

void activity_record_recovered(struct queue *queue)
{
    record_at(queue, 0);
}

void activity_note_processed(struct queue *queue, int64_t delivered_at)
{
    struct activity *activity = activity_of(queue);
    if (unlikely(!activity->processing))
        activity->processing = memory_new(struct histogram);
    activity->processed++;
    histogram_add(activity->processing,
                  (uint64_t)max_i64(broker_now(queue->broker) - delivered_at, 0) * 1000);
}

void activity_note_dead_letter(struct queue *queue)
{
    activity_of(queue)->dead_letter_at = broker_now(queue->broker);
}

void activity_free(struct queue *queue)
{
    struct activity *activity = queue->activity;
    if (!activity)
        return;
    struct sample before = history_at(&activity->history, NEVER);
    struct sample after = before;
    after.time = broker_now(queue->broker);
    after.ready = 0;
    add_to_broker(queue->broker, &before, &after);
    link_remove(&activity->link);
    history_free(&activity->history);
    free(activity->processing);
    free(activity);
}

int64_t activity_oldest_arrival(const struct queue *queue)
{
    int64_t oldest = NEVER;
    for (size_t i = 0; i < queue->lane_count; i++) {
        const struct page *page = queue->lanes[i] ? ring_first(&queue->lanes[i]->pages) : NULL;
        if (page)
            oldest = min_i64(oldest, page->entries ? page->entries[page->head].time : page->earliest);
    }
    return oldest;
}
