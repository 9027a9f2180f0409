#include "api/connections.h"

#include <stdio.h>

#include "api/listing.h"
#include "api/queues.h"
#include "core/message/json_fields.h"
#include "core/queue/queue.h"

bool connections_visible(const struct call *call, const struct client *client)
{
    return call_may(call, ROUTE_MONITORING) || slice_equal(client->user, call->client.user);
}

static json_t *name_of_channel(const struct client_description *connection, uint32_t number)
{
    return json_sprintf("%s (%u)", client_name(connection).text, number);
}

static json_t *begin_row(const struct call *call, const struct client *client,
                         const struct client_description *connection)
{
    json_t *row = json_object();
    json_put_string(row, "name", client_name(connection).text);
    json_put_string(row, "node", call->api->node);
    json_put_text(row, "user", client->user);
    json_put_text(row, "vhost", client->vhost->name);
    json_put_string(row, "peer_host", connection->peer.host);
    json_put_count(row, "peer_port", connection->peer.port);
    return row;
}

static json_t *describe_connection(const struct call *call, const struct client *client)
{
    struct client_description connection = client_describe(client);
    json_t *row = begin_row(call, client, &connection);
    json_put_string(row, "type", "network");
    json_put_string(row, "state",
                    !client_alarm(client)            ? "running"
                    : link_in_list(&client->waiting) ? "blocked"
                                                     : "blocking");
    json_put_string(row, "protocol", connection.protocol);
    json_put_string(row, "auth_mechanism", client->is_verified ? "EXTERNAL" : "PLAIN");
    json_put_boolean(row, "ssl", connection.encrypted);
    json_put_string(row, "host", connection.local.host);
    json_put_count(row, "port", connection.local.port);
    json_put_count(row, "timeout", connection.heartbeat);
    json_put_count(row, "channels", connection.channels);
    json_put_count(row, "channel_max", connection.channel_max);
    json_put_count(row, "frame_max", connection.frame_max);
    json_put_count(row, "recv_oct", connection.bytes_in);
    json_put_count(row, "send_oct", connection.bytes_out);
    json_put(row, "connected_at", json_integer(client->connected_at));
    json_t *properties = json_of_fields(connection.properties);
    json_put(row, "user_provided_name", json_incref(json_object_get(properties, "connection_name")));
    json_put(row, "client_properties", properties);
    if (client->id.length)
        json_put_text(row, "client_id", client->id);
    return row;
}

static void describe_channels(struct call *call, void *item, json_t *rows)
{
    const struct client *client = item;
    if (!connections_visible(call, client) || !client->adapter->next_channel)
        return;
    struct client_description connection = client_describe(client);
    struct channel_description channel;
    for (size_t cursor = 0; client->adapter->next_channel(client, &cursor, &channel);) {
        json_t *row = json_object();
        json_put(row, "name", name_of_channel(&connection, channel.number));
        json_put_count(row, "number", channel.number);
        json_put_string(row, "node", call->api->node);
        json_put_text(row, "user", client->user);
        json_put_text(row, "vhost", client->vhost->name);
        json_put_string(row, "state", "running");
        json_put(row, "connection_details", begin_row(call, client, &connection));
        json_put_boolean(row, "confirm", channel.confirms);
        json_put_boolean(row, "transactional", channel.transactional);
        json_put_count(row, "consumer_count", channel.consumers);
        json_put_count(row, "messages_unacknowledged", channel.unacknowledged);
        json_put_count(row, "prefetch_count", channel.prefetch);
        json_put_count(row, "global_prefetch_count", channel.global_prefetch);
        json_array_append_new(rows, row);
    }
}

static json_t *describe_whereabouts(const struct call *call, const struct client *client, uint32_t channel)
{
    if (!link_in_list(&client->connected))
        return json_object();
    struct client_description connection = client_describe(client);
    json_t *details = begin_row(call, client, &connection);
    json_put_string(details, "connection_name", client_name(&connection).text);
    json_put(details, "name", name_of_channel(&connection, channel));
    json_put_count(details, "number", channel);
    return details;
}

