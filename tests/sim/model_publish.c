#include <inttypes.h>

#include "model.h"

enum verdict { NO, PERHAPS, YES };

static enum verdict is_duplicate(const struct model *model, const struct station *station,
                                 const struct letter *letter)
{
    const struct dedup_key *key = &station->keys[letter->key];
    return model->now < key->surely_until ? YES : model->now <= key->perhaps_until ? PERHAPS : NO;
}

static bool may_refuse(struct model *model, struct station *station, const struct letter *letter)
{
    return is_duplicate(model, station, letter) != YES &&
           model_may_be_full(model, station, SOURCE, 1, letter->size);
}

static void set_times(const struct model *model, struct copy *copy)
{
    const struct plan *plan = plan_of(copy->station);
    const struct letter *letter = &copy->letter;
    copy->life = plan->kind == KIND_STREAM
                     ? NEVER
                     : min_i64(plan->time_to_live ?: NEVER, letter->time_to_live ?: NEVER);
    copy->published_at = model->now;
    copy->due = letter->delay ? model->now + letter->delay : 0;
    copy->expires_from = time_after(model->now + letter->delay, copy->life);
    copy->expires_by = letter->delay ? NEVER : copy->expires_from;

    struct stay *stay = stay_at(copy, SOURCE);
    stay->not_before = copy->due;
    stay->ready_by = copy->due ? copy->due + 1 : 0;
    stay->waiting = letter->delay;
    stay->entered_from = model->step;
    stay->entered_by = letter->delay ? STILL : model->step;
}

static struct copy *add_copy(struct model *model, struct station *station, const struct letter *letter)
{
    struct copy *copy = memory_alloc(sizeof *copy);
    *copy = (struct copy){*letter, station, .left_at[UNBORN] = STILL, .offset = -1,
                          .number = model->copies.count};
    bool persistent = letter->persistent;
    for (enum spot spot = SOURCE; spot <= TARGET; spot++) {
        const struct plan *plan = &queue_at(station, spot)->plan;
        persistent |= plan->kind != KIND_CLASSIC;
        stay_at(copy, spot)->durable = persistent && plan_is_durable(plan);
    }
    model->step++;
    set_times(model, copy);
    array_push(&model->copies, copy);
    array_push(&station->copies, copy);
    return copy;
}

static void remember_key(const struct model *model, struct copy *copy)
{
    int64_t window = plan_of(copy->station)->dedup_window;
    struct dedup_key *key = &copy->station->keys[copy->letter.key];
    if (!window || !copy->letter.key)
        return;
    key->perhaps_until = model->now + window;
    key->copy = copy;
    key->surely_until = copy_must_be(copy, SOURCE) ? key->perhaps_until : 0;
}

static void arrive(struct model *model, struct landing *landing, const struct letter *letter,
                   enum verdict refused)
{
    struct station *station = landing->station;
    enum verdict duplicate = is_duplicate(model, station, letter);
    if (duplicate == YES) {
        model->report->counts.duplicates++;
        landing->copy = station->keys[letter->key].copy; /* the confirm vouches for the original */
        return;
    }
    struct copy *copy = landing->copy = add_copy(model, station, letter);
    bool is_sure = duplicate == NO && refused != PERHAPS;
    if (refused != NO && plan_of(station)->when_full == FULL_REJECT_TO_TARGET &&
        station_has(station, TARGET)) {
        is_sure &= !model_may_be_full(model, station, TARGET, 1, 0);
        copy_allow(model, copy, TARGET);
        if (is_sure)
            copy_exclude(model, copy, UNBORN, "");
    }
    if (refused == YES)
        return;
    copy_allow(model, copy, SOURCE);
    if (is_sure)
        copy_exclude(model, copy, UNBORN, "");
    copy->urgent_at = model->step;
    remember_key(model, copy);
    model_widen(model, station);
}

void model_publish(struct model *model, const struct letter *letter, struct landing *landings, size_t count,
                   bool refused)
{
    size_t suspects = 0;
    for (size_t i = 0; i < count; i++)
        suspects += may_refuse(model, landings[i].station, letter);
    if (refused && !suspects)
        report_failure(model->report, "refused though there is room: message %" PRIu32, letter->id);
    model->report->counts.refusals += refused;

    for (size_t i = 0; i < count; i++) {
        struct station *station = landings[i].station;
        const struct plan *plan = plan_of(station);
        if (!refused && plan->when_full != FULL_DROP_HEAD && plan->max_length &&
            landings[i].ready > (uint64_t)plan->max_length && is_duplicate(model, station, letter) == NO)
            report_failure(model->report, "taken by a full queue: message %" PRIu32, letter->id);
        bool is_suspect = refused && may_refuse(model, station, letter);
        arrive(model, &landings[i], letter, !is_suspect ? NO : suspects == 1 ? YES : PERHAPS);
    }
}
