#include "scenario.h"

#include "chance.h"

/* A number in the range, `percent` times in a hundred if the run has this feature; otherwise 0. */
static int64_t with(const struct scenario *scenario, enum feature feature, unsigned percent, int64_t least,
                    int64_t most)
{
    return scenario->features & feature ? chance_perhaps(scenario->random, percent, least, most) : 0;
}

static bool has(const struct scenario *scenario, enum feature feature, unsigned percent)
{
    return with(scenario, feature, percent, 1, 1);
}

struct letter scenario_letter(const struct scenario *scenario, uint32_t id)
{
    struct random *random = scenario->random;
    struct letter letter = {.id = id};
    letter.size = (uint32_t)chance_between(random, 48, chance_percent(random, 4) ? 6000 : 300);
    if (has(scenario, FEATURE_HUGE_MESSAGES, 1))
        letter.size = (uint32_t)chance_one_of(random, 20000, 70000, 70000, 70000, 1100000);
    letter.colour = (uint8_t)chance_below(random, COLOURS);
    letter.persistent = chance_percent(random, 80);
    letter.priority = (uint8_t)with(scenario, FEATURE_PRIORITY, 60, 1, 9);
    letter.group = (uint8_t)with(scenario, FEATURE_GROUPS, 60, 1, GROUPS - 1);
    letter.key = (uint8_t)with(scenario, FEATURE_DEDUP, 40, 1, DEDUP_KEYS - 1);
    letter.time_to_live = with(scenario, FEATURE_EXPIRY, 20, 1, 2000);
    letter.delay = with(scenario, FEATURE_DELAY, 35, 1, chance_one_of(random, 50, 1000, LONGEST_DELAY));
    return letter;
}

struct filter scenario_filter(const struct scenario *scenario)
{
    struct filter filter = {.end = (uint8_t)with(scenario, FEATURE_SELECTORS, 50, 1, COLOURS)};
    if (filter.end) {
        filter.least = (uint8_t)chance_below(scenario->random, filter.end);
        filter.on_body = chance_percent(scenario->random, 30);
    }
    return filter;
}

static void plan_retries(const struct scenario *scenario, struct plan *plan)
{
    plan->timeout = with(scenario, FEATURE_TIMEOUT, 60, 10, 500);
    plan->retry_min = with(scenario, FEATURE_RETRY, 60, 5, 200);
    if (plan->retry_min) {
        plan->retry_max = chance_between(scenario->random, plan->retry_min, 1000);
        plan->retry_multiplier = chance_perhaps(scenario->random, 50, 2, 3);
    }
}

static void plan_limits(const struct scenario *scenario, struct plan *plan)
{
    plan->time_to_live = with(scenario, FEATURE_EXPIRY, 40, 20, 4000);
    plan->max_length = with(scenario, FEATURE_LENGTH_LIMIT, 50, 1, 80);
    plan->max_bytes = with(scenario, FEATURE_LENGTH_LIMIT, 30, 500, 20000);
    if (plan->max_length || plan->max_bytes)
        plan->when_full = (enum when_full)chance_below(scenario->random, plan->kind == KIND_QUORUM ? 2 : 3);
    plan->delivery_limit = with(scenario, FEATURE_DELIVERY_LIMIT, 60, 1, 3);
    plan->dead_route =
        (enum dead_route)with(scenario, FEATURE_DEAD_LETTERS, 80, DEAD_BY_EXCHANGE, DEAD_BY_NAME);
    plan->rate = with(scenario, FEATURE_RATE, 40, 20, 2000);
    plan->single_active = has(scenario, FEATURE_SINGLE_ACTIVE, 50);
    plan->expires = with(scenario, FEATURE_SHORT_LIVES, 15, 500, 10000);
}

struct plan scenario_plan(const struct scenario *scenario)
{
    struct plan plan = {.durable = true};
    plan.dedup_window = with(scenario, FEATURE_DEDUP, 70, 20, 8000);
    plan_retries(scenario, &plan);
    if (has(scenario, FEATURE_STREAMS, 50)) {
        plan.kind = KIND_STREAM;
        plan.max_bytes = with(scenario, FEATURE_LENGTH_LIMIT, 70, 2000, 30000);
        plan.max_age = 1000 * with(scenario, FEATURE_EXPIRY, 60, 1, 10);
        return plan;
    }
    plan.kind = chance_percent(scenario->random, 30) ? KIND_QUORUM : KIND_CLASSIC;
    plan_limits(scenario, &plan);
    if (plan.kind == KIND_CLASSIC) {
        plan.durable = chance_percent(scenario->random, 85);
        plan.max_priority = with(scenario, FEATURE_PRIORITY, 70, 1, 6);
        plan.exclusive = has(scenario, FEATURE_SHORT_LIVES, 20);
        plan.auto_delete = has(scenario, FEATURE_SHORT_LIVES, 20);
    }
    return plan;
}

struct plan scenario_target_plan(const struct scenario *scenario, const struct plan *source)
{
    struct plan plan = {.durable = true};
    if (source->dead_route != DEAD_BY_EXCHANGE)
        return plan;
    plan.kind = chance_percent(scenario->random, 25) ? KIND_QUORUM : KIND_CLASSIC;
    plan.durable = plan.kind == KIND_QUORUM || chance_percent(scenario->random, 85);
    plan.max_length = with(scenario, FEATURE_LENGTH_LIMIT, 50, 1, 10);
    plan.when_full = plan.max_length ? FULL_REJECT : FULL_DROP_HEAD;
    plan.dedup_window = with(scenario, FEATURE_DEDUP, 50, 5000, 5000); /* which must not apply to moves */
    return plan;
}

struct subscription scenario_subscription(const struct scenario *scenario, const struct plan *plan)
{
    struct random *random = scenario->random;
    struct subscription subscription = {.filter = scenario_filter(scenario)};
    subscription.prefetch = (uint32_t)chance_one_of(random, 0, 1, 3, 10, 50);
    subscription.timeout = with(scenario, FEATURE_TIMEOUT, 20, 10, 500);
    if (plan->kind == KIND_STREAM) {
        subscription.prefetch += !subscription.prefetch;
        subscription.start =
            chance_percent(random, 50) ? START_GROUP : (enum stream_start)chance_below(random, START_GROUP);
        if (subscription.start != START_GROUP)
            subscription.timeout = NO_TIMEOUT;
        return subscription;
    }
    subscription.no_ack = chance_percent(random, 15);
    subscription.priority = plan->single_active ? 0 : with(scenario, FEATURE_PRIORITY, 30, -2, 2);
    return subscription;
}
