/* Rates, their last few minutes, and why a queue is not moving: what `headrace status` shows. */
#include <stdio.h>

#include "api/call.h"
#include "api/health.h"
#include "api/queues.h"
#include "core/queue/delay.h"
#include "core/queue/group.h"
#include "core/queue/retry.h"

enum { GROUPS_SHOWN = 20, CONSUMERS_SHOWN = 1000 };

static json_t *samples_of(const struct history *history, int64_t now)
{
    json_t *samples = json_array();
    int64_t last = now - now % HISTORY_INTERVAL_MS;
    for (int64_t time = last - HISTORY_SPAN_MS; time <= last; time += HISTORY_INTERVAL_MS) {
        struct sample sample = history_at(history, time - 1);
        json_t *item = json_pack("{s:I}", "time", (json_int_t)time);
        json_put_count(item, "published", sample.published);
        json_put_count(item, "delivered", sample.delivered);
        json_put_count(item, "acknowledged", sample.acknowledged);
        json_put_count(item, "ready", sample.ready);
        json_put_count(item, "processed", sample.processed);
        json_put_count(item, "processing_ms", sample.processing_ms);
        json_array_append_new(samples, item);
    }
    return samples;
}

static void put_traffic(struct call *call, json_t *status, const struct history *history)
{
    int64_t now = broker_now(call->broker);
    struct rates rates = history_rates(history, now);
    uint64_t ready = history_at(history, NEVER).ready;
    json_put_count(status, "ready", ready);
    json_put(status, "rates",
             json_pack("{s:f, s:f, s:f, s:f}", "published", rates.published, "delivered", rates.delivered,
                       "acknowledged", rates.acknowledged, "growth", rates.growth));
    bool drains = ready && rates.growth < 0;
    json_put(status, "drain_ms",
             drains ? json_integer((json_int_t)((double)ready * 1000 / -rates.growth)) : json_null());
    if (call_query_flag(call, "history"))
        json_put(status, "history", samples_of(history, now));
}

static bool get_broker_status(struct call *call, UNUSED struct error *error)
{
    struct broker *broker = call->broker;
    broker_dispatch(broker);
    json_t *status = json_pack("{s:s, s:o}", "version", HEADRACE_VERSION, "alarms", health_alarms(broker));
    json_put_count(status, "uptime_ms", (uint64_t)(broker_now(broker) - call->api->started_at));
    json_put_count(status, "connections", call->api->loop->connection_count - 1);
    json_put_count(status, "queues", broker->queue_count);
    json_put_count(status, "memory_used", broker->pool.used + broker->output_bytes);
    json_put_count(status, "memory_limit", broker->options.memory_limit);
    json_put_count(status, "disk_free", broker->store.space.latest.available);
    put_traffic(call, status, &broker->history);
    return call_answer_json(call, 200, status);
}

static json_t *age_of(const struct broker *broker, int64_t time)
{
    return time == NEVER ? json_null() : json_integer(max_i64(broker_now(broker) - time, 0));
}

static json_t *describe_consumer(const struct consumer *consumer)
{
    const struct client *client = consumer->client;
    json_t *item = json_object();
    if (client->adapter && client->adapter->describe) {
        struct client_description description = client_describe(client);
        char address[sizeof description.peer + 8];
        bool is_v6 = strchr(description.peer.host, ':');
        snprintf(address, sizeof address, is_v6 ? "[%s]:%u" : "%s:%u", description.peer.host,
                 description.peer.port);
        json_put_string(item, "address", address);
        json_put_string(item, "protocol", description.protocol);
    }
    const struct lease *oldest = list_first(&consumer->leases, struct lease, link);
    json_put_text(item, "user", client->user);
    json_put_count(item, "prefetch", consumer->prefetch);
    json_put_count(item, "unacknowledged", consumer->unsettled);
    json_put(item, "oldest_unacknowledged_ms", age_of(client->broker, oldest ? oldest->delivered_at : NEVER));
    return item;
}

