#include "bus/workflow/plan.h"

#include "core/reply.h"
#include "core/selector/operand.h"

enum {
    DEFAULT_RETRIES = 3,
    RETRIES_MAX = 1000000,
    DEFAULT_BACKOFF_MS = 1000,
    DEFAULT_KEEP_RUNS = 10000,
    KEEP_RUNS_MAX = 10000000,
    HOUR_MS = 3600 * 1000,
};

static bool is_queue_name(struct slice name)
{
    return name.length && !reply_is_address(name);
}

static bool read_queue(const json_t *object, struct slice *name, struct error *error)
{
    return json_require_text(object, "queue", name, error) &&
           (is_queue_name(*name) ||
            error_set(error, ERROR_INVALID, "queue must be neither empty nor a reply address"));
}

static bool read_attempts(const json_t *object, struct command_rule *rule, struct error *error)
{
    return json_get_duration(object, "timeout", 1, &rule->timeout, error) &&
           json_get_duration(object, "backoff", 0, &rule->backoff, error) &&
           json_get_integer(object, "retries", 0, RETRIES_MAX, &rule->retries, error);
}

/* What it does not say is as for the step's own command. */
static bool read_undo(const json_t *undo, struct step *step, struct error *error)
{
    step->undo = step->command;
    step->undo.queue = json_slice(undo);
    if (!undo || is_queue_name(step->undo.queue))
        return true;
    if (!json_is_object(undo))
        return json_refuse("undo", undo, "the name of a queue, or an object that has one", error);
    return (json_check_members(undo, " queue timeout retries backoff ", error) &&
            read_queue(undo, &step->undo.queue, error) && read_attempts(undo, &step->undo, error)) ||
           error_prefix(error, "undo: ");
}

/* A header would always be missing, and a step skipped in silence. */
static bool check_reads_run(const struct selector *selector, struct error *error)
{
    static const char *const members[] = {"input", "results", "run", "workflow", NULL};
    return selector_keeps_to(selector, members) ||
           error_set(error, ERROR_INVALID,
                     "it sees only the run: body.input, body.results, body.run and body.workflow");
}

static bool read_when(const json_t *object, struct step *step, struct error *error)
{
    struct slice text = {0};
    if (!json_get_text(object, "when", &text, error))
        return false;
    return !text.data ||
           ((step->when = selector_compile(text, error)) && check_reads_run(step->when, error)) ||
           error_prefix(error, "when: ");
}

static bool read_await(const json_t *object, struct await_rule *rule, struct error *error)
{
    rule->key_text = SLICE("correlation_id");
    rule->equals_text = SLICE("body.run");
    rule->keep = HOUR_MS;
    if (!json_check_members(object, " queue key equals keep ", error) ||
        !read_queue(object, &rule->queue, error) || !json_get_text(object, "key", &rule->key_text, error) ||
        !json_get_text(object, "equals", &rule->equals_text, error) ||
        !json_get_duration(object, "keep", 0, &rule->keep, error))
        return false;
    rule->key = selector_compile_operand(rule->key_text, error);
    if (!rule->key)
        return error_prefix(error, "key: ");
    rule->equals = selector_compile_operand(rule->equals_text, error);
    return (rule->equals && check_reads_run(rule->equals, error)) || error_prefix(error, "equals: ");
}

static bool check_parts_fit(const json_t *object, struct error *error)
{
    static const struct {
        const char *name;
        bool goes_with_await;
    } settings[] = {{"undo", true}, {"timeout", true}, {"retries", false}, {"backoff", false}};
    bool commands = json_member(object, "queue");
    bool awaits = json_member(object, "await");
    if (commands && awaits)
        return error_set(error, ERROR_INVALID, "it has both queue and await; make two steps of it");
    if (!commands && !awaits && !json_member(object, "sleep"))
        return error_set(error, ERROR_INVALID, "it does nothing; give it a queue, a sleep or an await");
    for (size_t i = 0; i < count_of(settings) && !commands; i++) {
        if (json_member(object, settings[i].name) && !(awaits && settings[i].goes_with_await))
            return error_set(error, ERROR_INVALID, "%s has no meaning for a step without a queue",
                             settings[i].name);
    }
    return true;
}

