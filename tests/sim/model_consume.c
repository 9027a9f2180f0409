#include <inttypes.h>

#include "model.h"

enum {
    QUORUM_DELIVERY_LIMIT = 20,
    QUORUM_HIGH_PRIORITY = 5,
    URGENT_STREAK_MAX = 2,
    PARKED_PER_UNSETTLED = 4
};

static struct model_queue *queue_of(const struct taker *taker)
{
    return queue_at(taker->station, taker->spot);
}

static int64_t timeout_of(const struct taker *taker)
{
    return taker->subscription.timeout ?: queue_of(taker)->plan.timeout;
}

static int64_t lane_of(const struct plan *plan, const struct copy *copy)
{
    return plan->kind == KIND_QUORUM ? copy->letter.priority >= QUORUM_HIGH_PRIORITY
                                     : min_i64(copy->letter.priority, plan->max_priority);
}

static bool is_ahead(const struct taker *taker, struct copy *first, struct copy *second)
{
    struct stay *one = stay_at(first, taker->spot), *other = stay_at(second, taker->spot);
    if (taker->spot == SOURCE && first->due && second->due && first->due != second->due)
        return first->due < second->due;
    return one->entered_by < other->entered_from;
}

/* Whether the queue should have looked into the first lane before the second. */
static bool lane_goes_first(const struct model_queue *queue, int64_t first, int64_t second)
{
    return queue->urgent_streak >= URGENT_STREAK_MAX ? first < second : first > second;
}

/* Whether the broker may be at its limit of messages that are delivered, have come back, or are parked. */
static bool may_be_crowded(const struct model *model, const struct taker *taker)
{
    uint32_t unsettled = 0, grouped = 0;
    each_copy (copy, taker->station) {
        struct stay *stay = stay_at(copy, taker->spot);
        bool may_be_here = copy_may_be(copy, taker->spot);
        unsettled += stay->held || (may_be_here && (stay->most_attempts || stay->condemned));
        grouped += may_be_here && copy->letter.group;
    }
    return unsettled >= model->max_unsettled || grouped >= PARKED_PER_UNSETTLED * model->max_unsettled;
}

/* If the copy is in the taker's queue, nothing but its group can keep it from the taker. */
static bool is_on_offer(const struct taker *taker, struct copy *copy)
{
    struct stay *stay = stay_at(copy, taker->spot);
    return !stay->held && !stay->waiting && !stay->condemned && stay->entered_by != STILL &&
           filter_passes(taker->subscription.filter, &copy->letter);
}

/* A message that the delivery should not have overtaken must have left the queue. */
static void check_order(struct model *model, const struct taker *taker, struct copy *delivered)
{
    const struct model_queue *queue = queue_of(taker);
    int64_t lane = lane_of(&queue->plan, delivered);
    bool is_crowded = may_be_crowded(model, taker);
    each_copy (copy, taker->station) {
        struct stay *stay = stay_at(copy, taker->spot);
        if (copy == delivered || !copy_may_be(copy, taker->spot))
            continue;
        int64_t own_lane = lane_of(&queue->plan, copy);
        bool is_due =
            own_lane == lane ? is_ahead(taker, copy, delivered) : lane_goes_first(queue, own_lane, lane);
        if (!copy->letter.group) {
            if (is_due && is_on_offer(taker, copy) && !is_crowded)
                copy_exclude(model, copy, taker->spot, "lost or overtaken");
        } else if (copy->letter.group == delivered->letter.group) {
            if (stay->held)
                copy_exclude(model, copy, taker->spot,
                             "another of its group was delivered while it was held");
            else if (is_due && own_lane == lane && !stay->condemned)
                copy_exclude(model, copy, taker->spot, "lost or overtaken within its group");
        }
    }
}

static bool has_credit(const struct taker *taker, uint32_t holds)
{
    return !taker->paused && (taker->subscription.no_ack || !taker->subscription.prefetch ||
                              holds < taker->subscription.prefetch);
}

static bool is_oldest(const struct taker *taker)
{
    return taker == list_first(&queue_of(taker)->takers, struct taker, link);
}

bool model_is_hungry(const struct model *model, const struct taker *taker)
{
    struct model_queue *queue = queue_of(taker);
    bool is_alone = is_oldest(taker) && taker == list_last(&queue->takers, struct taker, link);
    bool is_active = !queue->plan.single_active || (is_oldest(taker) && !queue->has_lapsed);
    return has_credit(taker, taker->holds) && (is_alone || (is_active && taker->overdue_until <= model->now));
}

