/* /metrics, in Prometheus's text format. That wants each metric's samples together, so the queues are walked
 * once for each, a few in each turn of the loop. docs/monitoring.md lists them. */
#include <inttypes.h>
#include <stdio.h>
#include <uv.h>

#include "api/cluster.h"
#include "api/producer.h"
#include "bus/workflow/workflows.h"
#include "core/queue/delay.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* A metric with the labels that all its samples here share, which may be none. */
struct series {
    struct buffer *out;
    const char *name;
    struct slice labels;
};

static void put_header(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP headrace_%s %s.\n# TYPE headrace_%s %s\n", name, help, name, type);
}

/* Up to the value. `label` is one more, or empty. */
static void put_name(const struct series *series, const char *suffix, const char *label)
{
    struct buffer *out = series->out;
    buffer_append(out, SLICE("headrace_"));
    buffer_append(out, slice_of_string(series->name));
    buffer_append(out, slice_of_string(suffix));
    if (series->labels.length || *label) {
        buffer_u8(out, '{');
        buffer_append(out, series->labels);
        if (series->labels.length && *label)
            buffer_u8(out, ',');
        buffer_append(out, slice_of_string(label));
        buffer_u8(out, '}');
    }
    buffer_u8(out, ' ');
}

static void put_sample(const struct series *series, const char *suffix, const char *label, uint64_t value)
{
    put_name(series, suffix, label);
    buffer_printf(series->out, "%" PRIu64 "\n", value);
}

static void put_seconds(const struct series *series, const char *suffix, uint64_t microseconds)
{
    put_name(series, suffix, "");
    buffer_printf(series->out, "%" PRIu64 ".%06" PRIu64 "\n", microseconds / 1000000, microseconds % 1000000);
}

/* Steps below `finest` microseconds are left out, since the clock behind them is coarser. */
static void put_histogram(const struct series *series, const struct histogram *histogram, uint64_t finest)
{
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        char label[32];
        count += histogram->counts[i];
        snprintf(label, sizeof label, "le=\"%g\"", (double)histogram_bounds[i] / 1e6);
        if (histogram_bounds[i] >= finest)
            put_sample(series, "_bucket", label, count);
    }
    put_sample(series, "_bucket", "le=\"+Inf\"", histogram_count(histogram));
    put_seconds(series, "_sum", histogram->sum);
    put_sample(series, "_count", "", histogram_count(histogram));
}

/* The node */

static struct series begin_series(struct buffer *out, const char *name, const char *type, const char *help)
{
    put_header(out, name, type, help);
    return (struct series){.out = out, .name = name};
}

static void put_node_numbers(const struct api *api, struct buffer *out)
{
    const struct broker *broker = api->broker;
    struct sample totals = history_at(&broker->history, NEVER);
    size_t resident = 0;
    uv_resident_set_memory(&resident);
    const struct {
        const char *name, *type, *help;
        uint64_t value;
    } numbers[] = {
        {"start_time_seconds", "gauge", "When the broker started, since 1970",
         (uint64_t)api->started_at / 1000},
        {"connections", "gauge", "Open connections of every protocol", api->loop->connection_count},
        {"connections_limit", "gauge", "The most connections", api->loop->options.max_connections},
        {"queues", "gauge", "Queues of every kind", broker->queue_count},
        {"published_total", "counter", "Messages put into queues", totals.published},
        {"delivered_total", "counter", "Deliveries", totals.delivered},
        {"acknowledged_total", "counter", "Deliveries that were acknowledged, or needed no acknowledgement",
         totals.acknowledged},
        {"ready_messages", "gauge", "Messages that wait for a consumer", totals.ready},
        {"resident_memory_bytes", "gauge", "Memory of the whole process", resident},
        {"message_memory_bytes", "gauge", "Memory of messages and unsent output",
         broker->pool.used + broker->output_bytes},
        {"table_memory_bytes", "gauge", "Memory of deduplication keys and other tables", broker->table_bytes},
        {"memory_limit_bytes", "gauge", "Where publishers are blocked", broker->options.memory_limit},
        {"disk_free_bytes", "gauge", "Free space at the last write", broker->store.space.latest.available},
        {"disk_reserve_bytes", "gauge", "Where publishers are blocked", broker->store.options.disk_reserve},
        {"log_written_bytes_total", "counter", "Bytes written to the log", broker->store.log.bytes},
    };
    for (size_t i = 0; i < count_of(numbers); i++) {
        struct series series = begin_series(out, numbers[i].name, numbers[i].type, numbers[i].help);
        put_sample(&series, "", "", numbers[i].value);
    }
}

