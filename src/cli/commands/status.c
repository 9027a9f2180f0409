/* health and status: is the broker well, and why is a queue not moving? */
#include "cli/command.h"
#include "cli/report.h"

static bool run_health(struct invocation *invocation, struct error *error)
{
    remote_path(&invocation->remote, invocation_flag(invocation, "alive") ? "/healthz" : "/readyz");
    json_t *answer = remote_call(&invocation->remote, "GET", NULL, error);
    if (!answer)
        return false;
    const char *alarm = json_string_value(json_array_get(json_object_get(answer, "alarms"), 0));
    bool is_well =
        !alarm || error_set(error, ERROR_LIMIT, "the broker is up, but %s; its log says what to do", alarm);
    if (invocation->prints_json)
        report_json(json_incref(answer));
    else if (is_well)
        puts("ok");
    json_decref(answer);
    return is_well;
}

static void add_count(struct sheet *sheet, const char *label, const json_t *status, const char *name)
{
    sheet_add(sheet, "%s", label);
    sheet_add(sheet, "%.0f", answer_number(status, name));
}

/* Nothing if the status has no such duration. */
static void add_duration(struct sheet *sheet, const char *label, const json_t *status, const char *name)
{
    if (!json_is_number(json_object_get(status, name)))
        return;
    sheet_add(sheet, "%s", label);
    sheet_add(sheet, "%s", report_duration(answer_number(status, name)).text);
}

static void add_traffic(struct sheet *sheet, json_t *status)
{
    const json_t *rates = json_object_get(status, "rates");
    add_count(sheet, "Ready", status, "ready");
    sheet_add(sheet, "In");
    sheet_add(sheet, "%.1f/s", answer_number(rates, "published"));
    sheet_add(sheet, "Out");
    sheet_add(sheet, "%.1f/s", answer_number(rates, "acknowledged"));
    sheet_add(sheet, "Alarms");
    if (json_array_size(json_object_get(status, "alarms")))
        sheet_add_value(sheet, json_object_get(status, "alarms"));
    else
        sheet_add(sheet, "none");
}

static void print_broker(json_t *status)
{
    struct sheet sheet;
    sheet_begin(&sheet, NULL);
    sheet_add(&sheet, "Version");
    sheet_add(&sheet, "%s", answer_text(status, "version"));
    add_duration(&sheet, "Up for", status, "uptime_ms");
    add_count(&sheet, "Connections", status, "connections");
    add_count(&sheet, "Queues", status, "queues");
    add_traffic(&sheet, status);
    sheet_add(&sheet, "Memory");
    sheet_add(&sheet, "%s for messages, of %s", report_size(answer_number(status, "memory_used")).text,
              report_size(answer_number(status, "memory_limit")).text);
    sheet_add(&sheet, "Disk");
    sheet_add(&sheet, "%s free", report_size(answer_number(status, "disk_free")).text);
    sheet_print(&sheet);
}

static void print_blocked_groups(json_t *groups)
{
    struct sheet sheet;
    size_t index;
    json_t *group;
    sheet_begin(&sheet, "BLOCKED GROUP\t>WAITING\t>ATTEMPTS\tITS FIRST MESSAGE IS");
    json_array_foreach (groups, index, group) {
        sheet_add_value(&sheet, json_object_get(group, "id"));
        sheet_add_value(&sheet, json_object_get(group, "waiting"));
        sheet_add_value(&sheet, json_object_get(group, "attempts"));
        sheet_add_value(&sheet, json_object_get(group, "state"));
    }
    putchar('\n');
    sheet_print(&sheet);
}

static void print_consumers(json_t *consumers)
{
    struct sheet sheet;
    size_t index;
    json_t *consumer;
    sheet_begin(&sheet, "CONSUMER\tPROTOCOL\tUSER\t>PREFETCH\t>UNACKNOWLEDGED\t>OLDEST");
    json_array_foreach (consumers, index, consumer) {
        static const char *const names[] = {"address", "protocol", "user", "prefetch", "unacknowledged"};
        for (size_t i = 0; i < count_of(names); i++)
            sheet_add_value(&sheet, json_object_get(consumer, names[i]));
        bool holds_any = json_is_number(json_object_get(consumer, "oldest_unacknowledged_ms"));
        sheet_add(&sheet, "%s",
                  holds_any ? report_duration(answer_number(consumer, "oldest_unacknowledged_ms")).text : "");
    }
    putchar('\n');
    sheet_print(&sheet);
}

static void print_queue(json_t *status)
{
    struct sheet sheet;
    sheet_begin(&sheet, NULL);
    sheet_add(&sheet, "Queue");
    sheet_add(&sheet, "%s%s", answer_text(status, "name"), answer_flag(status, "paused") ? " (paused)" : "");
    add_traffic(&sheet, status);
    add_duration(&sheet, "Drains in", status, "drain_ms");
    if (answer_number(status, "ready") > 0 && !json_is_number(json_object_get(status, "drain_ms"))) {
        sheet_add(&sheet, "Drains in");
        sheet_add(&sheet, "%s",
                  answer_number(status, "consumer_count") > 0 ? "never, at this rate"
                                                              : "never: it has no consumer");
    }
    add_duration(&sheet, "Oldest message", status, "oldest_message_ms");
    add_duration(&sheet, "Processing time", status, "mean_processing_ms");
    add_count(&sheet, "Unacknowledged", status, "unacknowledged");
    add_count(&sheet, "Retrying", status, "retrying");
    add_count(&sheet, "Delayed", status, "delayed");
    add_count(&sheet, "Highest attempt", status, "highest_attempt");
    add_count(&sheet, "Blocked groups", status, "blocked_group_count");
    add_count(&sheet, "Consumers", status, "consumer_count");
    sheet_print(&sheet);
    if (json_array_size(json_object_get(status, "blocked_groups")))
        print_blocked_groups(json_object_get(status, "blocked_groups"));
    if (json_array_size(json_object_get(status, "consumers")))
        print_consumers(json_object_get(status, "consumers"));
}

static bool run_status(struct invocation *invocation, struct error *error)
{
    bool of_queue = invocation->operands.count > 0;
    if (of_queue)
        remote_path(&invocation->remote, "/api/queues/{}/{}/status", invocation->vhost,
                    invocation->operands.items[0]);
    else
        remote_path(&invocation->remote, "/api/status");
    json_t *status = remote_call(&invocation->remote, "GET", NULL, error);
    if (!status)
        return false;
    if (invocation->prints_json)
        return report_json(status);
    (of_queue ? print_queue : print_broker)(status);
    json_decref(status);
    return true;
}

const struct remote_command status_commands[] = {
    {"health",
     "",
     0,
     0,
     "Succeed if the broker is ready and has no alarm",
     run_health,
     {{"alive", NULL, "Succeed if it answers at all"}}},
    {"status", "[QUEUE]", 0, 1, "Show the broker's traffic, or what a queue is waiting for",
     .run = run_status},
    {0},
};
