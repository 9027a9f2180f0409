#include "core/queue/cache.h"

#include "core/queue/delay.h"
#include "core/queue/queue.h"

enum {
    IDLE_PAGES = 4,
    STREAM_PAGES = 16,
    /* A queue below this part of a page is worth no file of its own while there is memory to spare. */
    SMALL_QUEUE_FRACTION = 8,
    QUEUES_BALANCED_PER_TURN = 64,
    UNWRITABLE_PAUSE_MS = 100,
    RECENT_MS = 1000,
    RESCUE_AFTER_MS = 2000,
    SPARSE_FRACTION = 16,
};

static bool is_being_read(const struct queue *queue)
{
    return queue->consumer_count || broker_now(queue->broker) - queue->used_at < RECENT_MS;
}

/* A queue that is being read keeps room for the page that it is at, or it would read that again and again. */
static uint64_t fair_share(const struct queue *queue)
{
    const struct broker *broker = queue->broker;
    const struct broker_options *options = &broker->options;
    uint64_t queues = max_u64(broker->cached_queue_count, 1);
    if (broker->pool.used <= options->cache_size)
        return UINT64_MAX;
    if (broker->memory_alarm)
        return 0;
    uint64_t least =
        is_being_read(queue) ? options->page_size / 2 * 3 : options->page_size / SMALL_QUEUE_FRACTION;
    return max_u64(options->cache_size / queues, min_u64(least, options->memory_limit / 2 / queues));
}

static uint64_t own_limit(const struct queue *queue, uint64_t lanes_in_use)
{
    const struct broker_options *options = &queue->broker->options;
    if (!queue->consumer_count)
        return options->page_size * (IDLE_PAGES + lanes_in_use);
    if (queue->settings.type == QUEUE_STREAM)
        return options->page_size * (STREAM_PAGES + (uint64_t)IDLE_PAGES * queue->consumer_count);
    return options->cache_size;
}

static struct lane *largest_lane(const struct queue *queue)
{
    struct lane *largest = NULL;
    for (size_t i = 0; i < queue->lane_count; i++) {
        if (queue->lanes[i] && (!largest || queue->lanes[i]->memory > largest->memory))
            largest = queue->lanes[i];
    }
    return largest;
}

void cache_forget(struct queue *queue)
{
    queue->broker->cached_queue_count -= link_in_list(&queue->cached);
    link_remove(&queue->cached);
}

void cache_fit(struct queue *queue)
{
    struct broker *broker = queue->broker;
    uint64_t memory = 0;
    uint64_t lanes_in_use = 0;
    for (size_t i = 0; i < queue->lane_count; i++) {
        if (!queue->lanes[i])
            continue;
        lane_shed_backlog(queue->lanes[i]);
        memory += queue->lanes[i]->memory;
        lanes_in_use++;
    }
    uint64_t share = fair_share(queue);
    uint64_t limit = min_u64(own_limit(queue, lanes_in_use), share);
    while (memory > limit) {
        struct lane *lane = largest_lane(queue);
        uint64_t before = lane->memory;
        if (!lane_shed(lane))
            break;
        memory -= before - lane->memory;
    }
    bool is_stuck = memory > limit && !queue->pages_loading;
    if (queue->delay) {
        memory += delay_fit(queue, min_u64(broker->options.cache_size / 2, share));
        is_stuck |= !segments_writable(&broker->store);
    }
    queue->is_spilling = is_stuck || queue->pages_writing;
    if (is_stuck)
        queue_wake_at(queue, broker_now(broker) + UNWRITABLE_PAUSE_MS);

    if (!memory) {
        cache_forget(queue);
    } else if (!link_in_list(&queue->cached)) {
        list_append(&broker->cached_queues, &queue->cached);
        broker->cached_queue_count++;
    }
}

void cache_fit_awake(struct broker *broker)
{
    for (struct queue *queue; (queue = list_pop(&broker->awake_queues, struct queue, awake));) {
        for (size_t i = 0; i < queue->lane_count; i++) {
            if (queue->lanes[i])
                lane_notice_backlog_gone(queue->lanes[i]);
        }
        if (queue->delay)
            delay_drop_released_pages(queue);
        cache_fit(queue);
    }
}

void cache_balance(struct broker *broker)
{
    size_t most = min_u64(broker->cached_queue_count, QUEUES_BALANCED_PER_TURN);
    for (size_t i = 0;
         i < most && broker->pool.used > broker->options.cache_size && !segments_congested(&broker->store);
         i++) {
        struct queue *queue = list_first(&broker->cached_queues, struct queue, cached);
        list_move_to_end(&broker->cached_queues, &queue->cached);
        if (!link_in_list(&queue->awake))
            cache_fit(queue);
    }
}

static bool is_sparse(const struct segment *segment)
{
    uint64_t alive = 0;
    list_each (page, &segment->extents, struct page, extent.link)
        alive += round_up(page->stored_size, BLOCK_ALIGNMENT) * page->count / page->stored_count;
    return !list_empty(&segment->extents) && alive < segment->length / SPARSE_FRACTION;
}

static void find_sparse_segments(struct timer *timer)
{
    struct broker *broker = container_of(timer, struct broker, rescue.timer);
    broker->rescue.segments.count = 0;
    const struct segment *segment;
    map_each (segment, &broker->store.segments.by_number) {
        if (is_sparse(segment))
            array_push(&broker->rescue.segments, segment->number);
    }
}

APART void rescue_schedule(struct broker *broker)
{
    timer_start(&broker->upkeep, &broker->rescue.timer, broker_now(broker) + RESCUE_AFTER_MS,
                find_sparse_segments);
}

/* One page is read at a time. False while that goes on. */
static bool rescue_segment(struct broker *broker, uint64_t number)
{
    for (struct segment *segment; (segment = map_find_number(&broker->store.segments.by_number, number));) {
        struct page *page = list_first(&segment->extents, struct page, extent.link);
        if (!page)
            break;
        if (segment->writer)
            segment_stop_writing(segment->writer);
        page_load(page);
        if (page->transfer || !page->entries)
            return !page->transfer;
        page_unstore(page);
    }
    return true;
}

void rescue_step(struct broker *broker)
{
    while (broker->rescue.segments.count &&
           rescue_segment(broker, broker->rescue.segments.items[broker->rescue.segments.count - 1]))
        broker->rescue.segments.count--;
}
