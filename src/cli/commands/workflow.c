/* workflow list, runs, show, retry and cancel. */
#include <time.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/report.h"

enum { RUNS_DEFAULT = 50, RUNS_PER_REQUEST = 1000 };

static bool run_list(struct invocation *invocation, struct error *error)
{
    static const char *const views[] = {"running", "undoing", "stuck", "overdue", "done", "failed"};
    remote_path(&invocation->remote, "/api/workflows/{}", invocation->vhost);
    remote_query(&invocation->remote, "sort", "name");
    json_t *workflows = remote_call(&invocation->remote, "GET", NULL, error);
    if (!workflows || invocation->prints_json)
        return workflows && report_json(workflows);
    struct sheet sheet;
    size_t index;
    json_t *workflow;
    sheet_begin(&sheet, "NAME\tSTATE\t>RUNNING\t>UNDOING\t>STUCK\t>OVERDUE\t>DONE\t>FAILED");
    json_array_foreach (workflows, index, workflow) {
        sheet_add_value(&sheet, json_object_get(workflow, "name"));
        sheet_add_value(&sheet, json_object_get(workflow, "state"));
        for (size_t i = 0; i < count_of(views); i++)
            sheet_add_value(&sheet, json_object_get(json_object_get(workflow, "runs"), views[i]));
    }
    sheet_print(&sheet);
    json_decref(workflows);
    return true;
}

static void add_time(struct sheet *sheet, const json_t *object, const char *name)
{
    time_t seconds = (time_t)(answer_number(object, name) / 1000);
    struct tm parts;
    char text[32] = "";
    if (seconds && gmtime_r(&seconds, &parts))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    sheet_add(sheet, "%s", text);
}

static void add_state(struct sheet *sheet, const json_t *run)
{
    sheet_add(sheet, "%s%s", answer_text(run, "state"), answer_flag(run, "overdue") ? ", overdue" : "");
}

static void add_error(struct sheet *sheet, const json_t *error)
{
    sheet_add(sheet, "%s%s%s", answer_text(error, "step"), error ? ": " : "", answer_text(error, "reason"));
}

static void print_runs(const json_t *runs)
{
    struct sheet sheet;
    size_t index;
    json_t *run;
    sheet_begin(&sheet, "RUN\tREFERENCE\tSTARTED\tSTATE\tSTEP\tWAITS FOR\tERROR");
    json_array_foreach (runs, index, run) {
        const json_t *undo_error = json_member(run, "undo_error");
        sheet_add_value(&sheet, json_member(run, "id"));
        sheet_add_value(&sheet, json_member(run, "reference"));
        add_time(&sheet, run, "started_at");
        add_state(&sheet, run);
        sheet_add_value(&sheet, json_member(run, "step"));
        sheet_add_value(&sheet, json_member(run, "waits_for"));
        add_error(&sheet, undo_error ? undo_error : json_member(run, "error"));
    }
    sheet_print(&sheet);
}

static json_t *fetch_runs(struct invocation *invocation, uint64_t count, struct error *error)
{
    struct remote *remote = &invocation->remote;
    json_t *runs = json_array();
    json_t *page = NULL;
    while (json_array_size(runs) < count && (!page || json_member(page, "next"))) {
        remote_path(remote, "/api/workflows/{}/{}/runs", invocation->vhost, invocation->operands.items[0]);
        remote_query(remote, "state", invocation_flag(invocation, "state"));
        remote_query(remote, "cursor", json_string_value(json_member(page, "next")));
        remote_query_number(remote, "limit", min_u64(count - json_array_size(runs), RUNS_PER_REQUEST), "");
        json_decref(page);
        page = remote_call(remote, "GET", NULL, error);
        if (!page) {
            json_decref(runs);
            return NULL;
        }
        json_array_extend(runs, json_member(page, "runs"));
    }
    json_decref(page);
    return runs;
}

static bool run_runs(struct invocation *invocation, struct error *error)
{
    uint64_t count = RUNS_DEFAULT;
    if (!invocation_quantity(invocation, "count", units_of_count, &count, error))
        return false;
    json_t *runs = fetch_runs(invocation, count, error);
    if (!runs || invocation->prints_json)
        return runs && report_json(runs);
    print_runs(runs);
    json_decref(runs);
    return true;
}

