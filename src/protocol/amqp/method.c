#include "protocol/amqp/method.h"

enum { TICKET_SIZE = 2 }; /* a field that many methods begin with, and that nothing uses any more */

struct decoder {
    struct input in;
    struct amqp_method *method;
    size_t name_count;
    bool bad_text, bad_table;
};

static bool bit(uint8_t bits, unsigned index)
{
    return bits >> index & 1;
}

static inline struct slice read_string(struct input *in)
{
    return input_bytes(in, input_u8(in));
}

static struct slice read_long_string(struct input *in)
{
    return input_bytes(in, input_be32(in));
}

static struct slice read_text(struct decoder *decoder)
{
    struct slice text = read_string(&decoder->in);
    decoder->bad_text |= !slice_is_utf8(text);
    return text;
}

/* RabbitMQ drops CR and LF from the names of queues and exchanges, so a name read from a file works. */
static struct slice read_name(struct decoder *decoder)
{
    assert(decoder->name_count < count_of(decoder->method->names));
    struct slice text = read_text(decoder);
    uint8_t *name = decoder->method->names[decoder->name_count++];
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] != '\r' && text.data[i] != '\n')
            name[length++] = text.data[i];
    }
    return slice_of(name, length);
}

static struct slice read_ticket_and_name(struct decoder *decoder)
{
    input_skip(&decoder->in, TICKET_SIZE);
    return read_name(decoder);
}

static struct slice read_table(struct decoder *decoder)
{
    struct slice fields = read_long_string(&decoder->in);
    decoder->bad_table |= !fields_valid(fields);
    return fields;
}

static void decode_start_ok(struct decoder *decoder, struct amqp_start_ok *start_ok)
{
    start_ok->properties = read_table(decoder);
    start_ok->mechanism = read_text(decoder);
    start_ok->response = read_long_string(&decoder->in);
    read_string(&decoder->in); /* locale */
}

static void decode_exchange_declare(struct decoder *decoder, struct amqp_method *method)
{
    method->exchange.name = read_ticket_and_name(decoder);
    method->exchange.type = read_text(decoder);
    uint8_t bits = input_u8(&decoder->in);
    method->passive = bit(bits, 0);
    method->exchange.durable = bit(bits, 1);
    method->exchange.auto_delete = bit(bits, 2);
    method->exchange.internal = bit(bits, 3);
    method->no_wait = bit(bits, 4);
    method->exchange.arguments = read_table(decoder);
}

static void decode_queue_declare(struct decoder *decoder, struct amqp_method *method)
{
    method->queue.name = read_ticket_and_name(decoder);
    uint8_t bits = input_u8(&decoder->in);
    method->passive = bit(bits, 0);
    method->queue.durable = bit(bits, 1);
    method->queue.exclusive = bit(bits, 2);
    method->queue.auto_delete = bit(bits, 3);
    method->no_wait = bit(bits, 4);
    method->queue.arguments = read_table(decoder);
}

static void decode_binding(struct decoder *decoder, struct amqp_method *method)
{
    method->binding.to_exchange = method->id == AMQP_EXCHANGE_BIND || method->id == AMQP_EXCHANGE_UNBIND;
    method->binding.destination = read_ticket_and_name(decoder);
    method->binding.source = read_name(decoder);
    method->binding.key = read_text(decoder);
    if (method->id != AMQP_QUEUE_UNBIND)
        method->no_wait = bit(input_u8(&decoder->in), 0);
    method->binding.arguments = read_table(decoder);
}

static void decode_deletion(struct decoder *decoder, struct amqp_method *method)
{
    method->deletion.name = read_ticket_and_name(decoder);
    uint8_t bits = input_u8(&decoder->in);
    unsigned next = 0;
    if (method->id != AMQP_QUEUE_PURGE)
        method->deletion.if_unused = bit(bits, next++);
    if (method->id == AMQP_QUEUE_DELETE)
        method->deletion.if_empty = bit(bits, next++);
    method->no_wait = bit(bits, next);
}

static void decode_consume(struct decoder *decoder, struct amqp_method *method)
{
    method->consume.queue = read_ticket_and_name(decoder);
    method->consume.tag = read_text(decoder);
    uint8_t bits = input_u8(&decoder->in); /* the first is no-local, which RabbitMQ ignores too */
    method->consume.no_ack = bit(bits, 1);
    method->consume.exclusive = bit(bits, 2);
    method->no_wait = bit(bits, 3);
    method->consume.arguments = read_table(decoder);
}

/* Each of these three is false if the method is not one of its own. */
static bool decode_control(struct decoder *decoder, struct amqp_method *method)
{
    struct input *in = &decoder->in;
    switch (method->id) {
    case AMQP_CONNECTION_START_OK:
        decode_start_ok(decoder, &method->start_ok);
        return true;
    case AMQP_CONNECTION_TUNE_OK:
        method->tune.channel_max = input_be16(in);
        method->tune.frame_max = input_be32(in);
        method->tune.heartbeat = input_be16(in);
        return true;
    case AMQP_CONNECTION_OPEN:
        method->vhost = read_text(decoder);
        read_string(in); /* reserved, as is the next */
        input_u8(in);
        return true;
    case AMQP_CONNECTION_CLOSE:
    case AMQP_CHANNEL_CLOSE:
        method->close.code = input_be16(in);
        method->close.text = read_string(in);
        input_be32(in); /* the method that is to blame */
        return true;
    case AMQP_CHANNEL_FLOW:
    case AMQP_CHANNEL_FLOW_OK:
        method->active = bit(input_u8(in), 0);
        return true;
    case AMQP_CONFIRM_SELECT:
        method->no_wait = bit(input_u8(in), 0);
        return true;
    case AMQP_CONNECTION_CLOSE_OK:
    case AMQP_CONNECTION_BLOCKED:
    case AMQP_CONNECTION_UNBLOCKED:
    case AMQP_CONNECTION_UPDATE_SECRET:
    case AMQP_CHANNEL_OPEN:
    case AMQP_CHANNEL_CLOSE_OK:
    case AMQP_ACCESS_REQUEST:
    case AMQP_TX_SELECT:
    case AMQP_TX_COMMIT:
    case AMQP_TX_ROLLBACK:
        input_skip(in, in->left); /* they have no arguments that matter */
        return true;
    default:
        return false;
    }
}

