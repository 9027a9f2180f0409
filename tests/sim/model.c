#include "model.h"

#include <inttypes.h>

void model_free(struct model *model)
{
    for (size_t i = 0; i < model->stations.count; i++) {
        free(model->stations.items[i]->copies.items);
        free(model->stations.items[i]);
    }
    for (size_t i = 0; i < model->copies.count; i++)
        free(model->copies.items[i]);
    free(model->stations.items);
    free(model->copies.items);
    free(model->effects.items);
}

void model_fail(const struct model *model, struct copy *copy, const char *finding)
{
    report_failure(model->report, "%s: message %" PRIu32 " of %s, which may be:%s%s%s%s", finding,
                   copy->letter.id, queue_at(copy->station, SOURCE)->name,
                   copy_may_be(copy, UNBORN) ? " unborn" : "", copy_may_be(copy, SOURCE) ? " queued" : "",
                   copy_may_be(copy, TARGET) ? " dead-lettered" : "", copy_may_be(copy, GONE) ? " gone" : "");
}

bool copy_must_be(const struct copy *copy, enum spot spot)
{
    for (enum spot other = UNBORN; other < SPOT_COUNT; other++) {
        if (copy_may_be(copy, other) != (other == spot))
            return false;
    }
    return true;
}

void copy_allow(struct model *model, struct copy *copy, enum spot spot)
{
    if (spot == TARGET && !copy->left_at[TARGET]) {
        stay_at(copy, TARGET)->entered_from = ++model->step;
        stay_at(copy, TARGET)->entered_by = STILL;
    }
    copy->left_at[spot] = STILL;
}

void copy_exclude(struct model *model, struct copy *copy, enum spot spot, const char *finding)
{
    if (copy_must_be(copy, spot))
        model_fail(model, copy, finding);
    if (!copy_may_be(copy, spot))
        return;
    if (*finding)
        report_trace(model->report, "    model: %" PRIu32 " is not at %d in %s, or else: %s", copy->letter.id,
                     spot, queue_at(copy->station, SOURCE)->name, finding);
    copy->left_at[spot] = ++model->step;
    struct stay *target = stay_at(copy, TARGET);
    if (spot < TARGET && !copy_may_be(copy, UNBORN) && !copy_may_be(copy, SOURCE))
        target->entered_by = min_u64(target->entered_by, model->step);
}

void copy_found(struct model *model, struct copy *copy, enum spot spot)
{
    if (!copy_may_be(copy, spot))
        model_fail(model, copy,
                   spot == SOURCE ? "the queue has what it should not" : "the target has what it should not");
    for (enum spot other = UNBORN; other < spot; other++)
        copy_exclude(model, copy, other, "");
    for (enum spot other = spot + 1; other < SPOT_COUNT; other++)
        copy->left_at[other] = 0;
}

void copy_move(struct model *model, struct copy *copy, enum spot from, enum spot to)
{
    if (!copy_may_be(copy, from))
        return;
    copy_allow(model, copy, to);
    copy_exclude(model, copy, from, "");
}

static enum spot graveyard(struct station *station)
{
    return queue_at(station, TARGET)->exists.value ? TARGET : GONE;
}

void copy_endanger(struct model *model, struct copy *copy)
{
    copy->drifts = true;
    copy_allow(model, copy, graveyard(copy->station));
}

void copy_discard(struct model *model, struct copy *copy)
{
    if (graveyard(copy->station) == GONE) {
        copy_move(model, copy, SOURCE, GONE);
        return;
    }
    model->report->counts.full_targets += model_may_be_full(model, copy->station, TARGET, 1, 0);
    copy_endanger(model, copy);
    stay_at(copy, SOURCE)->condemned = true;
    stay_at(copy, SOURCE)->doomed_at = ++model->step;
}

void copy_vouch(struct copy *copy, enum spot spot)
{
    for (enum spot earlier = UNBORN; earlier < spot && stay_at(copy, spot)->durable; earlier++) {
        if (!copy_may_be(copy, earlier))
            copy->promised = max_u64(copy->promised, copy->left_at[earlier]);
    }
}

struct station *model_add_station(struct model *model, size_t slot, struct plan source, struct plan target)
{
    struct station *station = memory_new(struct station);
    for (enum spot spot = SOURCE; spot <= TARGET; spot++) {
        struct model_queue *queue = queue_at(station, spot);
        snprintf(queue->name, sizeof queue->name, "%c%zu", spot == SOURCE ? 'q' : 'd', slot);
        queue->plan = spot == SOURCE ? source : target;
        list_init(&queue->takers);
    }
    array_push(&model->stations, station);
    return station;
}

void model_set_fact(struct model *model, struct fact *fact, bool value)
{
    if (fact->value != value)
        *fact = (struct fact){value, ++model->step};
}

void model_delete_queue(struct model *model, struct station *station, enum spot spot)
{
    each_copy (copy, station)
        copy_move(model, copy, spot, GONE);
    if (spot == SOURCE)
        model_set_fact(model, &station->bound, false);
    model_set_fact(model, &queue_at(station, spot)->exists, false);
}

/* What is owed to the target stays. */
void model_purge(struct model *model, struct station *station, enum spot spot)
{
    each_copy (copy, station) {
        struct stay *stay = stay_at(copy, spot);
        if (stay->held || stay->doomed_at || !copy_may_be(copy, spot))
            continue;
        if (stay->condemned && station_has(station, TARGET)) {
            copy_allow(model, copy, GONE);
            continue;
        }
        bool is_logged = copy_must_be(copy, spot) && stay->durable;
        copy_move(model, copy, spot, GONE);
        if (is_logged)
            copy->urgent_at = model->step;
    }
    model_widen(model, station);
}
