/* What needs an operator: queues, judged by their last half minute, and routes, links and workflows. */
#include "api/listing.h"
#include "api/producer.h"
#include "bus/bus.h"
#include "core/queue/queue.h"

enum {
    SHOWN = 20,
    WINDOW_MS = 30 * 1000,
    DEAD_LETTER_NEWS_MS = 15 * 60 * 1000,
    /* Consumers are behind when more than this many messages wait, and more than so many seconds of work. */
    BEHIND_MESSAGES = 10,
    BEHIND_SECONDS = 10,
};

/* The gravest first. */
enum trouble { STOPPED, STALLED, NO_CONSUMER, FALLING_BEHIND, DEAD_LETTERS, PAUSED, DRAINING, NO_TROUBLE };

static const char *const trouble_names[NO_TROUBLE] = {
    "stopped", "stalled", "no_consumer", "falling_behind", "dead_letters", "paused", "draining",
};

struct finding {
    enum trouble trouble;
    uint64_t ready;
    json_t *description;
};

struct survey {
    struct producer producer;
    struct walk queues, definitions;
    json_t *troubled_definitions;
    struct finding worst[SHOWN];
    size_t worst_count;
    uint64_t total;
};

/* Over the window, or as much of it as the queue has been busy. */
static struct rates recent_rates(const struct queue *queue)
{
    const struct history *history = activity_history(queue);
    int64_t now = broker_now(queue->broker);
    int64_t start = now - WINDOW_MS;
    for (size_t i = 0; i < history->samples.count; i++) {
        if (history->samples.items[i].time >= start) {
            start = min_i64(history->samples.items[i].time, now - HISTORY_INTERVAL_MS);
            break;
        }
    }
    return history_rates_since(history, start - start % HISTORY_INTERVAL_MS, now);
}

static enum trouble judge_consumers(const struct queue *queue, uint64_t ready, struct rates rates)
{
    if (rates.delivered == 0 && rates.acknowledged == 0)
        return activity_oldest_arrival(queue) < broker_now(queue->broker) - WINDOW_MS ? STALLED : NO_TROUBLE;
    if (ready <= BEHIND_MESSAGES || (double)ready <= rates.acknowledged * BEHIND_SECONDS)
        return NO_TROUBLE;
    return rates.growth < 0 ? DRAINING : FALLING_BEHIND;
}

/* A stream is meant to grow, and so is the backlog of a subscriber that is away. */
static enum trouble judge(const struct queue *queue, uint64_t ready)
{
    if (queue->damage)
        return STOPPED;
    if (!ready || queue->settings.type == QUEUE_STREAM || (queue->is_backlog && !queue->consumer_count))
        return NO_TROUBLE;
    if (queue->paused)
        return PAUSED;
    int64_t dead_letter_at = queue->activity ? queue->activity->dead_letter_at : 0;
    struct rates rates = recent_rates(queue);
    if (queue->consumer_count || rates.delivered > 0) /* those that poll are no consumers in between */
        return judge_consumers(queue, ready, rates);
    if (dead_letter_at > broker_now(queue->broker) - DEAD_LETTER_NEWS_MS)
        return DEAD_LETTERS;
    return rates.growth > 0 ? NO_CONSUMER : NO_TROUBLE;
}

static json_t *describe(const struct queue *queue, const struct finding *finding)
{
    struct rates rates = recent_rates(queue);
    json_t *item =
        json_pack("{ss s{sf sf sf}}", "kind", trouble_names[finding->trouble], "rates", "published",
                  rates.published, "acknowledged", rates.acknowledged, "growth", rates.growth);
    json_put_text(item, "vhost", queue->vhost->name);
    json_put_text(item, "queue", queue->name);
    json_put_count(item, "ready", finding->ready);
    json_put_count(item, "consumers", queue->consumer_count);
    if (finding->trouble == STOPPED)
        json_put_string(item, "reason", queue->damage->text);
    if (finding->trouble == DRAINING)
        json_put_count(item, "drain_ms", (uint64_t)((double)finding->ready * 1000 / -rates.growth));
    if (finding->trouble == DEAD_LETTERS)
        json_put(item, "latest_at", json_integer(queue->activity->dead_letter_at));
    return item;
}

