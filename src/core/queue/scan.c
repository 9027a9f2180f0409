#include "core/queue/scan.h"

#include "core/queue/retry.h"

/* What the scans of a queue may do in one of its runs. A message costs a step, and more if it is large. */
enum { STEPS_PER_RUN = 1024, BYTES_PER_STEP = 256 };

#define INDEX_OF_HEAP SIZE_MAX

enum progress { PROGRESS_MADE, PROGRESS_LATER, PROGRESS_ENDED };

static uint32_t count_scans(const struct queue *queue)
{
    uint32_t count = 0;
    list_each (scan, &queue->scans, struct scan, link)
        count++;
    return count;
}

struct queue *scan_require_queue(const struct client *client, struct slice name, struct error *error)
{
    struct queue *queue = queue_require(client, name, error);
    if (!queue)
        return NULL;
    if (count_scans(queue) < SCANS_PER_QUEUE_MAX)
        return queue;
    error_format(error, ERROR_LOCKED, "queue '%.*s' is being searched %d times already; try again shortly",
                 SLICE_ARGS(name), SCANS_PER_QUEUE_MAX);
    return NULL;
}

static void begin(struct scan *scan, bool is_in_lanes, size_t index, uint64_t sequence)
{
    scan->is_in_lanes = is_in_lanes;
    scan->index = index;
    scan->sequence = sequence;
    list_append(&scan->queue->scans, &scan->link);
    queue_wake(scan->queue);
}

void scan_begin_lanes(struct scan *scan, place_t first)
{
    const struct queue *queue = scan->queue;
    scan->ends = memory_alloc(queue->lane_count * sizeof *scan->ends);
    for (size_t i = 0; i < queue->lane_count; i++)
        scan->ends[i] =
            queue->lanes[i] && scan->filter.states != 1U << STATE_DELAYED ? queue->lanes[i]->end : 0;
    begin(scan, true, min_u64(place_lane(first), queue->lane_count - 1), place_sequence(first));
}

void scan_begin_delayed(struct scan *scan, int64_t earliest_due)
{
    scan->earliest_due = earliest_due;
    scan->latest_due = NEVER;
    begin(scan, false, INDEX_OF_HEAP, 0);
}

/* The lane or the run that it is in, or NULL. */
static struct lane *current_lane(const struct scan *scan)
{
    if (scan->is_in_lanes)
        return scan->queue->lanes[scan->index];
    return scan->index < scan->view.runs.count ? scan->view.runs.items[scan->index].lane : NULL;
}

/* A page that only the scan wanted must not push the consumers' pages out of memory. */
static void give_back_page(struct scan *scan)
{
    struct lane *lane = scan->borrowed ? current_lane(scan) : NULL;
    struct page *page = lane && lane->count ? lane_page(lane, scan->borrowed - 1) : NULL;
    if (page && page->first == scan->borrowed - 1 && page_is_stored(page) && page != lane->current &&
        page->wanted_in != scan->queue->runs)
        page_evict(page);
    scan->borrowed = 0;
}

/* NULL until it has been read. Unlike lane_entry, it does not count as using the page. */
static const struct entry *peek(struct scan *scan, struct lane *lane, uint64_t sequence)
{
    struct page *page = lane_page(lane, sequence);
    if (scan->borrowed != page->first + 1)
        give_back_page(scan);
    if (page->entries)
        return &page->entries[sequence - page->first];
    scan->borrowed = page->first + 1;
    page_load(page);
    return NULL;
}

static void move_to(struct scan *scan, size_t index)
{
    give_back_page(scan);
    scan->index = index;
    scan->sequence = 0;
}

static void stop(struct scan *scan)
{
    give_back_page(scan);
    delay_close_view(&scan->view);
    free(scan->ends);
    scan->ends = NULL;
    link_remove(&scan->link);
}

/* The step is paid for already, and a message that is larger than a run's share must move too. */
bool scan_may_move(struct scan *scan)
{
    scan->queue->steps_left++;
    return queue_may_move(scan->queue);
}

static void remove_message(struct scan *scan, const struct sighting *sighting)
{
    struct queue *queue = scan->queue;
    if (sighting->state == STATE_DELAYED) {
        delay_cancel(queue, &sighting->entry, current_lane(scan), scan->sequence);
    } else {
        struct claim claim = reader_claim(&queue->reader, sighting->place, &sighting->entry);
        if (sighting->state == STATE_READY)
            reader_hold(&queue->reader, &claim);
        reader_settle(&queue->reader, &claim);
    }
    if (sighting->entry.durable)
        journal_raise_barrier(&queue->broker->journal);
    queue_wake(queue);
}

static enum progress show(struct scan *scan, const struct sighting *sighting)
{
    struct queue *queue = scan->queue;
    const struct message *message = sighting->entry.message;
    queue->steps_left -= (uint32_t)min_u64(message->size / BYTES_PER_STEP, queue->steps_left);
    enum scan_verdict verdict = SCAN_NEXT;
    if (filter_takes_state(&scan->filter, sighting->state) && filter_takes(&scan->filter, message))
        verdict = scan->ops->visit(scan, sighting);
    if (verdict == SCAN_WAIT)
        return PROGRESS_LATER;
    if (verdict == SCAN_STOP)
        return PROGRESS_ENDED;
    if (verdict == SCAN_REMOVE)
        remove_message(scan, sighting);
    scan->examined++;
    scan->sequence++;
    return PROGRESS_MADE;
}

