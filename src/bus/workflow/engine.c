#include "bus/workflow/engine.h"

#include <inttypes.h>

#include "bus/workflow/awaiting.h"
#include "bus/workflow/machine.h"
#include "bus/workflow/sending.h"
#include "bus/workflow/workflows.h"
#include "core/selector/operand.h"

static void transition(struct tracker *tracker, struct run *run, struct stimulus stimulus)
{
    struct workflow *workflow = tracker->version->workflow;
    stimulus.now = broker_now(workflow->broker);
    stimulus.was_withdrawn =
        machine_ends_attempt(run, stimulus.cause) && ticket_withdraw(workflow->broker, &run->ticket);
    enum effect effect = machine_apply(run, &stimulus);
    if (effect == EFFECT_COMMAND)
        run->ticket = sending_command(workflow, run);
    if (effect == EFFECT_ENDING) {
        sending_ending(workflow, run);
        ++*(run->phase == PHASE_DONE ? &workflow->totals.done : &workflow->totals.failed);
    }
    workflow->all->effort += run_data_size(run);
    tracker_save(tracker, run);
}

/* A reply or an event, as it has been read. */
struct answer {
    struct content content;
    struct buffer reason;
    enum verdict verdict;
};

static struct answer read_answer(const struct message *message)
{
    struct answer answer = {.content = content_of(message_body(message))};
    answer.verdict = document_judge_reply(message, &answer.content, &answer.reason);
    return answer;
}

static struct stimulus stimulus_of(const struct answer *answer, enum cause cause)
{
    return (struct stimulus){cause, .result = answer->content.json, .detail = buffer_slice(&answer->reason)};
}

static void free_answer(struct answer *answer)
{
    content_free(&answer->content);
    buffer_free(&answer->reason);
}

/* `run` is only room to work in. */
static void apply_event(struct tracker *tracker, struct run *run, const struct message *event)
{
    struct answer answer = read_answer(event);
    tracker_load(tracker, run);
    transition(tracker, run,
               stimulus_of(&answer, answer.verdict == VERDICT_SUCCESS ? CAUSE_SUCCESS : CAUSE_FAILURE));
    free_answer(&answer);
}

static void apply_early_events(struct tracker *tracker, struct run *run)
{
    for (struct message *event; (event = awaiting_take_event(tracker)); message_release(event))
        apply_event(tracker, run, event);
}

static void advance(struct tracker *tracker, struct run *run, struct stimulus stimulus)
{
    transition(tracker, run, stimulus);
    apply_early_events(tracker, run);
}

/* Starting */

static struct tracker *start(struct workflow *workflow, struct slice input, struct slice reference,
                             struct slice detail)
{
    struct run run;
    struct tracker *tracker = tracker_create(workflow, &run);
    run.input = input;
    run.reference = reference;
    workflow->totals.started++;
    advance(tracker, &run, (struct stimulus){CAUSE_START, .detail = detail});
    return tracker;
}

static bool check_first_queue(const struct workflow *workflow, const struct message *message,
                              struct error *error)
{
    struct slice name = workflow_latest(workflow)->plan->steps[0].command.queue;
    const struct queue *queue = name.data ? queue_find(workflow->vhost, name) : NULL;
    return !queue || !queue_refuses(queue, message) ||
           error_set(error, ERROR_LIMIT, "queue '%.*s' is full", SLICE_ARGS(name));
}

bool engine_take_start(struct workflow *workflow, const struct message *message, struct error *error)
{
    if (!check_first_queue(workflow, message, error) ||
        !workflows_make_room(workflow->all, ROOM_FOR_NEW, min_u64(message->body_length, RUN_DATA_MAX), error))
        return false;
    struct slice reference = message_property(message, PROPERTY_CORRELATION_ID);
    if (!reference.data)
        reference = message_property(message, PROPERTY_MESSAGE_ID);
    struct content content = content_of(message_body(message));
    if (content.json.data)
        start(workflow, content.json, reference, (struct slice){0});
    else
        sending_divert(workflow, workflow_latest(workflow)->plan->from, message,
                       "a run's input may take 1,000,000 bytes at most");
    content_free(&content);
    return true;
}

/* Events */

struct search {
    struct tracker *tracker;       /* that awaits it, or NULL */
    const struct await_rule *rule; /* by which it has `key`, or NULL */
    uint8_t key[MATCH_KEY_SIZE];
};

/* Each version may have its own idea of an event's key. Failing a run, the latest has the last word. */
static struct search search_for_run(const struct workflow *workflow, struct slice queue,
                                    const struct message *event)
{
    struct search search = {0};
    struct subject subject = {.message = event};
    list_each (version, &workflow->versions, struct version, link) {
        const struct await_rule *rule = plan_find_await(version->plan, queue);
        if (!search.tracker && rule &&
            document_match_key(rule, selector_evaluate(rule->key, &subject), search.key)) {
            search.rule = rule;
            search.tracker = awaiting_find_run(workflow, search.key);
        }
    }
    subject_free(&subject);
    return search;
}