static void check_taker(struct model *model, const struct taker *taker, struct copy *copy)
{
    if (!filter_passes(taker->subscription.filter, &copy->letter))
        model_fail(model, copy, "delivered against the selector");
    if (taker->subscription.fetches)
        return;
    if (!has_credit(taker, taker->holds))
        model_fail(model, copy, "delivered to a consumer without room");
    struct model_queue *queue = queue_of(taker);
    if (queue->plan.single_active && !queue->has_lapsed && !is_oldest(taker))
        model_fail(model, copy, "delivered to a consumer on standby");
    list_each (other, &queue->takers, struct taker, link) {
        if (other->subscription.priority > taker->subscription.priority && model_is_hungry(model, other) &&
            filter_passes(other->subscription.filter, &copy->letter) && !copy->letter.group &&
            !may_be_crowded(model, taker))
            model_fail(model, copy, "delivered past a consumer of higher priority");
    }
}

/* A burst may be as large as a tenth of a second's worth. */
static void check_rate(struct model *model, struct model_queue *queue, struct copy *copy)
{
    if (!queue->plan.rate)
        return;
    int64_t now = model->now * 1000;
    if (queue->paced_until > now + 101000)
        model_fail(model, copy, "delivered faster than the rate");
    queue->paced_until = max_i64(queue->paced_until, now) + 1000000 / queue->plan.rate;
    model->report->counts.paced++;
}

static void check_history(struct model *model, struct copy *copy, enum spot spot,
                          const struct delivery *delivery)
{
    struct stay *stay = stay_at(copy, spot);
    if (stay->held)
        model_fail(model, copy, "delivered while it is held");
    if (stay->doomed_at)
        model_fail(model, copy, "delivered though it was to be dead-lettered");
    if (model->now < stay->not_before)
        model_fail(model, copy, "delivered too soon");
    if (spot == SOURCE && model->now > copy->expires_by)
        model_fail(model, copy, "delivered after it expired");
    if (!delivery->redelivered && (stay->seen || stay->delivered))
        model_fail(model, copy, "redelivered without the flag");
    if (delivery->redelivered && !stay->delivered && !stay->survived)
        model_fail(model, copy, "flagged as redelivered at its first delivery");
    if (delivery->attempts < stay->least_attempts || delivery->attempts > stay->most_attempts)
        model_fail(model, copy, "its count of attempts is wrong");
    struct field field;
    if (message_header(delivery->message, SLICE("x-death"), &field) != (spot == TARGET))
        model_fail(model, copy, "its x-death header is wrong");
    if (spot == SOURCE && copy->letter.delay &&
        (!message_header(delivery->message, SLICE("x-delay"), &field) ||
         field.integer != -copy->letter.delay))
        model_fail(model, copy, "its x-delay header is not negated");
}

static void count_delivery(const struct model *model, const struct taker *taker, const struct copy *copy,
                           const struct delivery *delivery)
{
    const struct plan *plan = &queue_of(taker)->plan;
    __auto_type counts = &model->report->counts;
    counts->delivered++;
    counts->redelivered += delivery->redelivered;
    counts->fetched += taker->subscription.fetches;
    counts->dead_letters += taker->spot == TARGET;
    counts->delays += copy->due != 0;
    counts->retries += delivery->attempts && plan->retry_min;
    counts->grouped += copy->letter.group != 0;
    counts->selected += taker->subscription.filter.end != 0;
    counts->prioritised += lane_of(plan, copy) > 0;
    counts->sole_deliveries += plan->single_active;
    counts->group_reads += plan->kind == KIND_STREAM;
}

struct copy *model_identify(struct model *model, struct taker *taker, const struct message *message)
{
    uint32_t id = letter_id_of(message);
    each_copy (copy, taker->station) {
        if (copy->letter.id != id)
            continue;
        if (!letter_matches(&copy->letter, message))
            model_fail(model, copy, "it has changed");
        return copy;
    }
    report_failure(model->report,
                   "delivered though never published there, or settled for good: message %" PRIu32 " of %s",
                   id, queue_of(taker)->name);
}

struct hold model_deliver(struct model *model, struct taker *taker, const struct delivery *delivery)
{
    struct copy *copy = model_identify(model, taker, delivery->message);
    struct stay *stay = stay_at(copy, taker->spot);
    struct model_queue *queue = queue_of(taker);
    copy_found(model, copy, taker->spot);
    check_history(model, copy, taker->spot, delivery);
    check_taker(model, taker, copy);
    check_order(model, taker, copy);
    check_rate(model, queue, copy);
    if (queue->plan.kind == KIND_STREAM)
        model_note_offset(model, copy, delivery->sequence);
    count_delivery(model, taker, copy, delivery);