static struct sighting sight(const struct reader *reader, place_t place, const struct entry *entry)
{
    const struct retry *retry = retry_find(reader, place);
    enum message_state state = retry_is_leased(reader, place) ? STATE_LEASED
                               : retry && retry->death        ? STATE_DYING
                               : retry && retry->due          ? STATE_RETRYING
                                                              : STATE_READY;
    return (struct sighting){*entry, state, place, retry ? retry->attempts : 0, retry ? retry->due : 0};
}

static enum progress step_in_lanes(struct scan *scan)
{
    const struct reader *reader = &scan->queue->reader;
    struct track *track = reader->tracks[scan->index];
    if (!track || scan->sequence >= scan->ends[scan->index]) {
        if (!scan->index)
            return PROGRESS_ENDED;
        move_to(scan, scan->index - 1);
        return PROGRESS_MADE;
    }
    uint64_t next = lane_next(track->lane, scan->sequence);
    if (!filter_takes_state(&scan->filter, STATE_READY))
        next = number_set_next_absent(&track->unheld, next);
    if (next != scan->sequence) {
        scan->sequence = next;
        return PROGRESS_MADE;
    }
    const struct entry *entry = peek(scan, track->lane, next);
    if (!entry)
        return PROGRESS_LATER;
    struct sighting sighting = sight(reader, place_of(scan->index, next), entry);
    return show(scan, &sighting);
}

static enum progress show_delayed(struct scan *scan, const struct entry *entry)
{
    if (entry->time >= scan->earliest_due && entry->time <= scan->latest_due &&
        delay_is_waiting(scan->queue, entry))
        return show(scan, &(struct sighting){.entry = *entry, .state = STATE_DELAYED, .due = entry->time});
    scan->sequence++;
    return PROGRESS_MADE;
}

/* A run is sorted, so pages outside the due times in question are not read. */
static enum progress step_in_run(struct scan *scan, const struct run_view *run)
{
    if (run->lane)
        scan->sequence = lane_next(run->lane, scan->sequence);
    const struct page *page =
        run->lane && scan->sequence < run->end ? lane_page(run->lane, scan->sequence) : NULL;
    if (!page || page->earliest > scan->latest_due) {
        move_to(scan, scan->index + 1);
        return PROGRESS_MADE;
    }
    if (page->latest < scan->earliest_due) {
        scan->sequence = page->first + page->span;
        return PROGRESS_MADE;
    }
    const struct entry *entry = peek(scan, run->lane, scan->sequence);
    return entry ? show_delayed(scan, entry) : PROGRESS_LATER;
}

static enum progress step_in_delayed(struct scan *scan)
{
    struct delay_view *view = &scan->view;
    if (!view->queue) {
        bool was_purged = scan->index != INDEX_OF_HEAP || scan->sequence;
        if (was_purged || !delay_count(scan->queue) || !filter_takes_state(&scan->filter, STATE_DELAYED))
            return PROGRESS_ENDED;
        if (!delay_open_view(scan->queue, view))
            return PROGRESS_LATER;
    }
    if (scan->index != INDEX_OF_HEAP)
        return scan->index < view->runs.count ? step_in_run(scan, &view->runs.items[scan->index])
                                              : PROGRESS_ENDED;
    if (scan->sequence < view->messages.count)
        return show_delayed(scan, &view->messages.items[scan->sequence]);
    move_to(scan, 0);
    return PROGRESS_MADE;
}

static enum progress advance(struct scan *scan)
{
    enum progress progress = PROGRESS_MADE;
    while (progress == PROGRESS_MADE && queue_may_work(scan->queue))
        progress = scan->is_in_lanes ? step_in_lanes(scan) : step_in_delayed(scan);
    return progress;
}

/* Each has a share of every run, since a page that was read for it may not stay until the next. They keep
 * their order, so the view of the delayed messages goes to the one that has waited longest. */
void scan_step_all(struct queue *queue)
{
    uint32_t share = STEPS_PER_RUN / (uint32_t)max_u64(count_scans(queue), 1);
    list_each_safe (scan, &queue->scans, struct scan, link) {
        queue->steps_left = share;
        if (advance(scan) == PROGRESS_ENDED) {
            stop(scan);
            scan->ops->ended(scan, NULL);
        }
    }
}

void scan_fail_all(struct queue *queue, const struct error *error)
{
    for (struct scan *scan; (scan = list_first(&queue->scans, struct scan, link));) {
        stop(scan);
        scan->ops->ended(scan, error);
    }
}

void scan_abandon_queue(struct queue *queue)
{
    if (list_empty(&queue->scans))
        return;
    struct error error;
    error_format(&error, ERROR_NOT_FOUND, "queue '%.*s' was deleted", SLICE_ARGS(queue->name));
    scan_fail_all(queue, &error);
}

void scan_close(struct scan *scan)
{
    if (scan_is_running(scan))
        stop(scan);
    filter_free(&scan->filter);
}
