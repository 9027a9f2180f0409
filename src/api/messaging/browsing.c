/* Looking at a queue's messages, and removing some. */
#include "api/messaging/message_json.h"
#include "api/messaging/parameters.h"
#include "core/queue/browse.h"
#include "core/queue/removal.h"

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000 };

static const char *const state_names[STATE_COUNT] = {
    [STATE_READY] = "ready", [STATE_LEASED] = "leased",   [STATE_RETRYING] = "retrying",
    [STATE_DYING] = "dying", [STATE_DELAYED] = "delayed",
};

static bool read_states(struct slice list, struct filter *filter, struct error *error)
{
    for (bool has_more = true; has_more;) {
        struct slice name;
        has_more = slice_cut(&list, ',', &name);
        unsigned state = 0;
        while (state < STATE_COUNT && !slice_is(name, state_names[state]))
            state++;
        if (state == STATE_COUNT)
            return error_set(error, ERROR_INVALID,
                             "state must be ready, leased, retrying, dying or delayed, not '%.*s'",
                             SLICE_ARGS(name));
        filter->states |= 1U << state;
    }
    return true;
}

static bool read_filter(struct call *call, struct filter *filter, struct error *error)
{
    for (struct slice rest = call->request->query, name, value;
         parameters_next(call, &rest, &name, &value);) {
        if ((slice_is(name, "id") && !filter_add_id(filter, value, error)) ||
            (slice_is(name, "selector") && !filter_set_selector(filter, value, error)) ||
            (slice_is(name, "state") && !read_states(value, filter, error)))
            return false;
    }
    return true;
}

struct page_request {
    struct browse browse;
    struct call_waiter waiter;
    struct call *call;
    int64_t body_max;
};

static void free_page_request(struct call_waiter *waiter)
{
    struct page_request *request = container_of(waiter, struct page_request, waiter);
    browse_close(&request->browse);
    free(request);
}

static json_t *json_of_sighting(const struct page_request *request, const struct sighting *sighting)
{
    json_t *object = message_json(sighting->entry.message, (size_t)request->body_max);
    json_put_count(object, "size", sighting->entry.message->body_length);
    json_put_string(object, "state", state_names[sighting->state]);
    json_put_count(object, "attempts", sighting->attempts);
    if (sighting->state != STATE_DELAYED)
        json_put(object, "arrived_at", json_integer(sighting->entry.time));
    if (sighting->due)
        json_put(object, "due_at", json_integer(sighting->due));
    if (request->browse.shows_offsets && sighting->state != STATE_DELAYED)
        json_put_count(object, "offset", place_sequence(sighting->place));
    return object;
}

static void answer_page(struct browse *browse, const struct error *error)
{
    struct page_request *request = container_of(browse, struct page_request, browse);
    struct call *call = request->call;
    call_await(call, broker_barrier(call->broker));
    if (error) {
        call_fail(call, error);
    } else {
        json_t *messages = json_array();
        for (size_t i = 0; i < browse->page.count; i++)
            json_array_append_new(messages, json_of_sighting(request, &browse->page.items[i]));
        const char *next = browse->next.text[0] ? browse->next.text : NULL;
        call_answer_json(call, 200, json_pack("{so ss?}", "messages", messages, "next", next));
    }
    free_page_request(&request->waiter);
}

static bool browse_messages(struct call *call, struct error *error)
{
    static const char *const names[] = {"limit", "cursor", "selector", "id", "state", "truncate", NULL};
    int64_t limit = PAGE_DEFAULT, body_max = UINT32_MAX;
    if (!parameters_check_query(call, names, error) ||
        !call_query_integer(call, "limit", 1, PAGE_MAX, &limit, error) ||
        !call_query_integer(call, "truncate", 0, UINT32_MAX, &body_max, error))
        return false;
    struct page_request *request = memory_alloc(sizeof *request);
    *request = (struct page_request){
        .browse = {.limit = (size_t)limit, .done = answer_page},
        .waiter.abandoned = free_page_request,
        .call = call,
        .body_max = body_max,
    };
    if (read_filter(call, &request->browse.scan.filter, error) &&
        browse_start(&request->browse, &call->client, call_parameter(call, "name"),
                     call_query(call, "cursor"), error))
        return call_defer(call, &request->waiter);
    free_page_request(&request->waiter);
    return false;
}

struct removal_request {
    struct removal removal;
    struct call_waiter waiter;
    struct call *call;
};

static void free_removal_request(struct call_waiter *waiter)
{
    struct removal_request *request = container_of(waiter, struct removal_request, waiter);
    scan_close(&request->removal.scan);
    free(request);
}

static void answer_removal(struct removal *removal, const struct error *error)
{
    struct removal_request *request = container_of(removal, struct removal_request, removal);
    if (error)
        call_fail(request->call, error);
    else
        call_answer_json(request->call, 200,
                         json_pack("{sI sI}", "removed", (json_int_t)removal->removed, "leased",
                                   (json_int_t)removal->leased));
    free_removal_request(&request->waiter);
}

static bool check_chosen(const struct filter *filter, struct error *error)
{
    return filter_reads_messages(filter) || filter->states ||
           error_set(error, ERROR_INVALID,
                     "say which messages with id, selector or state; to remove them all, purge the queue");
}

static bool remove_messages(struct call *call, struct error *error)
{
    static const char *const names[] = {"selector", "id", "state", NULL};
    struct removal_request *request = memory_alloc(sizeof *request);
    *request = (struct removal_request){
        .removal.done = answer_removal, .waiter.abandoned = free_removal_request, .call = call};
    struct filter *filter = &request->removal.scan.filter;
    if (parameters_check_query(call, names, error) && read_filter(call, filter, error) &&
        check_chosen(filter, error) &&
        removal_start(&request->removal, &call->client, call_parameter(call, "name"), error))
        return call_defer(call, &request->waiter);
    free_removal_request(&request->waiter);
    return parameters_fail(call, error);
}

const struct route browsing_routes[] = {
    {"GET", "/api/queues/{vhost}/{name}/messages", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, browse_messages},
    {"DELETE", "/api/queues/{vhost}/{name}/messages", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, remove_messages},
    {0},
};