static void add_json(struct sheet *sheet, const char *label, json_t *value)
{
    struct buffer text = {0};
    json_write(&text, json_incref(value));
    sheet_add(sheet, "%s", label);
    sheet_add_bytes(sheet, buffer_slice(&text));
    buffer_free(&text);
}

static void print_facts(const json_t *run)
{
    struct sheet sheet;
    sheet_begin(&sheet, NULL);
    sheet_add(&sheet, "Run");
    sheet_add_value(&sheet, json_member(run, "id"));
    sheet_add(&sheet, "State");
    add_state(&sheet, run);
    sheet_add(&sheet, "Started");
    add_time(&sheet, run, "started_at");
    if (json_member(run, "reference")) {
        sheet_add(&sheet, "Reference");
        sheet_add_value(&sheet, json_member(run, "reference"));
    }
    if (json_member(run, "error")) {
        sheet_add(&sheet, "Error");
        add_error(&sheet, json_member(run, "error"));
    }
    add_json(&sheet, "Input", json_object_get(run, "input"));
    add_json(&sheet, "Results", json_object_get(run, "results"));
    sheet_print(&sheet);
}

static void print_history(const json_t *run)
{
    struct sheet sheet;
    size_t index;
    json_t *note;
    sheet_begin(&sheet, ">AFTER\tSTEP\t>ATTEMPT\tEVENT\tDETAIL");
    json_array_foreach (json_member(run, "history"), index, note) {
        sheet_add(&sheet, "%s",
                  report_duration(answer_number(note, "time") - answer_number(run, "started_at")).text);
        sheet_add(&sheet, "%s%s", answer_flag(note, "undo") ? "undo " : "", answer_text(note, "step"));
        sheet_add_value(&sheet, answer_number(note, "attempt") > 0 ? json_member(note, "attempt") : NULL);
        sheet_add_value(&sheet, json_member(note, "event"));
        sheet_add_value(&sheet, json_member(note, "detail"));
    }
    sheet_print(&sheet);
}

static json_t *call_run(struct invocation *invocation, const char *method, const char *pattern,
                        struct error *error)
{
    remote_path(&invocation->remote, pattern, invocation->vhost, invocation->operands.items[0],
                invocation->operands.items[1]);
    return remote_call(&invocation->remote, method, NULL, error);
}

static bool run_show(struct invocation *invocation, struct error *error)
{
    json_t *run = call_run(invocation, "GET", "/api/workflows/{}/{}/runs/{}", error);
    if (!run || invocation->prints_json)
        return run && report_json(run);
    print_facts(run);
    putchar('\n');
    print_history(run);
    json_decref(run);
    return true;
}

static bool intervene(struct invocation *invocation, const char *pattern, struct error *error)
{
    json_t *run = call_run(invocation, "POST", pattern, error);
    if (!run || invocation->prints_json)
        return run && report_json(run);
    report_line("run %s is now %s%s%s", answer_text(run, "id"), answer_text(run, "state"),
                json_member(run, "step") ? " step " : "", answer_text(run, "step"));
    json_decref(run);
    return true;
}

static bool run_retry(struct invocation *invocation, struct error *error)
{
    return intervene(invocation, "/api/workflows/{}/{}/runs/{}/retry", error);
}

static bool run_cancel(struct invocation *invocation, struct error *error)
{
    return intervene(invocation, "/api/workflows/{}/{}/runs/{}/cancel", error);
}

const struct remote_command workflow_commands[] = {
    {"workflow list", "", 0, 0, "List the workflows, and count their runs", .run = run_list},
    {"workflow runs",
     "WORKFLOW",
     1,
     1,
     "List a workflow's runs, the newest first",
     run_runs,
     {{"state", "STATES", "Only these of running, undoing, stuck, overdue, done and failed"},
      {"count", "N", "At most so many; 50 by default"}}},
    {"workflow show", "WORKFLOW RUN", 2, 2, "Show a run and its history", .run = run_show},
    {"workflow retry", "WORKFLOW RUN", 2, 2, "Send a run's command again, or start a failed run afresh",
     .run = run_retry},
    {"workflow cancel", "WORKFLOW RUN", 2, 2, "Undo a run; if it is stuck, give up the undo that fails",
     .run = run_cancel},
    {0},
};
