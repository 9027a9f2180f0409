#include "api/queues.h"

#include <inttypes.h>

#include "api/connections.h"
#include "api/listing.h"
#include "api/tally.h"
#include "api/topology.h"
#include "core/message/json_fields.h"
#include "core/policy/tuning.h"

struct queue *queues_require(const struct call *call, struct error *error)
{
    struct slice name = call_parameter(call, "name");
    struct queue *queue = queue_find(call->vhost, name);
    if (!queue)
        error_format(error, ERROR_NOT_FOUND, "no queue '%.*s' in vhost '%.*s'", SLICE_ARGS(name),
                     SLICE_ARGS(call->vhost->name));
    return queue;
}

static void put_policies(const struct queue *queue, json_t *row)
{
    json_t *definition =
        json_of_fields(queue->policy ? queue->policy->declared.definition : (struct slice){0});
    json_put(row, "policy", queue->policy ? json_of_slice(queue->policy->declared.name) : json_null());
    json_put(row, "effective_policy_definition", definition);
    if (!queue->operator_policy)
        return;
    json_put_text(row, "operator_policy", queue->operator_policy->declared.name);
    json_t *limits = json_of_fields(queue->operator_policy->declared.definition);
    const char *key;
    json_t *limit;
    json_object_foreach (limits, key, limit) {
        const json_t *own = json_object_get(definition, key);
        if (!json_is_integer(own) || (uint64_t)json_integer_value(limit) < (uint64_t)json_integer_value(own))
            json_put(definition, key, json_incref(limit));
    }
    json_decref(limits);
}

static void put_bytes(const struct queue *queue, json_t *row)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < queue->lane_count; i++)
        bytes += queue->lanes[i] ? queue->lanes[i]->bytes : 0;
    json_put_count(row, "message_bytes", bytes);
    json_put_count(row, "message_bytes_ready", queue_ready_bytes(queue));
    json_put_count(row, "message_bytes_unacknowledged", bytes - queue_ready_bytes(queue));
}

static json_t *describe(const struct call *call, const struct queue *queue)
{
    json_t *row = topology_of_queue(queue);
    json_put_boolean(row, "exclusive", queue->owner != NULL);
    json_put_string(row, "node", call->api->node);
    json_put_string(row, "state", queue->damage ? "stopped" : "running");
    json_put_boolean(row, "paused", queue->paused);
    if (queue->damage)
        json_put_string(row, "alarm", queue->damage->text);
    put_policies(queue, row);
    struct tally tally = {0};
    tally_add(&tally, queue);
    json_put_count(row, "consumers", tally.consumers);
    tally_put_depths(&tally, row);
    put_bytes(queue, row);
    tally_put_stats(&tally, row);
    return row;
}

const struct vhost *queues_listed_in(const void *queue)
{
    return queue_takes_direct_replies(queue) ? NULL : ((const struct queue *)queue)->vhost;
}

static void describe_item(struct call *call, void *queue, json_t *rows)
{
    json_array_append_new(rows, describe(call, queue));
}

static struct slice name_of(const void *queue)
{
    return queue_name(queue);
}

static void *find(const struct vhost *vhost, struct slice name)
{
    return queue_find(vhost, name);
}

static bool number(const void *queue, struct slice column, double *value)
{
    struct tally tally = {0};
    tally_add(&tally, queue);
    const struct {
        const char *column;
        double value;
    } columns[] = {
        {"messages", (double)tally.messages},
        {"messages_ready", (double)tally.ready},
        {"messages_unacknowledged", (double)tally.unacknowledged},
        {"consumers", (double)tally.consumers},
        {"message_stats.publish_details.rate", tally.rates.published},
        {"message_stats.deliver_get_details.rate", tally.rates.delivered},
    };
    for (size_t i = 0; i < count_of(columns); i++) {
        if (slice_is(column, columns[i].column)) {
            *value = columns[i].value;
            return true;
        }
    }
    return false;
}

static bool list_queues(struct call *call, struct error *error)
{
    static const struct listing_kind kind = {
        offsetof(struct queue, listed), queues_listed_in, describe_item, name_of, find, number};
    return listing_answer(call, &(struct listing_source){&kind, &call->broker->all_queues}, 1, error);
}

static bool answer_in_detail(struct call *call, const struct queue *queue)
{
    json_t *row = describe(call, queue);
    struct buffer effective = {0};
    arguments_of_settings(&queue->settings, &effective);
    json_put(row, "effective_arguments", json_of_fields(buffer_slice(&effective)));
    buffer_free(&effective);
    if (!queue->override)
        json_put(row, "overrides", json_object());
    json_t *consumers = json_array();
    connections_describe_consumers(call, queue, consumers);
    json_put(row, "consumer_details", consumers);
    return listing_answer_one(call, row);
}

