#include <inttypes.h>

#include "model.h"

enum { SWEEP_SLACK_MS = 10 };

struct load {
    uint64_t count, bytes;
};

static void add(struct load *load, const struct copy *copy)
{
    load->count++;
    load->bytes += copy->letter.size;
}

static bool exceeds(const struct plan *plan, struct load load)
{
    return (plan->max_length && load.count > (uint64_t)plan->max_length) ||
           (plan->max_bytes && load.bytes > (uint64_t)plan->max_bytes);
}

static bool may_be_ready(const struct model *model, struct copy *copy, enum spot spot)
{
    struct stay *stay = stay_at(copy, spot);
    return copy_may_be(copy, spot) && !stay->held && !stay->doomed_at && stay->not_before <= model->now;
}

static bool must_be_ready(struct copy *copy, enum spot spot)
{
    struct stay *stay = stay_at(copy, spot);
    return copy_must_be(copy, spot) && !stay->held && !stay->waiting && !stay->condemned;
}

bool model_may_be_full(struct model *model, struct station *station, enum spot spot, uint64_t count,
                       uint64_t bytes)
{
    const struct plan *plan = &queue_at(station, spot)->plan;
    if (plan->when_full == FULL_DROP_HEAD)
        return false;
    struct load load = {count, bytes};
    each_copy (copy, station) {
        if (may_be_ready(model, copy, spot))
            add(&load, copy);
    }
    return exceeds(plan, load);
}

static void widen_for_expiry(struct model *model, struct station *station)
{
    each_copy (copy, station) {
        struct stay *stay = stay_at(copy, SOURCE);
        if (!copy_may_be(copy, SOURCE) || stay->held)
            continue;
        if (copy->expires_from <= model->now) {
            model->report->counts.expiries += !stay->condemned;
            stay->condemned = true;
        }
        if (stay->condemned)
            copy_endanger(model, copy);
    }
}

/* A copy may be dropped if it and those that may be behind it are too much. */
static void widen_for_length(struct model *model, struct station *station)
{
    const struct plan *plan = plan_of(station);
    bool one_lane = plan->kind == KIND_CLASSIC && !plan->max_priority;
    struct load all = {0}, behind = {0};
    each_copy (copy, station) {
        if (!may_be_ready(model, copy, SOURCE))
            continue;
        add(&all, copy);
        if (copy->letter.delay)
            add(&behind, copy);
    }
    for (size_t i = exceeds(plan, all) ? station->copies.count : 0; i-- > 0;) {
        struct copy *copy = station->copies.items[i];
        if (!may_be_ready(model, copy, SOURCE))
            continue;
        if (!copy->letter.delay)
            add(&behind, copy);
        if (!one_lane || copy->letter.delay || exceeds(plan, behind)) {
            model->report->counts.overflows += !copy->drifts;
            copy_endanger(model, copy);
        }
    }
}

static void widen_for_retention(struct model *model, struct station *station)
{
    const struct plan *plan = plan_of(station);
    struct load behind = {0};
    for (size_t i = station->copies.count; i-- > 0;) {
        struct copy *copy = station->copies.items[i];
        if (!copy_must_be(copy, UNBORN))
            add(&behind, copy);
        if (!exceeds(plan, behind) && !(plan->max_age && copy->published_at + plan->max_age <= model->now))
            continue;
        copy->drifts = true;
        if (copy_may_be(copy, SOURCE))
            copy_allow(model, copy, GONE);
    }
}

void model_widen(struct model *model, struct station *station)
{
    if (plan_of(station)->kind == KIND_STREAM) {
        widen_for_retention(model, station);
        return;
    }
    widen_for_expiry(model, station);
    if (plan_of(station)->when_full == FULL_DROP_HEAD)
        widen_for_length(model, station);
}

/* No crash can bring it back. */
static bool is_finished(const struct model *model, struct copy *copy)
{
    uint64_t promised = copy_promised(model, copy);
    return copy->left_at[SOURCE] <= promised && copy->left_at[TARGET] <= promised;
}

static void forget_finished(const struct model *model, struct station *station)
{
    size_t kept = 0;
    each_copy (copy, station) {
        if (!is_finished(model, copy))
            station->copies.items[kept++] = copy;
    }
    station->copies.count = kept;
}

void model_set_time(struct model *model, int64_t now)
{
    model->now = now;
    for (size_t i = 0; i < model->stations.count; i++) {
        struct station *station = model->stations.items[i];
        if (!station_is_open(station))
            continue;
        if (plan_of(station)->kind != KIND_STREAM)
            forget_finished(model, station);
        model_widen(model, station);
    }
}

void model_check_count(struct model *model, struct station *station, enum spot spot, uint64_t ready)
{
    bool is_stream = plan_of(station)->kind == KIND_STREAM;
    uint64_t least = 0, most = 0;
    each_copy (copy, station) {
        least += is_stream ? !copy_may_be(copy, UNBORN) && !copy->drifts : must_be_ready(copy, spot);
        most += is_stream ? !copy_must_be(copy, UNBORN) : may_be_ready(model, copy, spot);
    }
    if (ready < least || ready > most)
        report_failure(model->report,
                       "a count is wrong: %s has %" PRIu64 " ready, not %" PRIu64 " to %" PRIu64,
                       queue_at(station, spot)->name, ready, least, most);
}

static void end_waits(struct model *model, struct station *station)
{
    each_copy (copy, station) {
        struct stay *stay = stay_at(copy, SOURCE);
        if (!stay->waiting || stay->ready_by > model->now)
            continue;
        stay->waiting = false;
        stay->ready_by = model->now;
        copy->expires_by = min_i64(copy->expires_by, time_after(model->now, copy->life));
        stay->entered_by = min_u64(stay->entered_by, ++model->step);
    }
}

/* Only a queue's own time to live is sure to be acted on at once: a message's may be out of sight on disk. */
static void check_overdue(struct model *model, struct station *station)
{
    int64_t life = plan_of(station)->time_to_live;
    if (queue_at(station, TARGET)->plan.max_length)
        return;
    each_copy (copy, station) {
        struct stay *stay = stay_at(copy, SOURCE);
        int64_t expiry = max_i64((copy->due ? stay->ready_by : copy->published_at) + life, stay->ready_by);
        if (stay->doomed_at ||
            (life && expiry + SWEEP_SLACK_MS < model->now && !stay->held && !stay->waiting))
            copy_exclude(model, copy, SOURCE, "it should have left the queue");
    }
}

static void check_length(struct model *model, struct station *station, uint64_t ready)
{
    const struct plan *plan = plan_of(station);
    if (plan->kind == KIND_STREAM || plan->when_full != FULL_DROP_HEAD ||
        queue_at(station, TARGET)->plan.max_length)
        return;
    struct load load = {.count = ready};
    each_copy (copy, station)
        load.bytes += must_be_ready(copy, SOURCE) ? copy->letter.size : 0;
    if (exceeds(plan, load))
        report_failure(model->report, "%s stays over its length limit", queue_at(station, SOURCE)->name);
}

void model_rest(struct model *model, struct station *station, uint64_t ready)
{
    if (model->impaired)
        return;
    end_waits(model, station);
    check_overdue(model, station);
    check_length(model, station, ready);
    for (enum spot spot = SOURCE; spot <= TARGET; spot++) {
        list_each (taker, &queue_at(station, spot)->takers, struct taker, link) {
            if (model_is_hungry(model, taker))
                model_starve(model, taker);
        }
    }
}
