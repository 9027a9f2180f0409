/* The messages that are in segments, and the totals that depend on them. */
#include <inttypes.h>
#include <stdio.h>

#include "core/journal/replay.h"
#include "core/queue/delay.h"
#include "core/queue/retry.h"
#include "core/repair/repair.h"

/* Going through the pages of one queue. */
struct tally {
    struct repair *repair;
    struct queue *queue;
    struct buffer record, scratch;
    uint64_t waiting; /* delayed messages */
    struct error *error;
};

static void drain(struct repair *repair)
{
    struct disk *disk = repair->broker.store.disk;
    disk->ops->drain(disk);
}

void pages_adopt_record(struct repair *repair, struct slice record)
{
    struct queue *queue = repair->strays;
    struct input in = input_of(record);
    input_varint(&in);
    for (struct entry entry = {0}; in.left;) {
        page_read_entry(&repair->broker.pool, &in, &entry);
        if (!entry.message)
            break;
        if (entry.durable)
            queue_append(queue, place_of(0, queue_lane(queue, 0)->end), &entry);
        message_release(entry.message);
    }
    replay_spill(&repair->broker);
}

void pages_adopt_strays(struct repair *repair)
{
    struct survey *survey = &repair->survey;
    for (size_t i = 0; i < survey->segments.count; i++) {
        uint64_t number = survey->segments.items[i];
        if (map_find_number(&repair->broker.store.segments.by_number, number))
            continue;
        if (!repair->strays && !(repair->strays = stand_in_queue(repair, 0)))
            return;
        survey_read_segment(survey, number);
    }
    if (repair->strays)
        repair_say(repair,
                   "%" PRIu64 " messages are in segments that no queue names; %s has them, "
                   "and some may have been consumed before",
                   queue_lane(repair->strays, 0)->count, repair_title(repair->strays).text);
}

static struct file_name name_of(const struct page *page)
{
    return file_numbered(FILE_SEGMENT_PREFIX, page->extent.segment->number);
}

/* Reads the page's record from one disk, or writes it to the other. Returns 0 or -errno. */
static int transfer(struct tally *tally, struct disk *disk, const struct page *page, bool writes)
{
    const struct extent *extent = &page->extent;
    int file = disk->ops->open(disk, name_of(page).text, writes);
    if (file < 0)
        return file;
    struct block_cursor at = {disk, file, extent->segment->number, extent->offset};
    struct block_label label = {.flags = BLOCK_PADDED, .position = extent->offset};
    int result = writes ? block_write_record(&at, label, buffer_slice(&tally->record), &tally->scratch)
                        : block_read_record(&at, &label, &tally->record);
    disk->ops->close(disk, file);
    return result == 0 && label.position != extent->offset ? -EBADMSG : result;
}

static void drop(struct tally *tally, struct page *page, size_t lane, const char *cause)
{
    struct repair *repair = tally->repair;
    uint64_t first = page->first + page->head, end = page->first + page->span;
    repair_say(repair, "%s", cause);
    if (lane == LANE_OF_LAST_RUN) {
        repair_say(repair, "%s loses up to %" PRIu32 " delayed messages, due from %s to %s",
                   repair_title(tally->queue).text, page->count, repair_time(page->earliest).text,
                   repair_time(page->latest).text);
        lane_remove(page->lane, first, end, 0, 0);
        return;
    }
    char times[128];
    snprintf(times, sizeof times, ", which arrived from %.40s to %.40s", repair_time(page->earliest).text,
             repair_time(page->latest).text);
    repair_lose_messages(repair, tally->queue, place_of(lane, first), place_of(lane, end), page->count,
                         times);
    reader_settle_range(&tally->queue->reader, place_of(lane, first), end - first, 0, 0);
}