static json_t *describe_consumer(const struct call *call, const struct consumer *consumer)
{
    const struct queue *queue = consumer->reader->queue;
    struct consumer_label label = consumer->ops->label ? consumer->ops->label(consumer)
                                                       : (struct consumer_label){.tag = consumer->client->id};
    bool takes_turns = queue->settings.single_active_consumer;
    bool is_active = !takes_turns || consumer->reader->active == consumer;
    json_t *row = json_object();
    json_put_text(row, "consumer_tag", label.tag);
    json_put(
        row, "queue",
        json_pack("{so so}", "name", json_of_slice(queue->name), "vhost", json_of_slice(queue->vhost->name)));
    json_put(row, "channel_details", describe_whereabouts(call, consumer->client, label.channel));
    json_put_boolean(row, "ack_required", !consumer->no_ack);
    json_put_boolean(row, "exclusive", consumer->exclusive);
    json_put_boolean(row, "active", is_active);
    json_put_string(row, "activity_status", !takes_turns ? "up" : is_active ? "single_active" : "waiting");
    json_put_count(row, "prefetch_count", consumer->prefetch);
    json_put_count(row, "messages_unacknowledged", consumer->unsettled);
    const struct lease *oldest = list_first(&consumer->leases, struct lease, link);
    if (oldest)
        json_put(row, "oldest_delivered_at", json_integer(oldest->delivered_at));
    if (consumer->timeout != NEVER)
        json_put(row, "consumer_timeout", json_integer(consumer->timeout));
    return row;
}

static void describe_reader(const struct call *call, const struct reader *reader, json_t *rows)
{
    list_each (consumer, &reader->consumers, struct consumer, link) {
        if (!consumer->fetches)
            json_array_append_new(rows, describe_consumer(call, consumer));
    }
}

void connections_describe_consumers(const struct call *call, const struct queue *queue, json_t *rows)
{
    describe_reader(call, &queue->reader, rows);
    list_each (reader, &queue->stream_readers, struct reader, link)
        describe_reader(call, reader, rows);
}

static void describe_consumers(struct call *call, void *queue, json_t *rows)
{
    connections_describe_consumers(call, queue, rows);
}

static bool list_consumers(struct call *call, struct error *error)
{
    static const struct listing_kind kind = {offsetof(struct queue, listed), queues_listed_in,
                                             .describe = describe_consumers};
    return listing_answer(call, &(struct listing_source){&kind, &call->broker->all_queues}, 1, error);
}

static const struct vhost *vhost_of_client(const void *client)
{
    return ((const struct client *)client)->vhost;
}

static void describe_if_wanted(struct call *call, void *item, json_t *rows)
{
    const struct client *client = item;
    struct slice user = call_parameter(call, "user");
    if (connections_visible(call, client) && (!user.data || slice_equal(user, client->user)))
        json_array_append_new(rows, describe_connection(call, client));
}

static bool list_connections(struct call *call, struct error *error)
{
    static const struct listing_kind kind = {offsetof(struct client, connected), vhost_of_client,
                                             .describe = describe_if_wanted};
    return listing_answer(call, &(struct listing_source){&kind, &call->broker->connections}, 1, error);
}

static bool list_channels(struct call *call, struct error *error)
{
    static const struct listing_kind kind = {offsetof(struct client, connected), vhost_of_client,
                                             .describe = describe_channels};
    return listing_answer(call, &(struct listing_source){&kind, &call->broker->connections}, 1, error);
}

static struct client *require_connection(const struct call *call, struct slice name, struct error *error)
{
    client_each_connection(client, call->broker)
    {
        if (!connections_visible(call, client))
            continue;
        struct client_description connection = client_describe(client);
        if (slice_is(name, client_name(&connection).text))
            return client;
    }
    error_format(error, ERROR_NOT_FOUND, "no connection '%.*s'", SLICE_ARGS(name));
    return NULL;
}