static bool is_worse(const struct finding *a, const struct finding *b)
{
    return a->trouble != b->trouble ? a->trouble < b->trouble : a->ready > b->ready;
}

static void examine(struct survey *survey, const struct queue *queue)
{
    struct finding finding = {.ready = queue_ready_count(queue)};
    finding.trouble = judge(queue, finding.ready);
    if (finding.trouble == NO_TROUBLE || queue_takes_direct_replies(queue) ||
        !listing_covers(survey->producer.call, queue->vhost))
        return;
    survey->total++;
    if (survey->worst_count == SHOWN) {
        if (!is_worse(&finding, &survey->worst[SHOWN - 1]))
            return;
        json_decref(survey->worst[--survey->worst_count].description);
    }
    finding.description = describe(queue, &finding);
    size_t place = survey->worst_count++;
    for (; place && is_worse(&finding, &survey->worst[place - 1]); place--)
        survey->worst[place] = survey->worst[place - 1];
    survey->worst[place] = finding;
}

static bool is_troubled(const json_t *status)
{
    struct slice state = json_slice(json_member(status, "state"));
    const json_t *runs = json_member(status, "runs");
    return slice_is(state, "down") || slice_is(state, "blocked") ||
           json_integer_value(json_member(runs, "stuck")) || json_integer_value(json_member(runs, "overdue"));
}

static void examine_definition(struct survey *survey, const struct definition *definition)
{
    if (!listing_covers(survey->producer.call, definition->vhost))
        return;
    json_t *status = definition_status(definition);
    bool counts = is_troubled(status);
    survey->total += counts;
    if (counts && json_array_size(survey->troubled_definitions) < SHOWN) {
        json_put_string(status, "kind", definition->kind->name);
        json_put_text(status, "vhost", definition->vhost->name);
        json_put_text(status, "name", definition->name);
        json_array_append(survey->troubled_definitions, status);
    }
    json_decref(status);
}

static json_t *alarms_of(const struct broker *broker)
{
    json_t *alarms = json_array();
    if (broker->store.disk_alarm)
        json_array_append_new(alarms, json_string("disk"));
    if (broker->memory_alarm)
        json_array_append_new(alarms, json_string("memory"));
    return alarms;
}

static bool step(struct producer *producer, struct buffer *out)
{
    struct survey *survey = container_of(producer, struct survey, producer);
    const struct queue *queue = walk_next(&survey->queues, struct queue, listed);
    if (queue) {
        examine(survey, queue);
        return true;
    }
    const struct definition *definition = walk_next(&survey->definitions, struct definition, listed);
    if (definition) {
        examine_definition(survey, definition);
        return true;
    }
    json_t *items = json_array();
    for (size_t i = 0; i < survey->worst_count; i++)
        json_array_append(items, survey->worst[i].description);
    json_write(out,
               json_pack("{so so sO sI}", "alarms", alarms_of(producer->call->broker), "queues", items,
                         "definitions", survey->troubled_definitions, "total", (json_int_t)survey->total));
    return false;
}

static void destroy(struct producer *producer)
{
    struct survey *survey = container_of(producer, struct survey, producer);
    walk_stop(&survey->queues);
    walk_stop(&survey->definitions);
    json_decref(survey->troubled_definitions);
    for (size_t i = 0; i < survey->worst_count; i++)
        json_decref(survey->worst[i].description);
    free(survey);
}

static bool get_attention(struct call *call, UNUSED struct error *error)
{
    struct survey *survey = memory_new(struct survey);
    survey->producer = (struct producer){.step = step, .destroy = destroy};
    walk_start(&survey->queues, &call->broker->all_queues);
    walk_start(&survey->definitions, &bus_of(call->broker)->definitions);
    survey->troubled_definitions = json_array();
    return producer_answer(&survey->producer, call, JSON_CONTENT_TYPE);
}

const struct route attention_routes[] = {
    {"GET", "/api/attention", ROUTE_MANAGEMENT, ROUTE_BROKER, get_attention},
    {"GET", "/api/attention/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_attention},
    {0},
};
