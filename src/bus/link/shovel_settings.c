#include "bus/link/shovel_settings.h"

#include "bus/link/amqp_end.h"
#include "bus/link/rabbit_settings.h"
#include "core/message/json_fields.h"

static const struct end_keys {
    const char *protocol, *uri, *queue, *exchange, *key, *arguments, *predeclared;
} source_keys = {"src-protocol",     "src-uri",        "src-queue",      "src-exchange",
                 "src-exchange-key", "src-queue-args", "src-predeclared"},
  destination_keys = {"dest-protocol",     "dest-uri",        "dest-queue",      "dest-exchange",
                      "dest-exchange-key", "dest-queue-args", "dest-predeclared"};

static const char members[] =
    " src-protocol src-uri src-queue src-queue-args src-exchange src-exchange-key src-predeclared"
    " src-consumer-args src-prefetch-count src-delete-after dest-protocol dest-uri dest-queue dest-queue-args"
    " dest-exchange dest-exchange-key dest-predeclared dest-publish-properties dest-add-forward-headers"
    " dest-add-timestamp-header ack-mode reconnect-delay"
    " prefetch-count delete-after publish-properties add-forward-headers add-timestamp-header ";

/* Those on the last line above once had no "src-" or "dest-" before them. */
static const char *current_or_old(const json_t *value, const char *key)
{
    return json_member(value, key) ? key : strchr(key, '-') + 1;
}

static bool read_end(struct shovel_end *end, const json_t *value, const struct end_keys *keys,
                     struct error *error)
{
    end->queue_arguments = json_member(value, keys->arguments);
    if (!amqp_uris_read(value, keys->uri, &end->uris, error) ||
        !amqp_get_name(value, keys->queue, &end->queue, error) ||
        !amqp_get_name(value, keys->exchange, &end->exchange, error) ||
        !amqp_get_name(value, keys->key, &end->key, error) ||
        !json_get_fields(value, keys->arguments, &end->queue_fields, error) ||
        !json_get_boolean(value, keys->predeclared, &end->predeclared, error))
        return false;
    if (end->queue.data && end->exchange.data)
        return error_set(error, ERROR_INVALID, "give %s or %s, not both", keys->queue, keys->exchange);
    if (end->queue.data)
        end->key = (struct slice){0};
    return !end->queue.data || end->queue.length ||
           error_set(error, ERROR_INVALID, "%s must not be empty", keys->queue);
}

static bool read_delete_after(const json_t *value, int64_t *count, struct error *error)
{
    const char *key = current_or_old(value, "src-delete-after");
    struct slice text = json_slice(json_member(value, key));
    *count = slice_is(text, "queue-length") ? AMQP_SOURCE_QUEUE_LENGTH : AMQP_SOURCE_UNLIMITED;
    return slice_is(text, "queue-length") || slice_is(text, "never") ||
           json_get_integer(value, key, 0, INT64_MAX, count, error) ||
           json_refuse(key, json_member(value, key), "never, queue-length or a number of messages", error);
}

static bool read_properties(const json_t *value, struct buffer *encoded, struct error *error)
{
    const char *key = current_or_old(value, "dest-publish-properties");
    const json_t *object = json_member(value, key);
    if (!object || (json_is_array(object) && !json_array_size(object)))
        return true;
    struct pool pool = {0};
    struct message *trial = NULL;
    if (json_check_members(object,
                           " content_type content_encoding delivery_mode priority correlation_id reply_to"
                           " expiration message_id timestamp type user_id app_id cluster_id ",
                           error) &&
        json_to_properties(object, encoded, error))
        trial = message_create(&pool, &(struct message_parts){.properties = buffer_slice(encoded)}, error);
    if (!trial)
        return error_prefix(error, "%s: ", key);
    message_release(trial);
    pool_trim(&pool);
    return true;
}

bool shovel_settings_read(struct shovel_settings *settings, const json_t *value, struct error *error)
{
    *settings = (struct shovel_settings){.consumer_arguments = json_member(value, "src-consumer-args")};
    struct buffer unused = {0};
    bool sound = rabbit_check_choice(value, source_keys.protocol, " amqp091 local ", error) &&
                 rabbit_check_choice(value, destination_keys.protocol, " amqp091 local ", error) &&
                 json_check_members(value, members, error) && rabbit_check_link(value, error) &&
                 (json_member(value, source_keys.queue) || json_member(value, source_keys.exchange) ||
                  error_set(error, ERROR_INVALID, "give src-queue or src-exchange")) &&
                 read_end(&settings->source, value, &source_keys, error) &&
                 read_end(&settings->destination, value, &destination_keys, error) &&
                 json_get_fields(value, "src-consumer-args", &unused, error) &&
                 json_get_integer(value, current_or_old(value, "src-prefetch-count"), 0, UINT16_MAX,
                                  &settings->prefetch, error) &&
                 json_get_boolean(value, current_or_old(value, "dest-add-forward-headers"),
                                  &settings->adds_headers, error) &&
                 json_get_boolean(value, current_or_old(value, "dest-add-timestamp-header"),
                                  &settings->adds_timestamp, error) &&
                 read_delete_after(value, &settings->delete_after, error) &&
                 read_properties(value, &settings->properties, error);
    buffer_free(&unused);
    return sound;
}

void shovel_settings_free(struct shovel_settings *settings)
{
    amqp_uris_free(&settings->source.uris);
    amqp_uris_free(&settings->destination.uris);
    buffer_free(&settings->source.queue_fields);
    buffer_free(&settings->destination.queue_fields);
    buffer_free(&settings->properties);
}