static bool decode_topology(struct decoder *decoder, struct amqp_method *method)
{
    switch (method->id) {
    case AMQP_EXCHANGE_DECLARE:
        decode_exchange_declare(decoder, method);
        return true;
    case AMQP_QUEUE_DECLARE:
        decode_queue_declare(decoder, method);
        return true;
    case AMQP_EXCHANGE_BIND:
    case AMQP_EXCHANGE_UNBIND:
    case AMQP_QUEUE_BIND:
    case AMQP_QUEUE_UNBIND:
        decode_binding(decoder, method);
        return true;
    case AMQP_EXCHANGE_DELETE:
    case AMQP_QUEUE_DELETE:
    case AMQP_QUEUE_PURGE:
        decode_deletion(decoder, method);
        return true;
    default:
        return false;
    }
}

static bool decode_basic(struct decoder *decoder, struct amqp_method *method)
{
    struct input *in = &decoder->in;
    switch (method->id) {
    case AMQP_BASIC_QOS:
        method->qos.prefetch_size = input_be32(in);
        method->qos.prefetch_count = input_be16(in);
        method->qos.global = bit(input_u8(in), 0);
        return true;
    case AMQP_BASIC_CONSUME:
        decode_consume(decoder, method);
        return true;
    case AMQP_BASIC_CANCEL:
        method->consumer_tag = read_text(decoder);
        method->no_wait = bit(input_u8(in), 0);
        return true;
    case AMQP_BASIC_CANCEL_OK:
        method->consumer_tag = read_text(decoder);
        return true;
    case AMQP_BASIC_GET:
        method->get.queue = read_ticket_and_name(decoder);
        method->get.no_ack = bit(input_u8(in), 0);
        return true;
    case AMQP_BASIC_RECOVER:
    case AMQP_BASIC_RECOVER_ASYNC:
        method->requeue = bit(input_u8(in), 0);
        method->no_wait = method->id == AMQP_BASIC_RECOVER_ASYNC;
        return true;
    default:
        return false;
    }
}

static inline bool check_finished(const struct input *in, struct amqp_fault *fault)
{
    if (likely(input_finished(in)))
        return true;
    return amqp_fail(fault, AMQP_FRAME_ERROR, "the frame is too %s for the arguments of its method",
                     input_ok(in) ? "long" : "short");
}

bool amqp_decode_method(struct slice payload, struct amqp_method *method, struct amqp_fault *fault)
{
    struct decoder decoder = {.in = input_of(payload), .method = method};
    memset(method, 0, offsetof(struct amqp_method, names));
    method->id = input_be32(&decoder.in);
    if (input_ok(&decoder.in) && !decode_basic(&decoder, method) && !decode_topology(&decoder, method) &&
        !decode_control(&decoder, method))
        return amqp_fail(fault, AMQP_COMMAND_INVALID,
                         "method %u of class %u is not one that a client may send", method->id & 0xFFFF,
                         method->id >> 16);
    if (!check_finished(&decoder.in, fault))
        return false;
    if (decoder.bad_text)
        return amqp_fail(fault, AMQP_FRAME_ERROR, "a name, key or tag is not valid UTF-8");
    if (decoder.bad_table)
        return amqp_fail(fault, AMQP_FRAME_ERROR, "a table is malformed, or nested more than %d deep",
                         FIELDS_DEPTH_MAX);
    return true;
}

bool amqp_decode_publish(struct slice payload, struct amqp_publish *publish, struct amqp_fault *fault)
{
    struct input in = input_of(payload);
    input_skip(&in, sizeof(uint32_t) + TICKET_SIZE);
    publish->exchange = read_string(&in);
    publish->key = read_string(&in);
    uint8_t bits = input_u8(&in);
    publish->mandatory = bit(bits, 0);
    publish->immediate = bit(bits, 1);
    return check_finished(&in, fault);
}

bool amqp_decode_settle(struct slice payload, struct amqp_settle *settle, struct amqp_fault *fault)
{
    struct input in = input_of(payload);
    uint32_t id = input_be32(&in);
    settle->tag = input_be64(&in);
    uint8_t bits = input_u8(&in);
    settle->multiple = id != AMQP_BASIC_REJECT && bit(bits, 0);
    settle->requeue = id != AMQP_BASIC_ACK && bit(bits, id == AMQP_BASIC_NACK ? 1 : 0);
    return check_finished(&in, fault);
}

bool amqp_decode_header(struct slice payload, struct amqp_header *header, struct amqp_fault *fault)
{
    struct input in = input_of(payload);
    uint16_t class = input_be16(&in);
    input_be16(&in); /* weight, which is unused */
    header->body_length = input_be64(&in);
    header->properties = input_rest(&in);
    if (unlikely(!input_ok(&in)))
        return amqp_fail(fault, AMQP_FRAME_ERROR, "the frame is too short for a content header");
    if (unlikely(class != AMQP_CLASS_BASIC))
        return amqp_fail(fault, AMQP_UNEXPECTED_FRAME, "expected a content header of class %d, not %u",
                         AMQP_CLASS_BASIC, class);
    return true;
}
