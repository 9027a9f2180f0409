#include "core/queue/lane.h"

#include "core/queue/queue.h"

void lane_init(struct lane *lane, struct queue *queue, uint64_t page_size, uint32_t read_ahead)
{
    *lane = (struct lane){.queue = queue, .page_size = (uint32_t)page_size, .read_ahead = read_ahead};
    list_init(&lane->read);
    list_init(&lane->unread);
}

void lane_free(struct lane *lane)
{
    for (size_t i = 0; i < lane->pages.count; i++)
        page_free(ring_at(&lane->pages, i));
    ring_free(&lane->pages);
    segment_stop_writing(&lane->segment);
}

static bool takes_more(const struct page *page, uint64_t sequence)
{
    return page && !page->extent.segment && sequence - page->first < PAGE_SPAN_MAX &&
           page->memory < page->lane->page_size + page->capacity * sizeof(struct entry);
}

void lane_append(struct lane *lane, uint64_t sequence, const struct entry *entry)
{
    assert(sequence >= lane->end);
    struct page *page = ring_last(&lane->pages);
    if (unlikely(!takes_more(page, sequence))) {
        if (page)
            lane->last_span = page->extent.segment ? 1 : page->span;
        page = page_create(lane, sequence);
        ring_append(&lane->pages, page);
    }
    page_append(page, (uint32_t)(sequence - page->first), entry);
    lane->end = sequence + 1;
    lane->ends_unlogged = !entry->durable;
    lane->count++;
    lane->bytes += entry->message->body_length;
    lane->durable_bytes += entry->durable ? entry->message->body_length : 0;
}

void lane_append_page(struct lane *lane, struct page *page)
{
    ring_append(&lane->pages, page);
    lane->end = page->first + page->span;
    lane->count += page->count;
    lane->backlogged = true;
}

/* The index of the page that spans `sequence`, or else of one next to where it would be. */
static size_t locate(const struct lane *lane, uint64_t sequence)
{
    size_t count = ring_count_up_to(&lane->pages, sequence);
    return count ? count - 1 : 0;
}

static uint64_t index_in(const struct page *page, uint64_t sequence)
{
    return sequence > page->first ? sequence - page->first : 0;
}

uint64_t lane_next(const struct lane *lane, uint64_t sequence)
{
    const struct page *page = lane->current;
    if (likely(page && sequence - page->first < page->span)) {
        uint32_t index = page_next(page, sequence - page->first);
        if (likely(index < page->span))
            return page->first + index;
    }
    for (size_t i = locate(lane, sequence); i < lane->pages.count; i++) {
        page = ring_at(&lane->pages, i);
        uint32_t index = page_next(page, index_in(page, sequence));
        if (index < page->span)
            return page->first + index;
    }
    return lane->end;
}

struct page *lane_page(const struct lane *lane, uint64_t sequence)
{
    return ring_at(&lane->pages, locate(lane, sequence));
}

APART struct entry *lane_turn_to(struct lane *lane, uint64_t sequence)
{
    size_t index = locate(lane, sequence);
    /* With the cache full, what is read ahead would only be evicted again. */
    const struct broker *broker = lane->queue->broker;
    size_t ahead = broker->pool.used < broker->options.cache_size / 2 ? lane->read_ahead : 0;
    for (size_t i = index; i <= index + ahead && i < lane->pages.count; i++)
        page_load(ring_at(&lane->pages, i));
    struct page *page = ring_at(&lane->pages, index);
    if (!page->entries)
        return NULL;
    page_touch(page);
    lane->current = page;
    return &page->entries[sequence - page->first];
}

/* Returns how many it removed, or would have: it leaves a page that is to go as a whole. */
static uint32_t remove_from_page(struct page *page, uint64_t from, uint64_t end)
{
    uint64_t stop = min_u64(end - page->first, page->span);
    uint32_t before = page->count;
    if (stop == page->span && index_in(page, from) <= page->head)
        return before;
    for (uint32_t index = page_next(page, index_in(page, from)); index < stop;
         index = page_next(page, index + 1))
        page_remove(page, index);
    return before - page->count;
}

APART uint64_t lane_remove(struct lane *lane, uint64_t from, uint64_t end, uint64_t bytes,
                           uint64_t durable_bytes)
{
    uint64_t total = 0;
    for (size_t i = locate(lane, from); i < lane->pages.count;) {
        struct page *page = ring_at(&lane->pages, i);
        if (page->first >= end)
            break;
        uint32_t before = page->count;
        uint32_t removed = remove_from_page(page, from, end);
        total += removed;
        if (likely(removed < before)) {
            i++;
            continue;
        }
        if (i + 1 == lane->pages.count)
            lane->last_span = page->span / 2;
        page_free(ring_remove(&lane->pages, i));
    }
    lane->count -= total;
    lane->bytes -= bytes;
    lane->durable_bytes -= durable_bytes;
    return total;
}

static bool evict(struct page *page)
{
    if (!page || (!page->extent.segment && !segments_writable(&page->lane->queue->broker->store)))
        return false;
    page_evict(page);
    return true;
}

/* The oldest unread page, unless that is the last one, which is still filling. */
static struct page *oldest_full_unread(const struct lane *lane)
{
    struct page *page = list_first(&lane->unread, struct page, link);
    return page == ring_last(&lane->pages) ? NULL : page;
}

/* A run that waits for a read is made again when that is done. If it then lacked a page that it had the last
 * time, it would ask for that, and so on for ever. */
static struct page *oldest_dispensable_read(const struct lane *lane)
{
    const struct queue *queue = lane->queue;
    list_each (page, &lane->read, struct page, link) {
        if (!queue->pages_loading || (page->wanted_in != queue->runs && page != lane->current))
            return page;
    }
    return NULL;
}

bool lane_shed(struct lane *lane)
{
    if (evict(oldest_full_unread(lane))) {
        lane->backlogged = true;
        return true;
    }
    return evict(oldest_dispensable_read(lane)) || evict(list_first(&lane->unread, struct page, link));
}

void lane_notice_backlog_gone(struct lane *lane)
{
    const struct page *first = ring_first(&lane->pages);
    lane->backlogged &= first && first->extent.segment;
}

void lane_shed_backlog(struct lane *lane)
{
    while (lane->backlogged && evict(oldest_full_unread(lane)))
        continue;
}

uint64_t lane_footprint(const struct lane *lane)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < lane->pages.count; i++) {
        const struct page *page = ring_at(&lane->pages, i);
        bytes += page->entries ? page->memory : page->stored_size * page->count / page->stored_count;
    }
    return bytes;
}
