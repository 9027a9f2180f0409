/* /healthz and /readyz, for whatever restarts the broker or sends clients to it. Neither waits for the disk.
 */
#include "api/health.h"

#include "api/cluster.h"
#include "bus/workflow/workflows.h"

json_t *health_alarms(const struct broker *broker)
{
    json_t *alarms = json_array();
    if (broker->store.disk_alarm)
        json_array_append_new(alarms, json_string("it is low on disk space, and blocks publishers"));
    if (broker->memory_alarm)
        json_array_append_new(alarms, json_string("it is low on memory, and blocks publishers"));
    if (broker->damaged_queue_count)
        json_array_append_new(alarms, json_string("a queue has stopped because its file is damaged"));
    if (workflows_count(broker, RUN_STUCK))
        json_array_append_new(alarms, json_string("a workflow's run is stuck, and waits for an operator"));
    if (workflows_count(broker, VIEW_OVERDUE))
        json_array_append_new(alarms, json_string("a workflow's run is overdue"));
    return alarms;
}

static bool get_health(struct call *call, UNUSED struct error *error)
{
    return call_answer_json(call, 200, json_pack("{s:s}", "status", "ok"));
}

/* An alarm leaves it ready: consumers must still reach it, since they are what ends the alarm. */
static bool get_readiness(struct call *call, UNUSED struct error *error)
{
    struct error reason;
    if (!api_is_ready(call->api, &reason))
        return call_refuse(call, 503, "%s", reason.text);
    return call_answer_json(call, 200,
                            json_pack("{s:s, s:o}", "status", "ok", "alarms", health_alarms(call->broker)));
}

const struct route health_routes[] = {
    {"GET", "/healthz", ROUTE_OPEN, ROUTE_BROKER, get_health},
    {"GET", "/readyz", ROUTE_OPEN, ROUTE_BROKER, get_readiness},
    {0},
};
