/* The row of an event:  match key | when it is given up | the queue that it came from | the message */
#include "bus/workflow/awaiting.h"

#include "bus/workflow/sending.h"
#include "bus/workflow/workflows.h"

struct match {
    struct slice key;
    uint8_t bytes[MATCH_KEY_SIZE];
    struct list trackers, events;
};

struct early_event {
    uint64_t number;
    struct workflow *workflow;
    struct match *match;
    struct link link;
    struct timer timer;
};

/* With their shares of the map, the clock and the allocator. */
enum { MATCH_COST = sizeof(struct match) + 48, EVENT_COST = sizeof(struct early_event) + 48 };

static struct match *find_match(const struct workflow *workflow, const uint8_t *key)
{
    return map_find(&workflow->matches, slice_of(key, MATCH_KEY_SIZE), struct match, key);
}

static struct match *open_match(struct workflow *workflow, const uint8_t *key)
{
    struct match *match = find_match(workflow, key);
    if (match)
        return match;
    match = memory_alloc(sizeof *match);
    match->key = slice_of(memcpy(match->bytes, key, MATCH_KEY_SIZE), MATCH_KEY_SIZE);
    list_init(&match->trackers);
    list_init(&match->events);
    map_add(&workflow->matches, &match->key);
    workflow->broker->table_bytes += MATCH_COST;
    return match;
}

static void close_if_empty(struct workflow *workflow, struct match *match)
{
    if (!list_empty(&match->trackers) || !list_empty(&match->events))
        return;
    map_remove(&workflow->matches, &match->key);
    workflow->broker->table_bytes -= MATCH_COST;
    free(match);
}

void awaiting_join(struct tracker *tracker, const uint8_t key[MATCH_KEY_SIZE])
{
    tracker->match = open_match(tracker->version->workflow, key);
    list_append(&tracker->match->trackers, &tracker->link);
}

void awaiting_leave(struct tracker *tracker)
{
    link_remove(&tracker->link);
    close_if_empty(tracker->version->workflow, tracker->match);
    tracker->match = NULL;
}

struct tracker *awaiting_find_run(const struct workflow *workflow, const uint8_t key[MATCH_KEY_SIZE])
{
    const struct match *match = find_match(workflow, key);
    return match ? list_first(&match->trackers, struct tracker, link) : NULL;
}

/* Events */

struct event_row {
    struct slice key;
    int64_t due;
    struct slice queue;
    struct input message;
};

static struct event_row read_row(struct slice bytes)
{
    struct event_row row = {.message = input_of(bytes)};
    row.key = input_bytes(&row.message, MATCH_KEY_SIZE);
    row.due = input_signed_varint(&row.message);
    row.queue = input_counted(&row.message);
    return row;
}

static struct event_row row_of(const struct early_event *event)
{
    return read_row(workflow_get_row(event->workflow, WORKFLOW_ROW_EVENT, event->number));
}

/* It must be out of its list. */
static void free_event(struct early_event *event)
{
    timer_stop(&event->workflow->all->clock, &event->timer);
    event->workflow->broker->table_bytes -= EVENT_COST;
    free(event);
}

static void forget(struct early_event *event)
{
    workflow_delete_row(event->workflow, WORKFLOW_ROW_EVENT, event->number);
    link_remove(&event->link);
    close_if_empty(event->workflow, event->match);
    free_event(event);
}

static void give_up(struct timer *timer)
{
    struct early_event *event = container_of(timer, struct early_event, timer);
    struct workflow *workflow = event->workflow;
    struct event_row row = row_of(event);
    struct message *message = message_load(&workflow->broker->pool, &row.message);
    sending_divert(workflow, row.queue, message, "no run awaited this event");
    message_release(message);
    forget(event);
    workflow_note_unused(workflow_latest(workflow));
}

static void add_event(struct workflow *workflow, uint64_t number, const uint8_t *key, int64_t due)
{
    struct early_event *event = memory_alloc(sizeof *event);
    *event = (struct early_event){number, workflow, .match = open_match(workflow, key)};
    list_append(&event->match->events, &event->link);
    workflows_set_timer(workflow->all, &event->timer, due, give_up);
    workflow->last_event = max_u64(workflow->last_event, number);
    workflow->broker->table_bytes += EVENT_COST;
}

void awaiting_keep_event(struct workflow *workflow, const struct await_rule *rule,
                         const uint8_t key[MATCH_KEY_SIZE], const struct message *event)
{
    int64_t due = broker_now(workflow->broker) + rule->keep;
    struct buffer row = {0};
    buffer_append(&row, slice_of(key, MATCH_KEY_SIZE));
    buffer_signed_varint(&row, due);
    buffer_counted(&row, rule->queue);
    message_store(event, &row);
    add_event(workflow, workflow->last_event + 1, key, due);
    workflow_put_row(workflow, WORKFLOW_ROW_EVENT, workflow->last_event, &row);
}

struct message *awaiting_take_event(struct tracker *tracker)
{
    struct early_event *event =
        tracker->match ? list_first(&tracker->match->events, struct early_event, link) : NULL;
    if (!event)
        return NULL;
    struct event_row row = row_of(event);
    struct message *message = message_load(&event->workflow->broker->pool, &row.message);
    forget(event);
    return message;
}

bool awaiting_restore(struct workflow *workflow, uint64_t number, struct slice row)
{
    struct event_row event = read_row(row);
    struct message *message = message_load(&workflow->broker->pool, &event.message);
    if (!message)
        return false;
    message_release(message);
    add_event(workflow, number, event.key.data, event.due);
    return true;
}

void awaiting_free_all(struct workflow *workflow)
{
    struct slice *key;
    map_each (key, &workflow->matches) {
        struct match *match = container_of(key, struct match, key);
        for (struct early_event *event; (event = list_pop(&match->events, struct early_event, link));)
            free_event(event);
        workflow->broker->table_bytes -= MATCH_COST;
        free(match);
    }
    map_free(&workflow->matches);
}