    stay->delivered = true;
    stay->waiting = stay->condemned = false;
    if (queue->plan.kind == KIND_QUORUM)
        queue->urgent_streak = lane_of(&queue->plan, copy) ? queue->urgent_streak + 1 : 0;
    stay->entered_by = min_u64(stay->entered_by, model->step);
    stay->least_attempts = stay->most_attempts = delivery->attempts;
    stay->held = delivery->lease != NULL;
    taker->holds += stay->held;
    if (!stay->held)
        copy_move(model, copy, taker->spot, GONE);
    if (queue->plan.kind == KIND_STREAM && copy->drifts)
        copy_allow(model, copy, GONE);
    int64_t timeout = timeout_of(taker);
    return (struct hold){copy, taker, timeout ? model->now + timeout : NEVER, .lapsed = false};
}

static int64_t back_off(const struct plan *plan, uint32_t attempt)
{
    int64_t wait = plan->retry_multiplier ? plan->retry_min : plan->retry_min * attempt;
    for (uint32_t i = 1; plan->retry_multiplier && i < attempt && wait < plan->retry_max; i++)
        wait *= plan->retry_multiplier;
    return min_i64(wait, plan->retry_max);
}

static void fail_attempt(struct model *model, struct copy *copy, enum spot spot)
{
    const struct plan *plan = &queue_at(copy->station, spot)->plan;
    struct stay *stay = stay_at(copy, spot);
    if (stay->returned_at <= model->promised)
        stay->promised_attempts = stay->least_attempts;
    stay->returned_at = ++model->step;
    stay->ready_by = model->now;
    uint32_t attempts = stay->least_attempts = ++stay->most_attempts;
    int64_t limit =
        plan->delivery_limit ?: (plan->kind == KIND_QUORUM && plan->dead_route ? QUORUM_DELIVERY_LIMIT : 0);
    if (limit && attempts > limit) {
        model->report->counts.delivery_limits++;
        copy_discard(model, copy);
    } else if (plan->retry_min) {
        stay->waiting = true;
        stay->not_before = model->now + back_off(plan, attempts);
        stay->ready_by = stay->not_before + 1;
    }
    model_widen(model, copy->station);
}

void model_lapse(struct model *model, struct hold *hold)
{
    if (model->now < hold->deadline)
        model_fail(model, hold->copy, "its lease lapsed too soon");
    model->report->counts.timeouts++;
    hold->lapsed = true;
    hold->taker->holds--;
    hold->taker->overdue_until = model->now + timeout_of(hold->taker);
    queue_of(hold->taker)->has_lapsed = true;
    stay_at(hold->copy, hold->taker->spot)->held = false;
    if (copy_may_be(hold->copy, hold->taker->spot))
        fail_attempt(model, hold->copy, hold->taker->spot);
}

void model_settle(struct model *model, struct hold *hold, enum outcome outcome)
{
    struct copy *copy = hold->copy;
    enum spot spot = hold->taker->spot;
    hold->taker->holds -= !hold->lapsed;
    if (!copy || (hold->lapsed && (outcome != OUTCOME_ACK || stay_at(copy, spot)->held)))
        return;
    stay_at(copy, spot)->held = false;
    if (!copy_may_be(copy, spot))
        return;
    model->report->counts.late_acks += hold->lapsed;
    if (outcome == OUTCOME_RETURN)
        fail_attempt(model, copy, spot);
    else if (outcome == OUTCOME_REJECT && spot == SOURCE)
        copy_discard(model, copy);
    else
        copy_move(model, copy, spot, GONE);
}

void model_starve(struct model *model, struct taker *taker)
{
    if (model->impaired)
        return;
    if (taker_browses(taker)) {
        model_read_all(model, taker);
        return;
    }
    struct model_queue *queue = queue_of(taker);
    if (queue->plan.rate && queue->paced_until + 101000 > model->now * 1000)
        return;
    if (may_be_crowded(model, taker))
        return;
    bool blocked[GROUPS] = {false};
    each_copy (copy, taker->station) {
        if (copy->letter.group && (stay_at(copy, taker->spot)->held || copy_may_be(copy, taker->spot)))
            blocked[copy->letter.group] |= !is_on_offer(taker, copy);
    }
    each_copy (copy, taker->station) {
        if (is_on_offer(taker, copy) && !blocked[copy->letter.group])
            copy_exclude(model, copy, taker->spot, "lost, or withheld from a consumer with room");
    }
}
