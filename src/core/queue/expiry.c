#include "core/queue/expiry.h"

#include "core/queue/queue.h"

enum {
    SWEEP_PAUSE_MS = 4,
    /* A sweep that has looked at many messages waits longer, so that sweeps take a few percent at most. */
    LOOKS_PER_MS_OF_PAUSE = 1000,
    REFUSED_PAUSE_MS = 100,
};

struct sweep {
    struct queue *queue;
    int64_t now;
    int64_t next; /* the earliest expiry that is still to come */
    int64_t looks;
    bool unfinished; /* it waits for something that will wake the queue */
};

int64_t expiry_of(const struct queue *queue, const struct entry *entry)
{
    return min_i64(entry_expiry(entry), time_after(entry->time, queue->settings.message_ttl));
}

bool expiry_has_passed(const struct queue *queue, const struct entry *entry)
{
    return expiry_of(queue, entry) < broker_now(queue->broker);
}

bool expiry_is_immediate(const struct queue *queue, const struct entry *entry)
{
    return expiry_of(queue, entry) == entry->time;
}

/* A message with no time to live has had its one chance once the queue has dispatched, as it has before any
 * sweep. So it need not wait for the clock to move on. */
static int64_t for_sweep(const struct entry *entry, int64_t expiry)
{
    return expiry - (expiry == entry->time);
}

void expiry_expect_entry(struct queue *queue, const struct entry *entry)
{
    expiry_expect(queue, for_sweep(entry, expiry_of(queue, entry)));
}

void expiry_expect(struct queue *queue, int64_t expiry)
{
    if (expiry == NEVER || queue->settings.type == QUEUE_STREAM)
        return;
    queue->has_expiring = true;
    queue->expiry_due = min_i64(queue->expiry_due, expiry + 1);
}

void expiry_look_again(struct queue *queue)
{
    if (queue->has_expiring)
        expiry_expect(queue, broker_now(queue->broker));
}

/* Dead-letters or drops a ready message. If it cannot do so now, the message stays and the queue is woken. */
static bool discard(struct queue *queue, place_t place, enum death death)
{
    if (!queue_may_move(queue))
        return false;
    const struct entry *entry = lane_entry(queue->lanes[place_lane(place)], place_sequence(place));
    if (!entry)
        return false;
    struct claim claim = reader_claim(&queue->reader, place, entry);
    if (dead_letter(queue, entry->message, claim.durable, death, true) != BURIAL_DONE) {
        queue_wake_at(queue, broker_now(queue->broker) + REFUSED_PAUSE_MS);
        return false;
    }
    reader_hold(&queue->reader, &claim);
    reader_settle(&queue->reader, &claim);
    return true;
}

/* The queue's own time to live runs out in order, so only the head of a lane is ever read back for it. */
static void sweep_head(struct sweep *sweep, size_t index)
{
    struct queue *queue = sweep->queue;
    struct track *track = queue->reader.tracks[index];
    for (uint64_t sequence; (sequence = track_first(track, &track->unheld)) < track->lane->end;) {
        struct page *page = lane_page(track->lane, sequence);
        page->wanted_in = queue->runs;
        const struct entry *entry = page->entries ? &page->entries[sequence - page->first] : NULL;
        int64_t expiry =
            entry ? for_sweep(entry, expiry_of(queue, entry))
                  : min_i64(page->expires, time_after(page->earliest, queue->settings.message_ttl));
        if (expiry >= sweep->now) {
            sweep->next = min_i64(sweep->next, expiry);
            return;
        }
        if (!page->entries)
            lane_entry(track->lane, sequence);
        if (!page->entries || !discard(queue, place_of(index, sequence), DEATH_EXPIRED)) {
            sweep->unfinished = true;
            return;
        }
    }
}

typedef ARRAY_OF(uint64_t) sequences_t;

/* Collects the expired messages that are not held, and leaves `expires` at the earliest of those to come. */
static void sweep_page(struct sweep *sweep, const struct track *track, struct page *page,
                       sequences_t *expired)
{
    if (page->expires <= sweep->now) {
        int64_t earliest = NEVER;
        page_each (index, page) {
            const struct entry *entry = &page->entries[index];
            int64_t expiry = for_sweep(entry, entry_expiry(entry));
            if (expiry < sweep->now && number_set_has(&track->unheld, page->first + index))
                array_push(expired, page->first + index);
            else if (expiry >= sweep->now)
                sweep->next = min_i64(sweep->next, expiry);
            earliest = min_i64(earliest, expiry);
        }
        page->expires = earliest;
        sweep->looks += page->count;
    } else {
        sweep->next = min_i64(sweep->next, page->expires);
    }
}

static int compare_sequences(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* Messages with an expiration of their own can run out anywhere. Those on disk wait until they are read. */
static void sweep_memory(struct sweep *sweep, size_t index)
{
    struct track *track = sweep->queue->reader.tracks[index];
    sequences_t expired = {0};
    list_each (page, &track->lane->read, struct page, link)
        sweep_page(sweep, track, page, &expired);
    list_each (page, &track->lane->unread, struct page, link)
        sweep_page(sweep, track, page, &expired);
    if (expired.count)
        qsort(expired.items, expired.count, sizeof *expired.items, compare_sequences);
    for (size_t i = 0; i < expired.count && !sweep->unfinished; i++)
        sweep->unfinished = !discard(sweep->queue, place_of(index, expired.items[i]), DEATH_EXPIRED);
    free(expired.items);
}

static void sweep_lanes(struct queue *queue)
{
    struct sweep sweep = {.queue = queue, .now = broker_now(queue->broker), .next = NEVER};
    queue->expiry_due = NEVER;
    for (size_t i = queue->lane_count; i-- > 0;) {
        if (queue->lanes[i])
            sweep_head(&sweep, i);
        if (queue->lanes[i] && !sweep.unfinished)
            sweep_memory(&sweep, i);
    }
    if (sweep.unfinished)
        queue->expiry_due = sweep.now;
    else
        expiry_expect(queue,
                      max_i64(sweep.next, sweep.now + SWEEP_PAUSE_MS + sweep.looks / LOOKS_PER_MS_OF_PAUSE));
}

/* As in RabbitMQ, the head of a priority queue is its most urgent message. */
static void drop_head(struct queue *queue)
{
    for (size_t i = queue->lane_count; i > 0 && queue_would_overflow(queue, 0, 0);) {
        size_t index = queue_shares_lanes(queue) ? queue->lane_count - i : i - 1;
        struct track *track = queue->reader.tracks[index];
        uint64_t sequence = track ? track_first(track, &track->unheld) : 0;
        if (!track || sequence == track->lane->end)
            i--;
        else if (!discard(queue, place_of(index, sequence), DEATH_MAX_LENGTH))
            return;
    }
}

void expiry_enforce(struct queue *queue)
{
    if (queue->expiry_due <= broker_now(queue->broker))
        sweep_lanes(queue);
    if (queue->expiry_due > broker_now(queue->broker))
        queue_wake_at(queue, queue->expiry_due);
    if (queue->settings.overflow == OVERFLOW_DROP_HEAD)
        drop_head(queue);
}