static void put_node(const struct api *api, struct buffer *out)
{
    const struct broker *broker = api->broker;
    struct series series = begin_series(out, "build_info", "gauge", "The version, as a label");
    put_sample(&series, "", "version=\"" HEADRACE_VERSION "\"", 1);
    put_node_numbers(api, out);
    series = begin_series(out, "alarm", "gauge", "1 while the alarm is raised");
    put_sample(&series, "", "kind=\"disk\"", broker->store.disk_alarm);
    put_sample(&series, "", "kind=\"memory\"", broker->memory_alarm);
    put_sample(&series, "", "kind=\"damage\"", broker->damaged_queue_count > 0);
    put_sample(&series, "", "kind=\"stuck_runs\"", workflows_count(broker, RUN_STUCK) > 0);
    put_sample(&series, "", "kind=\"overdue_runs\"", workflows_count(broker, VIEW_OVERDUE) > 0);
    series = begin_series(out, "sync_seconds", "histogram", "Time to write and sync one batch of the log");
    put_histogram(&series, &broker->store.log.sync_times, 0);
}

static void put_cluster(const struct api *api, struct buffer *out)
{
    const struct node *node = &api->cluster->node;
    struct node_status status;
    struct error unused;
    api_report_cluster(api, &status);
    struct series series = begin_series(out, "cluster_leads", "gauge", "1 while this node leads");
    put_sample(&series, "", "", node->role == NODE_LEADING);
    series = begin_series(out, "cluster_ready", "gauge", "1 while this node's clients are served");
    put_sample(&series, "", "", api_is_ready(api, &unused));
    series = begin_series(out, "cluster_epoch", "gauge", "Rises with each new leadership");
    put_sample(&series, "", "", node->consensus.value.epoch);
    series = begin_series(out, "cluster_etcd_up", "gauge", "1 unless this node's last call to etcd failed");
    put_sample(&series, "", "", !node->consensus.trouble.kind);
    uint64_t in_sync = 0;
    series = begin_series(out, "cluster_lag_records", "gauge", "How far a node is behind the leader");
    for (const struct node_report *report = status.reports; report < status.reports + status.report_count;
         report++) {
        char label[sizeof "node=\"\"" + NODE_NAME_MAX];
        snprintf(label, sizeof label, "node=\"%.*s\"", NODE_NAME_MAX, report->name.text);
        if (report->lag != LAG_UNKNOWN)
            put_sample(&series, "", label, report->lag);
        in_sync += report->in_sync;
    }
    series = begin_series(out, "cluster_in_sync_nodes", "gauge", "Nodes that have all that is confirmed");
    put_sample(&series, "", "", in_sync);
}

/* The queues */

static void put_count(const struct series *series, uint64_t value)
{
    put_sample(series, "", "", value);
}

static void put_ready(const struct series *series, const struct queue *queue)
{
    put_count(series, queue_ready_count(queue));
}

static void put_ready_bytes(const struct series *series, const struct queue *queue)
{
    put_count(series, queue_ready_bytes(queue));
}

static void put_unsettled(const struct series *series, const struct queue *queue)
{
    uint64_t held = queue->reader.held;
    list_each (reader, &queue->stream_readers, struct reader, link)
        held += reader->held;
    put_count(series, held);
}

static void put_delayed(const struct series *series, const struct queue *queue)
{
    put_count(series, delay_count(queue));
}

static void put_consumers(const struct series *series, const struct queue *queue)
{
    put_count(series, queue->consumer_count);
}

static void put_oldest(const struct series *series, const struct queue *queue)
{
    int64_t now = broker_now(queue->broker);
    put_seconds(series, "", (uint64_t)(now - min_i64(activity_oldest_arrival(queue), now)) * 1000);
}

static void put_processing(const struct series *series, const struct queue *queue)
{
    if (queue->activity && queue->activity->processing)
        put_histogram(series, queue->activity->processing, 1000);
}

