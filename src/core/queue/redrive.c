#include "core/queue/redrive.h"

#include "core/access/quota.h"
#include "core/publish.h"
#include "core/queue/origin.h"
#include "core/routing/router.h"

enum { FULL_PATIENCE_MS = 3000, FULL_PAUSE_MS = 5, ALARM_PAUSE_MS = 100, BURST_MS = 10 };

static void end(struct redrive *redrive, enum redrive_state state)
{
    redrive->state = state;
    redrive->ended_at = broker_now(redrive->scan.queue->broker);
    scan_close(&redrive->scan);
    client_close(&redrive->client);
}

static void ended(struct scan *scan, const struct error *error)
{
    struct redrive *redrive = container_of(scan, struct redrive, scan);
    if (error)
        redrive->failure = *error;
    end(redrive, redrive->failure.kind ? REDRIVE_FAILED : REDRIVE_DONE);
}

static void evict(struct client *client, const char *reason)
{
    struct redrive *redrive = container_of(client, struct redrive, client);
    error_format(&redrive->failure, ERROR_DENIED, "%s", reason);
    end(redrive, REDRIVE_FAILED);
}

static enum scan_verdict stay(struct redrive *redrive, enum stay why)
{
    redrive->stayed[why]++;
    return SCAN_NEXT;
}

static enum scan_verdict wait_for(struct redrive *redrive, int64_t milliseconds)
{
    queue_wake_at(redrive->scan.queue, broker_now(redrive->client.broker) + milliseconds);
    return SCAN_WAIT;
}

static struct redrive_target *target_of(struct redrive *redrive, const struct queue *queue)
{
    struct redrive_target *target = map_find(&redrive->targets, queue->name, struct redrive_target, name);
    if (!target) {
        target = memory_alloc(sizeof *target);
        *target = (struct redrive_target){.name = slice_copy(queue->name), .full_since = NEVER};
        map_add(&redrive->targets, &target->name);
    }
    return target;
}

/* A queue that would drop its head counts as full too: nobody asked for that message to go. Once a target is
 * given up it stays so, or later messages would overtake those that were left. */
static bool has_room(struct redrive *redrive, const struct queue *queue, const struct message *message)
{
    struct redrive_target *target = target_of(redrive, queue);
    if (!target->is_given_up &&
        (queue->settings.type == QUEUE_STREAM || !queue_would_overflow(queue, 1, message->body_length)))
        return true;
    target->full_since = min_i64(target->full_since, broker_now(queue->broker));
    target->is_given_up = broker_now(queue->broker) - target->full_since >= FULL_PATIENCE_MS;
    return false;
}

/* Milliseconds until the rate allows another move. */
static int64_t time_to_next_move(struct redrive *redrive)
{
    int64_t elapsed = broker_now(redrive->client.broker) - redrive->started_at;
    redrive->next_move = max_i64(redrive->next_move, (elapsed - BURST_MS) * 1000);
    return (redrive->next_move + 999) / 1000 - elapsed;
}

/* The scan takes it out of its queue straight away, so both halves of the move are in one record. */
static enum scan_verdict move(struct redrive *redrive, struct route route, struct arrival *arrival)
{
    for (size_t i = 0; i < route.count && !redrive->dry_run; i++) {
        if (!has_room(redrive, route.queues[i], arrival->message))
            return target_of(redrive, route.queues[i])->is_given_up ? stay(redrive, STAY_TARGET_FULL)
                                                                    : wait_for(redrive, FULL_PAUSE_MS);
    }
    redrive->moved++;
    for (size_t i = 0; i < route.count; i++) {
        struct redrive_target *target = target_of(redrive, route.queues[i]);
        target->moved++;
        target->full_since = NEVER;
    }
    if (redrive->dry_run)
        return SCAN_NEXT;
    for (size_t i = 0; i < route.count; i++) {
        queue_add(route.queues[i], arrival);
        route.queues[i]->counters.published++;
    }
    quota_note_arrival(redrive->client.vhost, (uint64_t)arrival->message->size * (route.count - 1));
    if (redrive->rate != UNLIMITED)
        redrive->next_move += (1000000 + redrive->rate - 1) / redrive->rate;
    return SCAN_REMOVE;
}

static enum scan_verdict send_to_queue(struct redrive *redrive, struct slice name, struct arrival *arrival)
{
    struct error unused;
    if (!rights_check_exchange(&redrive->client, RIGHT_WRITE, SLICE(""), &unused))
        return stay(redrive, STAY_DENIED);
    struct queue *queue = queue_find(redrive->client.vhost, name);
    if (!queue || queue == redrive->scan.queue)
        return stay(redrive, STAY_NO_TARGET);
    return move(redrive, (struct route){&queue, 1}, arrival);
}

static enum scan_verdict send_to_exchange(struct redrive *redrive, struct arrival *arrival)
{
    struct error error;
    struct exchange *exchange = publish_find_exchange(&redrive->client, arrival->message, &error);
    if (!exchange || exchange->internal)
        return stay(redrive, exchange || error.kind == ERROR_DENIED ? STAY_DENIED : STAY_NO_TARGET);
    struct router *router = redrive->client.broker->router;
    struct route route = (redrive->dry_run ? router_try : router_route)(router, exchange, arrival->message);
    for (size_t i = 0; i < route.count; i++) {
        if (route.queues[i] == redrive->scan.queue)
            return stay(redrive, STAY_NO_TARGET);
    }
    return route.count ? move(redrive, route, arrival) : stay(redrive, STAY_NO_TARGET);
}

