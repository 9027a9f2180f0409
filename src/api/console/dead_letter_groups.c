/* A queue's messages, counted by where they failed and why. A group is known by the selector that chooses
 * just its messages, which serves to browse, redrive or remove them. */
#include "api/call.h"
#include "core/queue/queue.h"
#include "core/queue/redrive.h"

enum { EXAMINED_USUAL = 10000, GROUPS_MAX = 200, VALUE_MAX = 1024 };

/* The headers in which the broker and the frameworks give these. A message goes by the first that it has. */
static const struct convention {
    const char *origin, *reason;
} conventions[] = {
    {"x-last-death-queue", "x-last-death-reason"},
    {"x-route", "x-route-error"},
    {"MT-Fault-InputAddress", "MT-Fault-ExceptionType"},
    {"x-original-routingKey", "x-exception-message"},
};

struct group {
    struct slice selector;
    json_t *description;
    uint64_t count;
    int64_t first_at, last_at;
};

struct census {
    struct scan scan;
    struct call_waiter waiter;
    struct call *call;
    int64_t limit;
    uint64_t examined, ungrouped;
    bool is_cut_short;
    struct map groups; /* by selector */
    struct buffer selector;
};

static void free_census(struct call_waiter *waiter)
{
    struct census *census = container_of(waiter, struct census, waiter);
    struct slice *selector;
    map_each (selector, &census->groups) {
        struct group *group = container_of(selector, struct group, selector);
        slice_free(&group->selector);
        json_decref(group->description);
        free(group);
    }
    map_free(&census->groups);
    buffer_free(&census->selector);
    scan_close(&census->scan);
    free(census);
}

/* Adds the condition that the header is as it is in this message. `value` has no data if it is missing.
 * False if no selector can say what it is. */
static bool add_condition(struct buffer *selector, const struct message *message, const char *header,
                          struct slice *value)
{
    struct field field;
    buffer_append(selector, selector->length ? SLICE(" AND \"") : SLICE("\""));
    buffer_append(selector, slice_of_string(header));
    if (!message_header(message, slice_of_string(header), &field) || field.kind == FIELD_VOID) {
        buffer_append(selector, SLICE("\" IS NULL"));
        return true;
    }
    if (field.kind != FIELD_TEXT || field.bytes.length > VALUE_MAX || !slice_is_utf8(field.bytes))
        return false;
    *value = field.bytes;
    buffer_append(selector, SLICE("\" = '"));
    for (size_t i = 0; i < value->length; i++)
        buffer_append(selector, value->data[i] == '\'' ? SLICE("''") : slice_of(&value->data[i], 1));
    buffer_u8(selector, '\'');
    return true;
}

/* NULL if it fits none, and there can be no new one for it. */
static struct group *group_of(struct census *census, const struct message *message)
{
    struct slice origin = {0}, reason = {0};
    census->selector.length = 0;
    for (size_t i = 0; i < count_of(conventions) && !origin.data; i++) {
        if (!add_condition(&census->selector, message, conventions[i].origin, &origin) ||
            (origin.data && !add_condition(&census->selector, message, conventions[i].reason, &reason)))
            return NULL;
    }
    struct slice selector = buffer_slice(&census->selector);
    struct group *group = map_find(&census->groups, selector, struct group, selector);
    if (group || census->groups.count == GROUPS_MAX)
        return group;
    group = memory_alloc(sizeof *group);
    *group = (struct group){
        .selector = slice_copy(selector),
        .description = json_pack("{so so so}", "origin", json_of_optional(origin), "reason",
                                 json_of_optional(reason), "selector", json_of_slice(selector)),
        .first_at = NEVER,
    };
    map_add(&census->groups, &group->selector);
    return group;
}

static enum scan_verdict visit(struct scan *scan, const struct sighting *sighting)
{
    struct census *census = container_of(scan, struct census, scan);
    census->is_cut_short = census->examined == (uint64_t)census->limit;
    if (census->is_cut_short)
        return SCAN_STOP;
    census->examined++;
    struct group *group = group_of(census, sighting->entry.message);
    census->ungrouped += !group;
    if (group) {
        group->count++;
        group->first_at = min_i64(group->first_at, sighting->entry.time);
        group->last_at = max_i64(group->last_at, sighting->entry.time);
    }
    return SCAN_NEXT;
}

static json_t *describe(const struct census *census)
{
    json_t *groups = json_array();
    struct slice *selector;
    map_each (selector, &census->groups) {
        const struct group *group = container_of(selector, struct group, selector);
        json_put_count(group->description, "count", group->count);
        json_put(group->description, "first_at", json_integer(group->first_at));
        json_put(group->description, "last_at", json_integer(group->last_at));
        json_array_append(groups, group->description);
    }
    const struct redrive *redrive = census->scan.queue->redrive;
    return json_pack("{so sI sI sb sb}", "groups", groups, "examined", (json_int_t)census->examined,
                     "ungrouped", (json_int_t)census->ungrouped, "complete", !census->is_cut_short,
                     "redriving", redrive && redrive->state == REDRIVE_RUNNING && !redrive->dry_run);
}

static void ended(struct scan *scan, const struct error *error)
{
    struct census *census = container_of(scan, struct census, scan);
    call_await(census->call, broker_barrier(census->call->broker));
    if (error)
        call_fail(census->call, error);
    else
        call_answer_json(census->call, 200, describe(census));
    free_census(&census->waiter);
}

static bool get_groups(struct call *call, struct error *error)
{
    static const struct scan_ops ops = {visit, ended};
    int64_t limit = EXAMINED_USUAL;
    if (!call_query_integer(call, "limit", 1, INT64_MAX, &limit, error))
        return false;
    struct queue *queue = scan_require_queue(&call->client, call_parameter(call, "name"), error);
    if (!queue)
        return false;
    struct census *census = memory_alloc(sizeof *census);
    *census = (struct census){
        .scan = {.ops = &ops, .queue = queue},
        .waiter.abandoned = free_census,
        .call = call,
        .limit = limit,
        .groups.seed = call->broker->hash_seed,
    };
    scan_begin_lanes(&census->scan, SCAN_FROM_THE_TOP);
    return call_defer(call, &census->waiter);
}

const struct route dead_letter_group_routes[] = {
    {"GET", "/api/queues/{vhost}/{name}/dead-letters", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, get_groups},
    {0},
};
