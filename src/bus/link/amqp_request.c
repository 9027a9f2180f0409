#include "bus/link/amqp_request.h"

static void put_string(struct buffer *out, struct slice text)
{
    buffer_commit(out, amqp_put_string(buffer_reserve(out, 1 + text.length), text));
}

static void put_ticket_and_name(struct buffer *out, struct slice name)
{
    buffer_be16(out, 0);
    put_string(out, name);
}

static void put_connection_method(const struct amqp_method *method, struct buffer *out)
{
    switch (method->id) {
    case AMQP_CONNECTION_START_OK:
        buffer_sized(out, method->start_ok.properties);
        put_string(out, method->start_ok.mechanism);
        buffer_sized(out, method->start_ok.response);
        put_string(out, SLICE("en_US"));
        break;
    case AMQP_CONNECTION_TUNE_OK:
        buffer_be16(out, method->tune.channel_max);
        buffer_be32(out, method->tune.frame_max);
        buffer_be16(out, method->tune.heartbeat);
        break;
    case AMQP_CONNECTION_OPEN:
        put_string(out, method->vhost);
        buffer_be16(out, 0); /* reserved */
        break;
    case AMQP_CONNECTION_CLOSE:
        buffer_be16(out, method->close.code);
        put_string(out, method->close.text);
        buffer_be32(out, 0); /* no method is to blame */
        break;
    case AMQP_CHANNEL_OPEN:
    case AMQP_CONFIRM_SELECT:
        buffer_u8(out, 0);
        break;
    default:
        break;
    }
}

void amqp_request_encode(const struct amqp_method *method, struct buffer *out)
{
    buffer_be32(out, method->id);
    switch (method->id) {
    case AMQP_EXCHANGE_DECLARE:
        put_ticket_and_name(out, method->exchange.name);
        put_string(out, method->exchange.type);
        buffer_u8(out, method->passive | method->exchange.durable << 1 | method->exchange.auto_delete << 2 |
                           method->exchange.internal << 3);
        buffer_sized(out, method->exchange.arguments);
        break;
    case AMQP_QUEUE_DECLARE:
        put_ticket_and_name(out, method->queue.name);
        buffer_u8(out, method->passive | method->queue.durable << 1 | method->queue.exclusive << 2 |
                           method->queue.auto_delete << 3);
        buffer_sized(out, method->queue.arguments);
        break;
    case AMQP_EXCHANGE_BIND:
    case AMQP_EXCHANGE_UNBIND:
    case AMQP_QUEUE_BIND:
        put_ticket_and_name(out, method->binding.destination);
        put_string(out, method->binding.source);
        put_string(out, method->binding.key);
        buffer_u8(out, 0);
        buffer_sized(out, method->binding.arguments);
        break;
    case AMQP_EXCHANGE_DELETE:
    case AMQP_QUEUE_DELETE:
        put_ticket_and_name(out, method->deletion.name);
        buffer_u8(out, 0);
        break;
    case AMQP_BASIC_QOS:
        buffer_be32(out, 0);
        buffer_be16(out, method->qos.prefetch_count);
        buffer_u8(out, 0);
        break;
    case AMQP_BASIC_CONSUME:
        put_ticket_and_name(out, method->consume.queue);
        put_string(out, method->consume.tag);
        buffer_u8(out, 0);
        buffer_sized(out, method->consume.arguments);
        break;
    default:
        put_connection_method(method, out);
    }
}