static const char *state_of_turn(const struct reader *reader, place_t turn)
{
    const struct retry *retry = retry_find(reader, turn);
    if (retry && retry_is_holding(retry) && !retry_is_leased(reader, turn))
        return retry->death ? "dying" : "retrying";
    return reader_holds(reader, turn) ? "leased" : "ready";
}

/* What its readers add up to. */
struct findings {
    uint64_t unacknowledged, retrying, highest_attempt, blocked_group_count;
    json_t *blocked_groups, *consumers;
};

static void examine_groups(const struct reader *reader, struct findings *findings)
{
    struct blocked_group groups[GROUPS_SHOWN];
    size_t most = GROUPS_SHOWN - json_array_size(findings->blocked_groups);
    size_t count = group_find_blocked(reader, groups, most);
    findings->blocked_group_count += count;
    for (size_t i = 0; i < min_u64(count, most); i++) {
        const struct retry *retry = retry_find(reader, groups[i].turn);
        json_t *item = json_pack("{s:o, s:s}", "id", json_of_slice(groups[i].id), "state",
                                 state_of_turn(reader, groups[i].turn));
        json_put_count(item, "waiting", groups[i].parked);
        json_put_count(item, "attempts", retry ? retry->attempts : 0);
        json_array_append_new(findings->blocked_groups, item);
    }
}

static void examine(const struct reader *reader, struct findings *findings)
{
    uint64_t retrying = 0;
    const struct retry *retry;
    map_each (retry, &reader->retries) {
        bool is_leased = retry_is_leased(reader, retry->claim.place);
        retrying += retry_is_holding(retry) && !is_leased;
        findings->highest_attempt = max_u64(findings->highest_attempt, (uint64_t)retry->attempts + is_leased);
    }
    findings->retrying += retrying;
    findings->unacknowledged += reader->held - retrying;
    findings->highest_attempt = max_u64(findings->highest_attempt, reader->held > retrying);
    examine_groups(reader, findings);
    list_each (consumer, &reader->consumers, struct consumer, link) {
        if (!consumer->fetches && json_array_size(findings->consumers) < CONSUMERS_SHOWN)
            json_array_append_new(findings->consumers, describe_consumer(consumer));
    }
}

static void put_findings(json_t *status, const struct queue *queue)
{
    struct findings findings = {.blocked_groups = json_array(), .consumers = json_array()};
    examine(&queue->reader, &findings);
    list_each (reader, &queue->stream_readers, struct reader, link)
        examine(reader, &findings);
    json_put_count(status, "unacknowledged", findings.unacknowledged);
    json_put_count(status, "retrying", findings.retrying);
    json_put_count(status, "highest_attempt", findings.highest_attempt);
    json_put_count(status, "blocked_group_count", findings.blocked_group_count);
    json_put(status, "blocked_groups", findings.blocked_groups);
    json_put_count(status, "consumer_count", queue->consumer_count);
    json_put(status, "consumers", findings.consumers);
}

static bool get_queue_status(struct call *call, struct error *error)
{
    struct broker *broker = call->broker;
    struct slice name = call_parameter(call, "name");
    broker_dispatch(broker);
    const struct queue *queue = queues_require(call, error);
    if (!queue)
        return false;
    json_t *status =
        json_pack("{s:o, s:b, s:[]}", "name", json_of_slice(name), "paused", queue->paused, "alarms");
    if (queue->damage)
        json_array_append_new(json_object_get(status, "alarms"),
                              json_of_slice(slice_of_string(queue->damage->text)));
    put_traffic(call, status, activity_history(queue));
    put_findings(status, queue);
    json_put_count(status, "delayed", delay_count(queue));
    json_put(status, "oldest_message_ms", age_of(broker, activity_oldest_arrival(queue)));
    const struct histogram *processing = queue->activity ? queue->activity->processing : NULL;
    json_put(status, "mean_processing_ms",
             processing ? json_real((double)processing->sum / 1000 / (double)histogram_count(processing))
                        : json_null());
    return call_answer_json(call, 200, status);
}

const struct route status_routes[] = {
    {"GET", "/api/status", ROUTE_MONITORING, ROUTE_BROKER, get_broker_status},
    {"GET", "/api/queues/{vhost}/{name}/status", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_queue_status},
    {0},
};
