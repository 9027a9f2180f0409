/* redrive: starts the job that sends dead letters back, and follows it to its end. */
#include <time.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/report.h"

enum { POLL_NANOSECONDS = 100 * 1000 * 1000 };

static json_t *call_job(struct invocation *invocation, const char *method, json_t *body, struct error *error)
{
    remote_path(&invocation->remote, "/api/queues/{}/{}/redrive", invocation->vhost,
                invocation->operands.items[0]);
    return remote_call(&invocation->remote, method, body, error);
}

static json_t *start(struct invocation *invocation, struct error *error)
{
    static const char *const texts[] = {"selector", "target"};
    static const char *const numbers[] = {"limit", "rate"};
    json_t *request = json_pack("{s:b}", "dry_run", invocation_flag(invocation, "dry-run") != NULL);
    for (size_t i = 0; i < count_of(texts); i++) {
        if (invocation_flag(invocation, texts[i]))
            json_put_string(request, texts[i], invocation_flag(invocation, texts[i]));
    }
    for (size_t i = 0; i < count_of(numbers); i++) {
        uint64_t value = UINT64_MAX;
        if (!invocation_quantity(invocation, numbers[i], units_of_count, &value, error)) {
            json_decref(request);
            return NULL;
        }
        if (value != UINT64_MAX)
            json_put_count(request, numbers[i], value);
    }
    return call_job(invocation, "POST", request, error);
}

/* Takes over `job`. */
static json_t *follow(struct invocation *invocation, json_t *job, struct error *error)
{
    while (strcmp(answer_text(job, "state"), "running") == 0) {
        report_progress("%.0f of %.0f examined, %.0f moved; it goes on if you leave, and --cancel stops it",
                        answer_number(job, "examined"), answer_number(job, "total"),
                        answer_number(job, "moved"));
        json_decref(job);
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        job = call_job(invocation, "GET", NULL, error);
    }
    report_progress_end();
    return job;
}

static void print_job(json_t *job)
{
    static const struct {
        const char *name, *words;
    } reasons[] = {
        {"no_origin", "they do not say where they came from; give a --target"},
        {"no_target", "the queue that they came from is gone; give a --target"},
        {"target_full", "their target is full"},
        {"denied", "you may not write to their target"},
        {"leased", "a consumer has them"},
    };
    bool is_dry = answer_flag(job, "dry_run");
    report_line("%s %.0f of %.0f messages%s", is_dry ? "would move" : "moved", answer_number(job, "moved"),
                answer_number(job, "total"),
                strcmp(answer_text(job, "state"), "cancelled") ? "" : ", and was cancelled");
    const char *target;
    json_t *count;
    json_object_foreach (json_object_get(job, "targets"), target, count)
        report_line("  %.0f to %s", json_number_value(count), target);
    for (size_t i = 0; i < count_of(reasons); i++) {
        double stayed = answer_number(json_object_get(job, "stayed"), reasons[i].name);
        if (stayed > 0)
            report_line("  %.0f %s: %s", stayed, is_dry ? "would stay" : "stayed", reasons[i].words);
    }
}

static bool run_redrive(struct invocation *invocation, struct error *error)
{
    json_t *job = invocation_flag(invocation, "cancel") ? call_job(invocation, "DELETE", NULL, error)
                                                        : start(invocation, error);
    job = follow(invocation, job, error);
    if (!job)
        return false;
    if (invocation->prints_json)
        report_json(json_incref(job));
    else
        print_job(job);
    bool ok = strcmp(answer_text(job, "state"), "failed") != 0 ||
              error_set(error, ERROR_CONFLICT, "the redrive stopped: %s; run it again for the rest",
                        answer_text(job, "reason"));
    json_decref(job);
    return ok;
}

const struct remote_command redrive_commands[] = {
    {"redrive",
     "QUEUE",
     1,
     1,
     "Send the dead letters in a queue back to where they failed",
     run_redrive,
     {
         {"selector", "TEXT", "Only those that match"},
         {"target", "QUEUE", "Send them all to this queue"},
         {"limit", "N", "Stop after so many"},
         {"rate", "N", "At most so many a second"},
         {"dry-run", NULL, "Count, and move nothing"},
         {"cancel", NULL, "Stop the redrive that is running"},
     }},
    {0},
};
