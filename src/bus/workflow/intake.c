#include "bus/workflow/intake.h"

#include "bus/workflow/engine.h"
#include "bus/workflow/sending.h"
#include "bus/workflow/workflows.h"

enum { BATCH_MAX = 256, BLOCKED_PAUSE_MS = 100, RESUBSCRIBE_PAUSE_MS = 1000, QUIET_MS = 60000 };

#define BATCH_BYTES_MAX (1 * MiB)

struct taken {
    struct lease *lease;
    struct message *message;
};

struct intake {
    struct link link;
    struct workflow *workflow;
    struct slice queue;
    bool starts_runs;
    bool is_wanted; /* within a review */
    struct consumer consumer;
    int64_t subscribe_at;
    ARRAY_OF(struct taken) batch;
    size_t batch_bytes;
    struct error obstacle; /* its kind is ERROR_NONE while there is none */
    int64_t quiet_until;   /* an obstacle that comes and goes is not logged each time */
};

static struct intake *intake_of(struct consumer *consumer)
{
    return container_of(consumer, struct intake, consumer);
}

static bool has_room(struct consumer *consumer)
{
    const struct intake *intake = intake_of(consumer);
    return intake->batch.count < BATCH_MAX && intake->batch_bytes < BATCH_BYTES_MAX;
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct intake *intake = intake_of(consumer);
    array_push(&intake->batch, (struct taken){delivery->lease, message_retain(delivery->message)});
    intake->batch_bytes += delivery->message->size;
    workflow_wake(intake->workflow);
}

static void stopped(struct consumer *consumer)
{
    struct intake *intake = intake_of(consumer);
    intake->subscribe_at = broker_now(intake->workflow->broker) + RESUBSCRIBE_PAUSE_MS;
    workflow_wake(intake->workflow);
}

static void report(struct intake *intake, int64_t pause)
{
    int64_t now = broker_now(intake->workflow->broker);
    workflow_wake_at(intake->workflow, now + pause);
    if (now < intake->quiet_until)
        return;
    intake->quiet_until = now + QUIET_MS;
    workflow_log(intake->workflow, LOG_WARNING, "messages wait in queue '%.*s': %s",
                 SLICE_ARGS(intake->queue), intake->obstacle.text);
}

/* Of a stream it reads as a group, which remembers how far it has come. */
static void subscribe(struct intake *intake)
{
    static const struct consumer_ops ops = {has_room, deliver, stopped, NULL};
    struct workflow *workflow = intake->workflow;
    if (broker_now(workflow->broker) < intake->subscribe_at) {
        workflow_wake_at(workflow, intake->subscribe_at);
        return;
    }
    struct queue *queue = sending_provide_queue(workflow, intake->queue);
    struct buffer arguments = {0};
    if (queue->settings.type == QUEUE_STREAM)
        fields_add_text(&arguments, "x-stream-group", workflow->name);
    struct consumer_request request = {&ops, .arguments = buffer_slice(&arguments)};
    intake->obstacle.kind = ERROR_NONE;
    if (!queue_locate(&workflow->client, intake->queue, &intake->obstacle) ||
        !consumer_start(&intake->consumer, &workflow->client, queue, &request, &intake->obstacle)) {
        intake->subscribe_at = broker_now(workflow->broker) + RESUBSCRIBE_PAUSE_MS;
        report(intake, RESUBSCRIBE_PAUSE_MS);
    }
    buffer_free(&arguments);
}

static void settle(struct intake *intake, struct taken taken, enum outcome outcome)
{
    intake->batch_bytes -= taken.message->size;
    lease_settle(taken.lease, outcome);
    message_release(taken.message);
}

/* One whose lease has lapsed is back in its queue, and comes again. */
static bool handle(struct intake *intake, struct taken taken)
{
    struct workflow *workflow = intake->workflow;
    bool is_ours = taken.lease->reader && !taken.lease->lapsed;
    if (is_ours &&
        !(intake->starts_runs ? engine_take_start(workflow, taken.message, &intake->obstacle)
                              : engine_take_event(workflow, intake->queue, taken.message, &intake->obstacle)))
        return false;
    settle(intake, taken, is_ours ? OUTCOME_ACK : OUTCOME_UNTRIED);
    return true;
}

static void handle_batch(struct intake *intake)
{
    struct workflow *workflow = intake->workflow;
    int64_t pause = workflows_pause(workflow->broker, client_alarm(&workflow->client));
    if (pause) {
        workflow_wake_at(workflow, broker_now(workflow->broker) + pause);
        return;
    }
    size_t handled = 0;
    intake->obstacle.kind = ERROR_NONE;
    workflow->all->effort = 0;
    while (handled < intake->batch.count && workflow->all->effort < WORKFLOWS_EFFORT_MAX &&
           handle(intake, intake->batch.items[handled]))
        handled++;
    intake->batch.count -= handled;
    memmove(intake->batch.items, intake->batch.items + handled, intake->batch.count * sizeof(struct taken));
    if (intake->obstacle.kind)
        report(intake, BLOCKED_PAUSE_MS);
    else if (intake->batch.count)
        workflow_wake(workflow);
}

void intake_work(struct workflow *workflow)
{
    list_each (intake, &workflow->intakes, struct intake, link) {
        if (intake->batch.count)
            handle_batch(intake);
        if (!intake->consumer.reader)
            subscribe(intake);
    }
}

const char *intake_obstacle(const struct workflow *workflow)
{
    list_each (intake, &workflow->intakes, struct intake, link) {
        if (intake->obstacle.kind)
            return intake->obstacle.text;
    }
    return NULL;
}

static void close_intake(struct intake *intake)
{
    for (size_t i = 0; i < intake->batch.count; i++)
        settle(intake, intake->batch.items[i], OUTCOME_UNTRIED);
    consumer_stop(&intake->consumer);
    link_remove(&intake->link);
    slice_free(&intake->queue);
    free(intake->batch.items);
    free(intake);
}

void intake_close_all(struct workflow *workflow)
{
    list_each_safe (intake, &workflow->intakes, struct intake, link)
        close_intake(intake);
}

static void want(struct workflow *workflow, struct slice queue, bool starts_runs)
{
    list_each (intake, &workflow->intakes, struct intake, link) {
        if (intake->starts_runs == starts_runs && slice_equal(intake->queue, queue)) {
            intake->is_wanted = true;
            return;
        }
    }
    struct intake *intake = memory_alloc(sizeof *intake);
    *intake = (struct intake){
        .workflow = workflow, .queue = slice_copy(queue), .starts_runs = starts_runs, .is_wanted = true};
    list_append(&workflow->intakes, &intake->link);
}

void intake_review(struct workflow *workflow)
{
    const struct version *defined = workflow->definition ? workflow_latest(workflow) : NULL;
    if (defined)
        want(workflow, defined->plan->from, true);
    list_each (version, &workflow->versions, struct version, link) {
        for (size_t i = 0; i < version->plan->step_count && (version == defined || version->unfinished);
             i++) {
            if (version->plan->steps[i].await.queue.data)
                want(workflow, version->plan->steps[i].await.queue, false);
        }
    }
    list_each_safe (intake, &workflow->intakes, struct intake, link) {
        if (intake->is_wanted)
            intake->is_wanted = false;
        else
            close_intake(intake);
    }
}