static bool read_name(const json_t *object, struct slice *name, struct error *error)
{
    return json_require_text(object, "name", name, error) &&
           ((name->length && name->length <= STEP_NAME_MAX && !memchr(name->data, '\0', name->length)) ||
            error_set(error, ERROR_INVALID, "name must be text of 1 to %d bytes", STEP_NAME_MAX));
}

static bool read_step(const json_t *object, struct step *step, struct error *error)
{
    step->command =
        (struct command_rule){.timeout = NEVER, .backoff = DEFAULT_BACKOFF_MS, .retries = DEFAULT_RETRIES};
    if (!json_check_members(object, " name when sleep queue await timeout retries backoff undo ", error) ||
        !read_name(object, &step->name, error) || !check_parts_fit(object, error) ||
        !read_when(object, step, error) || !json_get_duration(object, "sleep", 0, &step->sleep, error) ||
        (json_member(object, "queue") && !read_queue(object, &step->command.queue, error)) ||
        !read_attempts(object, &step->command, error) || !read_undo(json_member(object, "undo"), step, error))
        return false;
    const json_t *await = json_member(object, "await");
    step->await.timeout = step->command.timeout;
    return !await || read_await(await, &step->await, error) || error_prefix(error, "await: ");
}

const struct await_rule *plan_find_await(const struct plan *plan, struct slice queue)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        if (slice_equal(plan->steps[i].await.queue, queue))
            return &plan->steps[i].await;
    }
    return NULL;
}

static bool check_not_read(const struct plan *plan, struct slice queue, struct error *error)
{
    return !queue.length || (!slice_equal(queue, plan->from) && !plan_find_await(plan, queue)) ||
           error_set(error, ERROR_INVALID,
                     "the workflow itself reads queue '%.*s', so it cannot send to it; choose another",
                     SLICE_ARGS(queue));
}

static bool check_among_others(const struct plan *plan, const struct step *step, struct error *error)
{
    for (const struct step *earlier = plan->steps; earlier < step; earlier++) {
        if (slice_equal(earlier->name, step->name))
            return error_set(error, ERROR_INVALID, "an earlier step has the name '%.*s' too",
                             SLICE_ARGS(step->name));
    }
    const struct await_rule *await = &step->await;
    if (slice_equal(await->queue, plan->from))
        return error_set(error, ERROR_INVALID, "await: queue '%.*s' starts runs; give events their own",
                         SLICE_ARGS(await->queue));
    if (await->queue.data && !slice_equal(plan_find_await(plan, await->queue)->key_text, await->key_text))
        return error_set(error, ERROR_INVALID, "await: an earlier step awaits queue '%.*s' by another key",
                         SLICE_ARGS(await->queue));
    return check_not_read(plan, step->command.queue, error) && check_not_read(plan, step->undo.queue, error);
}

static bool read_steps(const json_t *steps, struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        if (!read_step(json_array_get(steps, i), &plan->steps[i], error))
            return error_prefix(error, "steps[%zu]: ", i);
    }
    for (size_t i = 0; i < plan->step_count; i++) {
        if (!check_among_others(plan, &plan->steps[i], error))
            return error_prefix(error, "steps[%zu]: ", i);
    }
    return true;
}

static bool read_target(const json_t *object, const struct plan *plan, struct ending *ending,
                        struct error *error)
{
    if (!json_member(object, "exchange"))
        return json_check_members(object, " queue exchange ", error) &&
               read_queue(object, &ending->key, error) && check_not_read(plan, ending->key, error);
    ending->key = SLICE("");
    if (!json_check_members(object, " exchange routing_key ", error) ||
        !json_require_text(object, "exchange", &ending->exchange, error) ||
        !json_get_text(object, "routing_key", &ending->key, error))
        return false;
    if (!ending->exchange.length)
        return error_set(error, ERROR_INVALID, "exchange must not be empty; give a queue instead");
    return max_u64(ending->exchange.length, ending->key.length) <= MESSAGE_EXCHANGE_MAX ||
           error_set(error, ERROR_INVALID, "exchange and routing_key may take %d bytes each",
                     MESSAGE_EXCHANGE_MAX);
}