static enum scan_verdict send_back(struct redrive *redrive, const struct entry *entry)
{
    struct origin origin;
    if (!origin_find(entry->message, &origin) && !redrive->target.data)
        return stay(redrive, STAY_NO_ORIGIN);
    struct slice queue = redrive->target.data ? redrive->target : origin.queue;
    struct properties properties;
    properties_decode(message_properties(entry->message), &properties);
    struct arrival arrival = {
        .message = message_rewrite(entry->message, origin.exchange, origin.key, &properties),
        .stays_durable = entry->durable,
    };
    enum scan_verdict verdict =
        queue.data ? send_to_queue(redrive, queue, &arrival) : send_to_exchange(redrive, &arrival);
    message_release(arrival.message);
    return verdict;
}

static enum scan_verdict visit(struct scan *scan, const struct sighting *sighting)
{
    struct redrive *redrive = container_of(scan, struct redrive, scan);
    if (redrive->moved >= (uint64_t)redrive->limit ||
        !rights_check_queue(&redrive->client, RIGHT_READ, scan->queue->name, &redrive->failure))
        return SCAN_STOP;
    if (sighting->state == STATE_LEASED)
        return stay(redrive, STAY_LEASED);
    if (!redrive->dry_run) {
        int64_t pause = broker_alarm(redrive->client.broker) ? ALARM_PAUSE_MS : time_to_next_move(redrive);
        if (pause > 0)
            return wait_for(redrive, pause);
        if (!scan_may_move(scan))
            return SCAN_WAIT;
    }
    return send_back(redrive, &sighting->entry);
}

static bool check_request(const struct client *client, const struct queue *queue, struct slice target,
                          struct error *error)
{
    if (queue->settings.type == QUEUE_STREAM)
        return error_set(error, ERROR_CONFLICT, "queue '%.*s' is a stream, out of which nothing can be moved",
                         SLICE_ARGS(queue->name));
    if (queue->redrive && queue->redrive->state == REDRIVE_RUNNING)
        return error_set(error, ERROR_CONFLICT, "queue '%.*s' is being redriven; wait for that, or cancel it",
                         SLICE_ARGS(queue->name));
    if (!target.data)
        return true;
    if (!rights_check_exchange(client, RIGHT_WRITE, SLICE(""), error))
        return false;
    if (slice_equal(target, queue->name))
        return error_set(error, ERROR_INVALID, "target must be another queue");
    return queue_find(queue->vhost, target) ||
           error_set(error, ERROR_NOT_FOUND, "target: no queue '%.*s' in vhost '%.*s'", SLICE_ARGS(target),
                     SLICE_ARGS(queue->vhost->name));
}

/* Its user has logged in already, from wherever that was. */
static bool act_for(struct redrive *redrive, const struct client *client, struct error *error)
{
    static const struct client_adapter adapter = {.evict = evict};
    struct credentials credentials = {.user = client->user, .from_loopback = true};
    client_init(&redrive->client, client->broker, &adapter);
    return client_log_in_verified(&redrive->client, &credentials, error) &&
           client_enter_vhost(&redrive->client, client->vhost->name, error);
}

struct redrive *redrive_start(struct client *client, struct slice name, struct redrive_request *request,
                              struct error *error)
{
    static const struct scan_ops ops = {visit, ended};
    struct queue *queue = scan_require_queue(client, name, error);
    if (!queue || !check_request(client, queue, request->target, error))
        return NULL;
    struct redrive *redrive = memory_alloc(sizeof *redrive);
    *redrive = (struct redrive){
        .dry_run = request->dry_run,
        .started_at = broker_now(queue->broker),
        .total = queue_ready_count(queue) + queue->reader.held,
        .targets.seed = queue->broker->hash_seed,
        .scan = {&ops, queue, request->filter},
        .limit = request->limit,
        .rate = request->rate,
    };
    if (!act_for(redrive, client, error)) {
        client_close(&redrive->client);
        free(redrive);
        return NULL;
    }
    request->filter = (struct filter){0};
    if (request->target.data)
        redrive->target = slice_copy(request->target);
    redrive_free(queue);
    queue->redrive = redrive;
    scan_begin_lanes(&redrive->scan, SCAN_FROM_THE_TOP);
    return redrive;
}

struct redrive *redrive_require(const struct client *client, struct slice name, struct error *error)
{
    const struct queue *queue = queue_require(client, name, error);
    if (queue && !queue->redrive)
        error_format(error, ERROR_NOT_FOUND, "queue '%.*s' has not been redriven since the broker started",
                     SLICE_ARGS(name));
    return queue ? queue->redrive : NULL;
}

void redrive_cancel(struct redrive *redrive)
{
    if (redrive->state == REDRIVE_RUNNING)
        end(redrive, REDRIVE_CANCELLED);
}

void redrive_free(struct queue *queue)
{
    struct redrive *redrive = queue->redrive;
    if (!redrive)
        return;
    redrive_cancel(redrive);
    struct redrive_target *target;
    map_each (target, &redrive->targets) {
        slice_free(&target->name);
        free(target);
    }
    map_free(&redrive->targets);
    slice_free(&redrive->target);
    free(redrive);
    queue->redrive = NULL;
}