static bool get_queue(struct call *call, struct error *error)
{
    const struct queue *queue = queues_require(call, error);
    return queue && answer_in_detail(call, queue);
}

static bool put_queue(struct call *call, struct error *error)
{
    struct queue_declaration declaration = {.name = call_parameter(call, "name")};
    if (!declaration.name.length)
        return error_set(error, ERROR_INVALID, "a queue needs a name");
    const json_t *body = call_body(call, error);
    bool is_new = !queue_find(call->vhost, declaration.name);
    struct buffer store = {0};
    bool declared = body && topology_read_queue(body, &declaration, &store, error) &&
                    queue_declare(&call->client, &declaration, error);
    buffer_free(&store);
    return declared && call_stored(call, is_new);
}

/* Writes the queue's overrides as they are after the changes. */
static bool merge_overrides(const struct queue *queue, const json_t *changes, struct buffer *out,
                            struct error *error)
{
    if (changes && !json_is_object(changes))
        return json_refuse("arguments", changes, "an object", error);
    json_t *merged = json_of_fields(queue->override ? queue->override->arguments : (struct slice){0});
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)changes, name, value) {
        if (json_is_null(value))
            json_object_del(merged, name);
        else
            json_put(merged, name, json_incref(value));
    }
    bool sound = json_to_fields(merged, out, error);
    json_decref(merged);
    return sound;
}

/* Dead letters need the rights that it would take to move them by hand. */
static bool check_rights(const struct client *client, const struct queue *queue, const json_t *changes,
                         struct error *error)
{
    struct slice to_exchange = json_slice(json_object_get(changes, "x-dead-letter-exchange"));
    struct slice to_queue = json_slice(json_object_get(changes, "x-dead-letter-queue"));
    bool has_key = json_object_get(changes, "x-dead-letter-routing-key");
    if (has_key && !to_exchange.data)
        to_exchange = queue->settings.dead_letter_exchange;
    return rights_check_queue(client, RIGHT_CONFIGURE, queue->name, error) &&
           ((!to_exchange.data && !to_queue.data) ||
            rights_check_queue(client, RIGHT_READ, queue->name, error)) &&
           (!to_exchange.data || rights_check_exchange(client, RIGHT_WRITE, to_exchange, error)) &&
           (!to_queue.data || (rights_check_queue(client, RIGHT_WRITE, to_queue, error) &&
                               (queue_find(queue->vhost, to_queue) ||
                                rights_check_queue(client, RIGHT_CONFIGURE, to_queue, error))));
}

static bool patch_queue(struct call *call, struct error *error)
{
    const json_t *body = call_body(call, error);
    struct queue *queue = body ? queues_require(call, error) : NULL;
    if (!queue)
        return false;
    const json_t *changes = json_member(body, "arguments");
    if (!changes && !json_member(body, "paused"))
        return error_set(error, ERROR_INVALID, "give \"arguments\" or \"paused\", as in {\"paused\": true}");
    bool pauses = queue->paused;
    struct buffer arguments = {0};
    bool changed = check_rights(&call->client, queue, changes, error) &&
                   json_get_boolean(body, "paused", &pauses, error) &&
                   merge_overrides(queue, changes, &arguments, error) &&
                   tuning_override(queue, buffer_slice(&arguments), pauses, error);
    buffer_free(&arguments);
    return changed && answer_in_detail(call, queue);
}

static bool delete_queue(struct call *call, struct error *error)
{
    uint64_t count;
    struct slice name = call_parameter(call, "name");
    if (!queues_require(call, error) || !queue_delete(&call->client, name, call_query_flag(call, "if-unused"),
                                                      call_query_flag(call, "if-empty"), &count, error))
        return false;
    call_log(call, "deletes queue '%.*s' with %" PRIu64 " messages", SLICE_ARGS(name), count);
    return call_done(call);
}

static bool purge_queue(struct call *call, struct error *error)
{
    uint64_t count;
    struct slice name = call_parameter(call, "name");
    if (!queue_purge(&call->client, name, &count, error))
        return false;
    call_log(call, "purges %" PRIu64 " messages from queue '%.*s'", count, SLICE_ARGS(name));
    return call_done(call);
}

const struct route queue_routes[] = {
    {"GET", "/api/queues", ROUTE_MANAGEMENT, ROUTE_BROKER, list_queues},
    {"GET", "/api/queues/detailed", ROUTE_MANAGEMENT, ROUTE_BROKER, list_queues},
    {"GET", "/api/queues/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_queues},
    {"GET", "/api/queues/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_queue},
    {"PUT", "/api/queues/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, put_queue},
    {"PATCH", "/api/queues/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, patch_queue},
    {"DELETE", "/api/queues/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, delete_queue},
    {"DELETE", "/api/queues/{vhost}/{name}/contents", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, purge_queue},
    {0},
};