static bool read_ending(const struct plan *plan, const char *name, struct ending *ending, struct error *error)
{
    const json_t *object = json_member(plan->source, name);
    return !object || read_target(object, plan, ending, error) || error_prefix(error, "%s: ", name);
}

static bool read_from(struct plan *plan, struct error *error)
{
    const json_t *from = json_member(plan->source, "from");
    if (!json_is_object(from))
        return json_refuse("from", from, "an object, as in {queue: orders}", error);
    return (json_check_members(from, " queue ", error) && read_queue(from, &plan->from, error)) ||
           error_prefix(error, "from: ");
}

/* By default a run has an hour, beyond the time that it is meant to wait. */
static bool read_times(struct plan *plan, struct error *error)
{
    plan->overdue_after = HOUR_MS;
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        plan->overdue_after += step->sleep + (step->await.timeout == NEVER ? 0 : step->await.timeout);
    }
    plan->keep_for = (int64_t)24 * HOUR_MS;
    plan->keep_runs = DEFAULT_KEEP_RUNS;
    return json_get_duration(plan->source, "overdue_after", 1, &plan->overdue_after, error) &&
           json_get_duration(plan->source, "keep_for", 1, &plan->keep_for, error) &&
           json_get_integer(plan->source, "keep_runs", 1, KEEP_RUNS_MAX, &plan->keep_runs, error);
}

static bool check_outline(const json_t *definition, struct error *error)
{
    const json_t *steps = json_member(definition, "steps");
    if (!json_check_members(definition, " from steps done failed overdue_after keep_for keep_runs ", error))
        return false;
    if (!json_is_array(steps))
        return json_refuse("steps", steps, "a list", error);
    return (json_array_size(steps) && json_array_size(steps) <= PLAN_STEPS_MAX) ||
           error_set(error, ERROR_INVALID, "there must be from 1 to %d steps, not %zu", PLAN_STEPS_MAX,
                     json_array_size(steps));
}

struct plan *plan_read(const json_t *definition, struct error *error)
{
    if (!check_outline(definition, error))
        return NULL;
    json_t *source = json_deep_copy(definition);
    const json_t *steps = json_member(source, "steps");
    struct plan *plan = memory_zeroed(sizeof *plan + json_array_size(steps) * sizeof(struct step));
    plan->source = source;
    plan->step_count = json_array_size(steps);
    if (read_from(plan, error) && read_steps(steps, plan, error) &&
        read_ending(plan, "done", &plan->done, error) && read_ending(plan, "failed", &plan->failed, error) &&
        read_times(plan, error))
        return plan;
    plan_free(plan);
    return NULL;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->step_count; i++) {
        selector_free(plan->steps[i].when);
        selector_free(plan->steps[i].await.key);
        selector_free(plan->steps[i].await.equals);
    }
    json_decref(plan->source);
    free(plan);
}

static void need_queue(struct needs *needs, enum use use, struct slice name)
{
    if (name.data)
        needs_add_queue(needs, use, name);
}

static void need_ending(struct needs *needs, const struct ending *ending)
{
    if (ending->exchange.length)
        needs_add_exchange(needs, USE_WRITE, ending->exchange, ending->key);
    else
        need_queue(needs, USE_WRITE, ending->key);
}

void plan_list_needs(const struct plan *plan, struct needs *needs)
{
    need_queue(needs, USE_READ, plan->from);
    for (size_t i = 0; i < plan->step_count; i++) {
        need_queue(needs, USE_WRITE, plan->steps[i].command.queue);
        need_queue(needs, USE_WRITE, plan->steps[i].undo.queue);
        need_queue(needs, USE_READ, plan->steps[i].await.queue);
    }
    need_ending(needs, &plan->done);
    need_ending(needs, &plan->failed);
}
