#include "model.h"

void model_note_offset(struct model *model, struct copy *copy, uint64_t offset)
{
    if (copy->offset >= 0 && copy->offset != (int64_t)offset)
        model_fail(model, copy, "its offset has changed");
    copy->offset = (int64_t)offset;
    each_copy (other, copy->station) {
        if (other != copy && other->offset >= 0 &&
            (other->number < copy->number ? other->offset >= copy->offset : other->offset <= copy->offset))
            model_fail(model, copy, "its offset is out of order");
    }
}

void model_start_reading(struct model *model, struct taker *taker, uint64_t choice)
{
    struct subscription *subscription = &taker->subscription;
    size_t count = taker->station->copies.count;
    struct copy **copies = taker->station->copies.items;
    if (subscription->start == START_NEXT)
        taker->next = count;
    if (subscription->start == START_OFFSET && count && copies[choice % count]->offset >= 0) {
        taker->next = choice % count;
        subscription->start_at = copies[taker->next]->offset;
    }
    if (subscription->start == START_TIME) {
        subscription->start_at = (count ? copies[choice % count]->published_at : model->now) / 1000;
        while (taker->next < count && copies[taker->next]->published_at < subscription->start_at * 1000)
            taker->next++;
    }
}

/* The reader has gone past this copy without getting it. */
static void skip(struct model *model, struct taker *taker, struct copy *copy)
{
    if (!filter_passes(taker->subscription.filter, &copy->letter))
        return;
    if (copy->drifts)
        model->report->counts.trimmed++;
    else if (copy_may_be(copy, UNBORN))
        copy_found(model, copy, UNBORN);
    else
        model_fail(model, copy, "missing from the stream");
}

struct copy *model_read(struct model *model, struct taker *taker, const struct delivery *delivery)
{
    struct copy *copy = model_identify(model, taker, delivery->message);
    if (!filter_passes(taker->subscription.filter, &copy->letter))
        model_fail(model, copy, "read against the selector");
    copy_exclude(model, copy, UNBORN, "the stream has what it should not");
    model_note_offset(model, copy, delivery->sequence);
    model->report->counts.stream_reads++;
    taker->holds++;
    for (; taker->next < taker->station->copies.count; taker->next++) {
        if (taker->station->copies.items[taker->next] == copy) {
            taker->next++;
            return copy;
        }
        skip(model, taker, taker->station->copies.items[taker->next]);
    }
    model_fail(model, copy, "read twice, out of order or from before the start");
}

void model_read_all(struct model *model, struct taker *taker)
{
    while (taker->holds < model->max_unsettled && taker->next < taker->station->copies.count)
        skip(model, taker, taker->station->copies.items[taker->next++]);
}
