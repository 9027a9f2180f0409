/* cluster: its state, a planned handover, and forgetting a node. */
#include <uv.h>

#include "cli/command.h"
#include "cli/report.h"

enum { HANDOVER_POLLS = 600, HANDOVER_POLL_MS = 50 };

static json_t *ask(struct invocation *invocation, struct error *error)
{
    remote_path(&invocation->remote, "/api/cluster");
    return remote_call(&invocation->remote, "GET", NULL, error);
}

static void print_nodes(const json_t *cluster)
{
    struct sheet sheet;
    size_t index;
    json_t *node;
    sheet_begin(&sheet, "NODE\tROLE\tIN SYNC\t>RECORDS BEHIND\tVERSION");
    json_array_foreach (json_object_get(cluster, "nodes"), index, node) {
        json_t *lag = json_object_get(node, "lag");
        sheet_add(&sheet, "%s", answer_text(node, "name"));
        sheet_add(&sheet, "%s", answer_text(node, "role"));
        sheet_add(&sheet, "%s", answer_flag(node, "in_sync") ? "yes" : "no");
        sheet_add_value(&sheet, json_is_number(lag) ? lag : NULL);
        sheet_add(&sheet, "%s", answer_text(node, "version"));
    }
    sheet_print(&sheet);
}

static bool run_status(struct invocation *invocation, struct error *error)
{
    json_t *cluster = ask(invocation, error);
    if (!cluster)
        return false;
    if (invocation->prints_json)
        return report_json(cluster);
    print_nodes(cluster);
    if (*answer_text(cluster, "problem"))
        report_line("%s", answer_text(cluster, "problem"));
    json_decref(cluster);
    return true;
}

/* Connections break while the leader changes, so a failed poll counts for nothing. */
static bool await_leader(struct invocation *invocation, const char *name, struct error *error)
{
    for (int poll = 0; poll < HANDOVER_POLLS; poll++, uv_sleep(HANDOVER_POLL_MS)) {
        json_t *cluster = ask(invocation, error);
        bool leads = strcmp(answer_text(cluster, "leader"), name) == 0 && !*answer_text(cluster, "problem");
        json_decref(cluster);
        if (leads)
            return true;
    }
    return error_set(error, ERROR_CONFLICT, "node '%s' has not taken over; see 'headrace cluster status'",
                     name);
}

static bool run_promote(struct invocation *invocation, struct error *error)
{
    const char *name = invocation->operands.items[0];
    remote_path(&invocation->remote, "/api/cluster/nodes/{}/promote", name);
    if (!remote_do(&invocation->remote, "POST", NULL, error) || !await_leader(invocation, name, error))
        return false;
    if (invocation->prints_json)
        return report_json(json_pack("{s:s}", "leader", name));
    report_line("node '%s' leads", name);
    return true;
}

static bool run_remove(struct invocation *invocation, struct error *error)
{
    remote_path(&invocation->remote, "/api/cluster/nodes/{}", invocation->operands.items[0]);
    return remote_do(&invocation->remote, "DELETE", NULL, error);
}

const struct remote_command cluster_commands[] = {
    {"cluster status", "", 0, 0, "Show the nodes, their roles and how far each is behind", .run = run_status},
    {"cluster promote", "NODE", 1, 1, "Hand the leadership to an in-sync node", .run = run_promote},
    {"cluster remove", "NODE", 1, 1, "Forget a node that is gone for good", .run = run_remove},
    {0},
};