static bool get_connection(struct call *call, struct error *error)
{
    const struct client *client = require_connection(call, call_parameter(call, "name"), error);
    return client && listing_answer_one(call, describe_connection(call, client));
}

static bool list_channels_of_connection(struct call *call, struct error *error)
{
    struct client *client = require_connection(call, call_parameter(call, "name"), error);
    if (!client)
        return false;
    json_t *rows = json_array();
    describe_channels(call, client, rows);
    return listing_answer_rows(call, rows, error);
}

/* Its name is that of its connection, a space, and its number in brackets. */
static bool get_channel(struct call *call, struct error *error)
{
    struct slice name = call_parameter(call, "name");
    const uint8_t *space = memrchr(name.data, ' ', name.length);
    struct client *client =
        space ? require_connection(call, slice_of(name.data, (size_t)(space - name.data)), error) : NULL;
    json_t *rows = json_array();
    json_t *found = NULL;
    if (client)
        describe_channels(call, client, rows);
    for (size_t i = 0; i < json_array_size(rows) && !found; i++) {
        if (slice_equal(json_slice(json_object_get(json_array_get(rows, i), "name")), name))
            found = json_incref(json_array_get(rows, i));
    }
    json_decref(rows);
    return found ? listing_answer_one(call, found)
                 : error_set(error, ERROR_NOT_FOUND, "no channel '%.*s'", SLICE_ARGS(name));
}

static bool check_may_close(const struct call *call, struct slice user, struct error *error)
{
    return call_may(call, ROUTE_ADMINISTRATOR) || slice_equal(user, call->client.user) ||
           error_set(error, ERROR_DENIED, "only an administrator may close the connections of other users");
}

static void close_connection(const struct call *call, struct client *client)
{
    struct slice given = http_request_header(call->request, "x-reason");
    struct slice reason = given.length ? given : SLICE("closed through the management API");
    char text[200];
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(reason));
    client_evict(client, text);
}

static bool delete_connection(struct call *call, struct error *error)
{
    struct client *client = require_connection(call, call_parameter(call, "name"), error);
    if (!client || !check_may_close(call, client->user, error))
        return false;
    close_connection(call, client);
    return call_done(call);
}

static bool delete_connections_of_user(struct call *call, struct error *error)
{
    struct slice user = call_parameter(call, "user");
    if (!check_may_close(call, user, error))
        return false;
    client_each_connection(client, call->broker)
    {
        if (slice_equal(client->user, user))
            close_connection(call, client);
    }
    return call_done(call);
}

const struct route connection_routes[] = {
    {"GET", "/api/connections", ROUTE_MANAGEMENT, ROUTE_BROKER, list_connections},
    {"GET", "/api/vhosts/{vhost}/connections", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_connections},
    {"GET", "/api/connections/username/{user}", ROUTE_MANAGEMENT, ROUTE_BROKER, list_connections},
    {"DELETE", "/api/connections/username/{user}", ROUTE_MANAGEMENT, ROUTE_BROKER,
     delete_connections_of_user},
    {"GET", "/api/connections/{name}", ROUTE_MANAGEMENT, ROUTE_BROKER, get_connection},
    {"DELETE", "/api/connections/{name}", ROUTE_MANAGEMENT, ROUTE_BROKER, delete_connection},
    {"GET", "/api/connections/{name}/channels", ROUTE_MANAGEMENT, ROUTE_BROKER, list_channels_of_connection},
    {"GET", "/api/channels", ROUTE_MANAGEMENT, ROUTE_BROKER, list_channels},
    {"GET", "/api/vhosts/{vhost}/channels", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_channels},
    {"GET", "/api/channels/{name}", ROUTE_MANAGEMENT, ROUTE_BROKER, get_channel},
    {"GET", "/api/consumers", ROUTE_MANAGEMENT, ROUTE_BROKER, list_consumers},
    {"GET", "/api/consumers/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_consumers},
    {0},
};
