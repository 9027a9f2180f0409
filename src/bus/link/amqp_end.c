#include "bus/link/amqp_end.h"

#include "core/message/json_fields.h"

bool amqp_get_name(const json_t *object, const char *member, struct slice *name, struct error *error)
{
    return json_get_text(object, member, name, error) &&
           (name->length <= AMQP_STRING_MAX ||
            error_set(error, ERROR_LIMIT, "%s may take %d bytes at most", member, AMQP_STRING_MAX));
}

static bool read_settings(struct amqp_end *end, const json_t *amqp, struct error *error)
{
    *end = (struct amqp_end){.client.retry_limit = AMQP_CLIENT_RETRY_MS,
                             .prefetch = AMQP_END_PREFETCH,
                             .declares = true,
                             .mandatory = true};
    return amqp_uris_read(amqp, "uri", &end->client.uris, error) &&
           amqp_get_name(amqp, "queue", &end->queue, error) &&
           amqp_get_name(amqp, "exchange", &end->exchange, error) &&
           amqp_get_name(amqp, "routing_key", &end->key, error) &&
           json_get_fields(amqp, "arguments", &end->arguments, error) &&
           json_get_fields(amqp, "consumer_arguments", &end->consumer_arguments, error) &&
           json_get_integer(amqp, "prefetch", 1, UINT16_MAX, &end->prefetch, error) &&
           json_get_boolean(amqp, "declare", &end->declares, error) &&
           json_get_boolean(amqp, "mandatory", &end->mandatory, error) &&
           json_get_duration(amqp, "reconnect_delay", 0, &end->client.retry_limit, error);
}

static bool check_sense(const struct amqp_end *end, struct error *error)
{
    if (amqp_uris_are_local(&end->client.uris))
        return error_set(error, ERROR_INVALID,
                         "uri: it names no host; for this broker, give a queue or an exchange without amqp");
    if (end->queue.data && (end->exchange.data || end->key.data))
        return error_set(error, ERROR_INVALID, "give a queue, or an exchange and a routing_key, not both");
    return !end->queue.data || end->queue.length ||
           error_set(error, ERROR_INVALID, "queue must not be empty");
}

bool amqp_end_check(const json_t *settings, const char *members, struct needs *needs, struct error *error)
{
    const json_t *amqp = json_object_get(settings, "amqp");
    struct amqp_end end = {0};
    needs->reaches_outside = true;
    if (!json_check_members(settings, " amqp ", error))
        return false;
    bool sound = json_check_members(amqp, members, error) && read_settings(&end, amqp, error) &&
                 check_sense(&end, error);
    amqp_uris_free(&end.client.uris);
    buffer_free(&end.arguments);
    buffer_free(&end.consumer_arguments);
    return sound || error_prefix(error, "amqp: ");
}

void amqp_end_open(struct amqp_end *end, struct definition *definition, const json_t *settings,
                   const struct amqp_client_ops *ops)
{
    struct error unused;
    read_settings(end, json_object_get(settings, "amqp"), &unused);
    struct buffer name = {0};
    buffer_printf(&name, "%s %.*s", definition->kind->name, SLICE_ARGS(definition->name));
    end->client.name = buffer_slice(&name);
    end->client.bus = definition->bus;
    end->client.ops = ops;
    amqp_client_open(&end->client);
}

void amqp_end_close(struct amqp_end *end)
{
    amqp_client_close(&end->client);
    buffer_free(&end->arguments);
    buffer_free(&end->consumer_arguments);
}

void amqp_end_ask_for_queue(struct amqp_end *end)
{
    struct amqp_method method = {AMQP_QUEUE_DECLARE, .passive = !end->declares,
                                 .queue = {end->queue, buffer_slice(&end->arguments), .durable = true}};
    amqp_client_ask(&end->client, &method, end->declares);
}
