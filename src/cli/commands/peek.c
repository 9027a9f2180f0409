/* peek: shows a queue's messages, or sums them up by a header, and disturbs nothing. */
#include <inttypes.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/report.h"

enum { PAGE_MAX = 1000, DEFAULT_COUNT = 10, BODY_SHOWN = 72 };

/* Adds a message to `result`. */
typedef void gather_fn(const struct invocation *invocation, json_t *message, json_t *result);

/* `truncate` is UINT64_MAX for whole bodies. */
static bool browse(struct invocation *invocation, uint64_t wanted, uint64_t truncate, gather_fn *gather,
                   json_t *result, struct error *error)
{
    struct remote *remote = &invocation->remote;
    json_t *page = json_null();
    for (uint64_t seen = 0; seen < wanted;) {
        remote_path(remote, "/api/queues/{}/{}/messages", invocation->vhost, invocation->operands.items[0]);
        remote_query(remote, "selector", invocation_flag(invocation, "selector"));
        remote_query(remote, "state", invocation_flag(invocation, "state"));
        remote_query(remote, "cursor", json_string_value(json_object_get(page, "next")));
        remote_query_number(remote, "limit", min_u64(wanted - seen, PAGE_MAX), "");
        if (truncate != UINT64_MAX)
            remote_query_number(remote, "truncate", truncate, "");
        json_decref(page);
        page = remote_call(remote, "GET", NULL, error);
        size_t index;
        json_t *message;
        json_array_foreach (json_object_get(page, "messages"), index, message)
            gather(invocation, message, result);
        seen += index;
        if (!json_is_string(json_object_get(page, "next")))
            break;
        report_progress("%" PRIu64 " messages read", seen);
    }
    report_progress_end();
    bool ok = page != NULL;
    json_decref(page);
    return ok;
}

static void gather_message(UNUSED const struct invocation *invocation, json_t *message, json_t *messages)
{
    json_array_append(messages, message);
}

static void print_messages(json_t *messages)
{
    struct sheet sheet;
    size_t index;
    json_t *message;
    sheet_begin(&sheet, "ID\tSTATE\t>ATTEMPTS\t>SIZE\tBODY");
    json_array_foreach (messages, index, message) {
        static const char *const names[] = {"id", "state", "attempts", "size"};
        for (size_t i = 0; i < count_of(names); i++)
            sheet_add_value(&sheet, json_object_get(message, names[i]));
        struct buffer body = {0};
        answer_message_body(message, &body);
        if ((double)body.length < answer_number(message, "size"))
            buffer_append(&body, SLICE("..."));
        sheet_add_bytes(&sheet, buffer_slice(&body));
        buffer_free(&body);
    }
    sheet_print(&sheet);
}

/* `tallies` has {"value", "count"} under the JSON text of each value. A property does if there is no header.
 */
static void gather_value(const struct invocation *invocation, json_t *message, json_t *tallies)
{
    const char *name = invocation_flag(invocation, "by");
    json_t *value = json_object_get(json_object_get(message, "headers"), name);
    if (!value)
        value = json_object_get(message, name);
    if (!value)
        value = json_null();
    char *key = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    if (!json_object_get(tallies, key))
        json_put(tallies, key, json_pack("{s:O, s:i}", "value", value, "count", 0));
    json_t *count = json_object_get(json_object_get(tallies, key), "count");
    json_integer_set(count, json_integer_value(count) + 1);
    free(key);
}

static int compare_tallies(const void *a, const void *b)
{
    double left = answer_number(*(json_t *const *)a, "count");
    double right = answer_number(*(json_t *const *)b, "count");
    return (left < right) - (left > right);
}

/* The most frequent first. */
static json_t *rank(json_t *tallies)
{
    ARRAY_OF(json_t *) sorted = {0};
    const char *key;
    json_t *tally;
    json_object_foreach (tallies, key, tally)
        array_push(&sorted, tally);
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof(json_t *), compare_tallies);
    json_t *ranked = json_array();
    for (size_t i = 0; i < sorted.count; i++)
        json_array_append(ranked, sorted.items[i]);
    free(sorted.items);
    return ranked;
}

static void print_tallies(json_t *tallies)
{
    struct sheet sheet;
    size_t index;
    json_t *tally;
    sheet_begin(&sheet, ">COUNT\tVALUE");
    json_array_foreach (tallies, index, tally) {
        json_t *value = json_object_get(tally, "value");
        sheet_add_value(&sheet, json_object_get(tally, "count"));
        if (json_is_null(value))
            sheet_add(&sheet, "(none)");
        else
            sheet_add_value(&sheet, value);
    }
    sheet_print(&sheet);
}

static bool run_peek(struct invocation *invocation, struct error *error)
{
    bool sums_up = invocation_flag(invocation, "by");
    uint64_t wanted = sums_up ? UINT64_MAX : DEFAULT_COUNT;
    if (!invocation_quantity(invocation, "count", units_of_count, &wanted, error))
        return false;
    uint64_t truncate = sums_up ? 0 : invocation->prints_json ? UINT64_MAX : BODY_SHOWN;
    json_t *gathered = sums_up ? json_object() : json_array();
    bool ok = browse(invocation, wanted, truncate, sums_up ? gather_value : gather_message, gathered, error);
    json_t *result = sums_up ? rank(gathered) : json_incref(gathered);
    if (ok && invocation->prints_json)
        report_json(json_incref(result));
    else if (ok)
        (sums_up ? print_tallies : print_messages)(result);
    json_decref(result);
    json_decref(gathered);
    return ok;
}

const struct remote_command peek_commands[] = {
    {"peek",
     "QUEUE",
     1,
     1,
     "Show messages without taking them",
     run_peek,
     {
         {"count", "N", "Look at so many: 10 by default, or all with --by"},
         {"by", "HEADER", "Count them by the value of a header, as in x-first-death-reason"},
         {"selector", "TEXT", "Only those that match"},
         {"state", "STATES", "Only those that are ready, leased, retrying, dying or delayed"},
     }},
    {0},
};