bool engine_take_event(struct workflow *workflow, struct slice queue, const struct message *message,
                       struct error *error)
{
    if (message->body_length > RUN_DATA_MAX) {
        sending_divert(workflow, queue, message, "an event may take 1,000,000 bytes at most");
        return true;
    }
    struct search search = search_for_run(workflow, queue, message);
    if (!search.rule) {
        sending_divert(workflow, queue, message,
                       "the event's key is missing, or neither text nor a whole number");
        return true;
    }
    if (!workflows_make_room(workflow->all, ROOM_FOR_PROGRESS, message->size, error))
        return false;
    struct run run;
    if (!search.tracker) {
        awaiting_keep_event(workflow, search.rule, search.key, message);
        return true;
    }
    apply_event(search.tracker, &run, message);
    apply_early_events(search.tracker, &run);
    return true;
}

/* Replies */

/* Only a result needs room. Whatever brings a run nearer to its end must get through. */
static enum reply_fate take_answer(struct tracker *tracker, struct command_id command,
                                   const struct answer *answer)
{
    struct workflow *workflow = tracker->version->workflow;
    struct error error;
    struct run run;
    tracker_load(tracker, &run);
    struct stimulus stimulus = stimulus_of(answer, machine_classify(&run, command, answer->verdict));
    stimulus.step = command.step;
    if (stimulus.cause == CAUSE_NONE) {
        workflow->totals.ignored_replies++;
        return REPLY_TAKEN;
    }
    if (stimulus.cause == CAUSE_SUCCESS && !command.undo && !workflow->broker->in_transaction &&
        !workflows_make_room(workflow->all, ROOM_FOR_PROGRESS, stimulus.result.length, &error))
        return REPLY_REFUSED;
    advance(tracker, &run, stimulus);
    return REPLY_TAKEN;
}

enum reply_fate engine_take_reply(struct workflows *all, struct vhost *vhost, const struct message *reply)
{
    struct addressee addressee;
    if (!address_read(message_key(reply), &addressee))
        return REPLY_UNKNOWN;
    struct workflow *workflow = map_find_number(&all->by_tag, addressee.tag);
    if (!workflow || workflow->vhost != vhost ||
        !address_verify(message_key(reply), &addressee, workflow->secret))
        return REPLY_UNKNOWN;
    struct tracker *tracker = map_find_number(&workflow->trackers, addressee.run);
    /* A data directory that was put back from a backup gives its numbers out again. */
    if (!tracker || addressee.command.step >= tracker->version->plan->step_count) {
        workflow->totals.ignored_replies++;
        return REPLY_UNKNOWN;
    }
    struct answer answer = read_answer(reply);
    enum reply_fate fate = take_answer(tracker, addressee.command, &answer);
    free_answer(&answer);
    return fate;
}

/* Time and operators */

void engine_note_time(struct tracker *tracker)
{
    struct run run;
    tracker_load(tracker, &run);
    if (run.due > broker_now(tracker->version->workflow->broker))
        tracker_schedule(tracker, &run);
    else if (machine_accepts(&run, CAUSE_TIME))
        advance(tracker, &run, (struct stimulus){.cause = CAUSE_TIME});
    else
        tracker_forget(tracker);
}

static bool refuse(const struct run *run, const char *verb, struct error *error)
{
    const char *reason = run->was_retried                ? "has failed, and has been started again already"
                         : run->phase == PHASE_DONE      ? "is done"
                         : run->phase == PHASE_FAILED    ? "has failed, and is undone"
                         : run_state(run) == RUN_UNDOING ? "is being undone"
                                                         : "waits for no worker";
    return error_set(error, ERROR_CONFLICT, "run %s %s, so there is nothing to %s", run->id, reason, verb);
}

/* The old run is written first: the new one could push it out of the archive. */
static struct tracker *start_again(struct tracker *tracker, struct run *run, struct buffer *detail,
                                   struct error *error)
{
    struct workflow *workflow = tracker->version->workflow;
    if (!workflow->definition) {
        error_format(error, ERROR_CONFLICT, "the workflow is deleted, so it starts no runs; define it again");
        return NULL;
    }
    if (!table_check_room(workflow->broker, run->input.length, error))
        return NULL;
    buffer_printf(detail, ", as run %" PRIu64, workflow->next_run);
    advance(tracker, run, (struct stimulus){CAUSE_RETRY, .detail = buffer_slice(detail)});
    tracker_load(tracker, run);
    struct slice input = slice_copy(run->input);
    struct slice reference = run->reference.data ? slice_copy(run->reference) : run->reference;
    detail->length = 0;
    buffer_printf(detail, "in place of run %" PRIu64, run->number);
    struct tracker *successor = start(workflow, input, reference, buffer_slice(detail));
    slice_free(&input);
    slice_free(&reference);
    return successor;
}

static struct tracker *intervene(struct tracker *tracker, enum cause cause, struct slice user,
                                 struct error *error)
{
    struct run run;
    tracker_load(tracker, &run);
    if (!machine_accepts(&run, cause)) {
        refuse(&run, cause == CAUSE_RETRY ? "retry" : "cancel", error);
        return NULL;
    }
    struct buffer detail = {0};
    buffer_printf(&detail, "by %.*s", SLICE_ARGS(user));
    if (run.phase == PHASE_FAILED)
        tracker = start_again(tracker, &run, &detail, error);
    else
        advance(tracker, &run, (struct stimulus){cause, .detail = buffer_slice(&detail)});
    buffer_free(&detail);
    return tracker;
}

struct tracker *engine_retry(struct tracker *tracker, struct slice user, struct error *error)
{
    return intervene(tracker, CAUSE_RETRY, user, error);
}

struct tracker *engine_cancel(struct tracker *tracker, struct slice user, struct error *error)
{
    return intervene(tracker, CAUSE_CANCEL, user, error);
}