static void put_if_any(const struct series *series, const char *reason, uint64_t value)
{
    if (!value)
        return;
    char label[48];
    snprintf(label, sizeof label, "reason=\"%s\"", reason);
    put_sample(series, "", label, value);
}

static void put_dead_letters(const struct series *series, const struct queue *queue)
{
    for (enum death death = DEATH_NONE + 1; death < DEATH_COUNT; death++)
        put_if_any(series, death_reasons[death], queue->counters.dead_lettered[death]);
}

static void put_drops(const struct series *series, const struct queue *queue)
{
    for (enum death death = DEATH_NONE + 1; death < DEATH_COUNT; death++)
        put_if_any(series, death_reasons[death], queue->counters.dropped[death]);
    put_if_any(series, "duplicate", queue->counters.duplicates);
    put_if_any(series, "refused", queue->counters.refused);
    put_if_any(series, "purged", queue->counters.purged);
}

#define COUNTER(member) .counter = offsetof(struct queue_counters, member)

static const struct queue_metric {
    const char *name, *type, *help;
    void (*put)(const struct series *series, const struct queue *queue);
    size_t counter; /* if there is no `put` */
} queue_metrics[] = {
    {"queue_published_total", "counter", "Messages put into the queue", COUNTER(published)},
    {"queue_delivered_total", "counter", "Deliveries, repeated ones too", COUNTER(delivered)},
    {"queue_redelivered_total", "counter", "Repeated deliveries", COUNTER(redelivered)},
    {"queue_acknowledged_total", "counter", "Deliveries that were acknowledged, or needed no acknowledgement",
     COUNTER(acknowledged)},
    {"queue_dead_lettered_total", "counter", "Messages moved to a dead-letter target",
     .put = put_dead_letters},
    {"queue_dropped_total", "counter", "Messages discarded or not taken", .put = put_drops},
    {"queue_ready_messages", "gauge", "Messages that wait for a consumer", .put = put_ready},
    {"queue_ready_bytes", "gauge", "The bodies of those messages", .put = put_ready_bytes},
    {"queue_unsettled_messages", "gauge", "Messages that are delivered or wait for a retry",
     .put = put_unsettled},
    {"queue_delayed_messages", "gauge", "Messages that are not due yet", .put = put_delayed},
    {"queue_consumers", "gauge", "Consumers", .put = put_consumers},
    {"queue_oldest_message_age_seconds", "gauge", "How long the oldest message has been in the queue",
     .put = put_oldest},
    {"queue_processing_seconds", "histogram", "Time from delivery to acknowledgement", .put = put_processing},
};

struct scrape {
    struct producer producer;
    bool has_queues;
    size_t next_metric;
    struct walk queues;
    struct buffer labels;
};

static void put_label_value(struct buffer *out, struct slice value)
{
    bool is_text = slice_is_utf8(value);
    buffer_u8(out, '"');
    for (size_t i = 0; i < value.length; i++) {
        uint8_t byte = value.data[i];
        if (byte == '"' || byte == '\\' || byte == '\n')
            buffer_printf(out, "\\%c", byte == '\n' ? 'n' : byte);
        else if (byte > 0x7F && !is_text)
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_u8(out, byte);
    }
    buffer_u8(out, '"');
}

/* Valid until the next call. */
static struct slice labels_of(struct scrape *scrape, const struct vhost *vhost, const char *kind,
                              struct slice name)
{
    scrape->labels.length = 0;
    buffer_append(&scrape->labels, SLICE("vhost="));
    put_label_value(&scrape->labels, vhost->name);
    buffer_u8(&scrape->labels, ',');
    buffer_append(&scrape->labels, slice_of_string(kind));
    buffer_u8(&scrape->labels, '=');
    put_label_value(&scrape->labels, name);
    return buffer_slice(&scrape->labels);
}

static void put_queue(struct scrape *scrape, const struct queue *queue, struct buffer *out)
{
    const struct queue_metric *metric = &queue_metrics[scrape->next_metric - 1];
    struct series series = {out, metric->name, labels_of(scrape, queue->vhost, "queue", queue->name)};
    if (metric->put)
        metric->put(&series, queue);
    else
        put_count(&series,
                  *(const uint64_t *)(const void *)((const char *)&queue->counters + metric->counter));
}

/* The bus */

