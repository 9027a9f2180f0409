#include "model.h"

static void restart_stay(const struct model *model, struct copy *copy, enum spot spot)
{
    struct stay *stay = stay_at(copy, spot);
    if (stay->returned_at > model->promised) {
        stay->least_attempts = stay->promised_attempts;
        stay->not_before = spot == SOURCE ? copy->due : 0;
    }
    if (stay->doomed_at > model->promised)
        stay->doomed_at = 0;
    stay->held = stay->delivered = false;
    stay->survived = true;
    stay->waiting = spot == SOURCE && stay->ready_by;
    if (spot == SOURCE && copy->due) {
        stay->entered_by = STILL;
        copy->expires_by = NEVER;
    }
    if (!stay->durable)
        *stay = (struct stay){.entered_from = stay->entered_from};
}

static void restart_copy(struct model *model, struct copy *copy)
{
    uint64_t promised = copy_promised(model, copy);
    for (enum spot spot = UNBORN; spot < SPOT_COUNT; spot++)
        copy->left_at[spot] = copy->left_at[spot] > promised ? STILL : 0;
    for (enum spot spot = SOURCE; spot <= TARGET; spot++) {
        restart_stay(model, copy, spot);
        if (!stay_at(copy, spot)->durable && copy_may_be(copy, spot)) {
            copy->left_at[spot] = 0;
            copy->left_at[GONE] = STILL;
        }
    }
    if (copy_may_be(copy, SOURCE))
        stay_at(copy, TARGET)->entered_by = STILL;
    if (copy_may_be(copy, UNBORN))
        copy->offset = -1;
}

static void restart_key(struct dedup_key *key)
{
    if (!key->copy)
        return;
    bool durable = stay_at(key->copy, SOURCE)->durable;
    if (!durable && key->surely_until)
        key->perhaps_until = 0;
    if (!durable || copy_may_be(key->copy, UNBORN))
        key->surely_until = 0;
}

void model_crash(struct model *model)
{
    for (size_t i = 0; i < model->stations.count; i++) {
        struct station *station = model->stations.items[i];
        each_copy (copy, station)
            restart_copy(model, copy);
        for (size_t key = 0; key < DEDUP_KEYS; key++)
            restart_key(&station->keys[key]);
        for (struct model_queue *queue = station->queues; queue < station->queues + 2; queue++) {
            queue->paced_until = queue->urgent_streak = 0;
            queue->has_lapsed = false;
        }
    }
    model->impaired = false;
}

void model_recover_fact(struct model *model, struct fact *fact, bool durable, bool value, const char *name)
{
    bool is_open = durable && fact->changed_at > model->answered;
    if (!is_open && value != (durable && fact->value))
        report_failure(model->report, "the topology is wrong after a restart: %s %s", name,
                       value ? "is there" : "is missing");
    *fact = (struct fact){value, 0};
}

void model_lose_queue(struct model *model, struct station *station, enum spot spot)
{
    each_copy (copy, station)
        copy_move(model, copy, spot, GONE);
    if (spot == SOURCE)
        memset(station->keys, 0, sizeof station->keys);
    if (plan_of(station)->kind == KIND_STREAM)
        station->copies.count = 0;
}

void model_learn(struct model *model, struct copy *copy, struct fate fate)
{
    bool keep[SPOT_COUNT] = {
        [UNBORN] = fate.may_be_unborn,
        [SOURCE] = !fate.must_be_unborn && (fate.delivered_from == SOURCE || fate.drifted),
        [TARGET] = fate.delivered_from == TARGET,
        [GONE] = !fate.must_be_unborn && fate.delivered_from == UNBORN,
    };
    for (enum spot other = UNBORN; other < SPOT_COUNT; other++) {
        if (!keep[other]) {
            copy_exclude(model, copy, other, "the audit contradicts the model");
            copy->left_at[other] = 0;
        }
    }
    if (fate.delivered_from == SOURCE)
        stay_at(copy, SOURCE)->condemned = false;
}

static bool may_be_within(const struct copy *copy, enum spot first, enum spot last)
{
    for (enum spot spot = first; spot <= last; spot++) {
        if (copy_may_be(copy, spot))
            return true;
    }
    return false;
}

void model_check_transactions(struct model *model)
{
    uint64_t applied = 0, undone = 0;
    for (size_t i = 0; i < model->effects.count; i++) {
        struct effect *effect = &model->effects.items[i];
        if (!may_be_within(effect->copy, UNBORN, effect->from))
            applied = effect->transaction;
        if (!may_be_within(effect->copy, effect->from + 1, GONE)) {
            model->report->counts.undone_commits += undone != effect->transaction;
            undone = effect->transaction;
        }
        if (applied && applied == undone)
            model_fail(model, effect->copy, "a part of its transaction took effect and a part did not");
    }
    model->effects.count = 0;
}