/* Loads a page, or else sets `cause`. What is in a segment of the source is first copied to the target. */
static bool load(struct tally *tally, struct page *page, struct error *cause)
{
    struct repair *repair = tally->repair;
    struct disk *source = repair->checkup->source, *target = repair->checkup->target;
    if (page->extent.segment->named_by) {
        int result = transfer(tally, source, page, false);
        repair->survey.done += page->stored_size;
        repair_tell_progress(repair);
        if (result < 0) {
            file_unreadable(cause, source, name_of(page).text, page->extent.offset, result);
            return true;
        }
        result = target ? transfer(tally, target, page, true) : 0;
        if (result < 0)
            return file_error(tally->error, target, "write", name_of(page).text, result);
        page->extent.segment->unsynced = true;
    } else if (!target) {
        return true; /* it comes from the log, and was spilled to a disk that ignores writes */
    }
    page_load(page);
    drain(repair);
    if (!page->entries)
        file_damaged(cause, source, name_of(page).text, page->extent.offset,
                     "a page does not hold the messages that it should");
    queue_forget_damage(tally->queue);
    tally->queue->unreadable_until = 0;
    return true;
}

static uint64_t count_waiting(const struct queue *queue, const struct page *page)
{
    if (!page->entries)
        return page->count;
    uint64_t count = 0;
    page_each (index, page)
        count += delay_is_waiting(queue, &page->entries[index]);
    return count;
}

/* `index` is the lane's priority, or LANE_OF_LAST_RUN for any run. */
static bool verify_lane(struct tally *tally, struct lane *lane, size_t index)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < lane->pages.count;) {
        struct page *page = ring_at(&lane->pages, i);
        struct error cause = {0};
        if (page->extent.segment && !load(tally, page, &cause))
            return false;
        if (cause.kind) {
            drop(tally, page, index, cause.text);
            continue;
        }
        bytes += page->body_bytes;
        if (index == LANE_OF_LAST_RUN)
            tally->waiting += count_waiting(tally->queue, page);
        if (page->extent.segment)
            page_evict(page);
        i++;
    }
    lane->bytes = lane->durable_bytes = bytes;
    return true;
}

static bool verify_delayed(struct tally *tally)
{
    struct delay_view view;
    if (!tally->queue->delay || !delay_open_view(tally->queue, &view))
        return true;
    for (size_t i = 0; i < view.messages.count; i++)
        tally->waiting += delay_is_waiting(tally->queue, &view.messages.items[i]);
    bool ok = true;
    for (size_t i = 0; ok && i < view.runs.count; i++)
        ok = verify_lane(tally, view.runs.items[i].lane, LANE_OF_LAST_RUN);
    delay_close_view(&view);
    delay_set_count(tally->queue, tally->waiting);
    return ok;
}

/* A message may have come back in a readable record, and have arrived in a lost one. */
static void forget_lost_retries(struct queue *queue, const struct reader *reader)
{
    ARRAY_OF(place_t) lost = {0};
    const struct retry *retry;
    map_each (retry, &reader->retries) {
        place_t place = retry->claim.place;
        if (!lane_has(queue_lane(queue, place_lane(place)), place_sequence(place)))
            array_push(&lost, place);
    }
    for (size_t i = 0; i < lost.count; i++)
        reader_settle_range(&queue->reader, lost.items[i], 1, 0, 0);
    free(lost.items);
}

static bool verify_queue(struct tally *tally)
{
    struct queue *queue = tally->queue;
    struct checkup *checkup = tally->repair->checkup;
    forget_lost_retries(queue, &queue->reader);
    list_each (group, &queue->stream_readers, struct reader, link)
        forget_lost_retries(queue, group);
    for (size_t i = 0; i < queue->lane_count; i++) {
        if (queue->lanes[i] && !verify_lane(tally, queue->lanes[i], i))
            return false;
        checkup->verdict.messages += queue->lanes[i] ? queue->lanes[i]->count : 0;
    }
    tally->waiting = 0;
    bool ok = verify_delayed(tally);
    checkup->verdict.messages += tally->waiting;
    checkup->verdict.queues++;
    return ok;
}

bool pages_verify(struct repair *repair, struct error *error)
{
    struct tally tally = {.repair = repair, .error = error};
    bool ok = true;
    drain(repair);
    list_each (object, &repair->broker.objects.by_age, struct object, link) {
        if (ok && object->type == &queue_object_type) {
            tally.queue = container_of(object, struct queue, object);
            ok = verify_queue(&tally);
        }
    }
    buffer_free(&tally.record);
    buffer_free(&tally.scratch);
    return ok;
}