static void put_bus_counter(struct scrape *scrape, const struct bus *bus, const struct bus_kind *kind,
                            const struct bus_counter *counter, struct buffer *out)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%s_total", kind->name, counter->member);
    struct series series = {0};
    list_each (definition, &bus->definitions.members, struct definition, listed) {
        if (definition->kind != kind || !definition->instance)
            continue;
        if (!series.out)
            series = begin_series(out, name, "counter", counter->help);
        series.labels = labels_of(scrape, definition->vhost, kind->name, definition->name);
        json_t *status = definition_status(definition);
        put_count(&series, (uint64_t)json_integer_value(json_object_get(status, counter->member)));
        json_decref(status);
    }
}

static void put_bus_counters(struct scrape *scrape, struct buffer *out)
{
    const struct bus *bus = bus_of(scrape->producer.call->broker);
    for (const struct bus_kind *const *kind = bus_kinds; bus && *kind; kind++) {
        for (const struct bus_counter *counter = (*kind)->counters; counter && counter->member; counter++)
            put_bus_counter(scrape, bus, *kind, counter, out);
    }
}

static void put_runs(const struct series *series, const struct workflow *workflow)
{
    for (unsigned view = 0; view < VIEW_COUNT; view++) {
        char label[32];
        snprintf(label, sizeof label, "state=\"%s\"", workflows_view_name(view));
        put_sample(series, "", label, workflow->counts[view]);
    }
}

static void put_run_totals(const struct series *series, const struct workflow *workflow)
{
    put_sample(series, "", "event=\"started\"", workflow->totals.started);
    put_sample(series, "", "event=\"done\"", workflow->totals.done);
    put_sample(series, "", "event=\"failed\"", workflow->totals.failed);
}

static void put_for_workflows(struct scrape *scrape, struct series series, const struct list *workflows,
                              void (*put)(const struct series *series, const struct workflow *workflow))
{
    list_each (workflow, workflows, struct workflow, link) {
        series.labels = labels_of(scrape, workflow->vhost, "workflow", workflow->name);
        put(&series, workflow);
    }
}

static void put_workflows(struct scrape *scrape, struct buffer *out)
{
    const struct bus *bus = bus_of(scrape->producer.call->broker);
    if (!bus || list_empty(&bus->workflows->list))
        return;
    put_for_workflows(scrape, begin_series(out, "workflow_runs", "gauge", "Runs that are under way or kept"),
                      &bus->workflows->list, put_runs);
    put_for_workflows(scrape, begin_series(out, "workflow_runs_total", "counter", "Runs that began or ended"),
                      &bus->workflows->list, put_run_totals);
}

static bool step(struct producer *producer, struct buffer *out)
{
    struct scrape *scrape = container_of(producer, struct scrape, producer);
    const struct queue *queue = walk_next(&scrape->queues, struct queue, listed);
    if (queue && !queue_takes_direct_replies(queue))
        put_queue(scrape, queue, out);
    if (queue)
        return true;
    if (scrape->next_metric == 0) {
        put_node(producer->call->api, out);
        put_bus_counters(scrape, out);
        if (producer->call->api->cluster)
            put_cluster(producer->call->api, out);
        put_workflows(scrape, out);
    }
    if (scrape->next_metric >= count_of(queue_metrics) || !scrape->has_queues)
        return false;
    const struct queue_metric *metric = &queue_metrics[scrape->next_metric++];
    put_header(out, metric->name, metric->type, metric->help);
    walk_start(&scrape->queues, &producer->call->broker->all_queues);
    return true;
}

static void destroy(struct producer *producer)
{
    struct scrape *scrape = container_of(producer, struct scrape, producer);
    walk_stop(&scrape->queues);
    buffer_free(&scrape->labels);
    free(scrape);
}

static bool get_metrics(struct call *call, UNUSED struct error *error)
{
    struct scrape *scrape = memory_new(struct scrape);
    scrape->producer = (struct producer){.step = step, .destroy = destroy};
    bool follows = broker_is_following(call->broker);
    scrape->has_queues = !follows && !slice_is(call_query(call, "queues"), "false");
    if (!follows)
        broker_dispatch(call->broker);
    return producer_answer(&scrape->producer, call, METRICS_CONTENT_TYPE);
}

const struct route metrics_routes[] = {
    {"GET", "/metrics", ROUTE_MONITORING, ROUTE_BROKER, get_metrics},
    {0},
};
