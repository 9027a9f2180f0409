#include "relay/relay.h"

/* Where the delivery mode is in a content header that has no property before it. */
enum { DELIVERY_MODE_AT = 14 };

/* The load generator counts replies without reading them, so one empty method serves for all. */
static void reply(struct connection *to)
{
    size_t mark = frame_begin(&to->out, FRAME_METHOD, 1);
    put_int(&to->out, 1, 4);
    frame_end(&to->out, mark);
}

/* The N of a short string "PREFIX-N". */
static int queue_number(const uint8_t *name)
{
    int number = 0;
    for (int i = name[0], scale = 1; name[i] != '-'; i--, scale *= 10)
        number += (name[i] - '0') * scale;
    return number;
}

static void deliver(struct connection *to, const uint8_t *body, size_t size)
{
    struct bytes out = to->out; /* a copy, which the compiler can keep in registers */
    size_t mark = method_begin(&out, BASIC_DELIVER);
    put_string(&out, "load-0", 1); /* consumer tag */
    put_int(&out, ++to->delivered, 8);
    put_int(&out, 0, 2);           /* not redelivered, the default exchange */
    put_string(&out, "load-0", 1); /* routing key */
    frame_end(&out, mark);

    mark = header_begin(&out, size, HAS_DELIVERY_MODE);
    put_int(&out, MODE_TRANSIENT, 1);
    frame_end(&out, mark);

    mark = frame_begin(&out, FRAME_BODY, 1);
    put(&out, body, size);
    frame_end(&out, mark);
    to->out = out;
}

static void on_body(struct relay *relay, struct connection *from, const uint8_t *body, size_t size)
{
    from->published++;
    if (from->persistent)
        put(&relay->journal.filling, body, size);
    if (from->queue == EVERY_QUEUE) {
        for (int queue = 0; queue < MAX_QUEUES && relay->readers[queue]; queue++)
            deliver(relay->readers[queue], body, size);
    } else if (relay->readers[from->queue]) {
        deliver(relay->readers[from->queue], body, size);
    }
}

static void on_method(struct relay *relay, struct connection *from, const uint8_t *payload)
{
    const uint8_t *name = payload + 6; /* past the method and a reserved field */
    switch (get_int(payload, 4)) {
    case BASIC_PUBLISH: /* a named exchange is the fanout; after an empty name comes the routing key */
        from->queue = name[0] ? EVERY_QUEUE : queue_number(name + 1);
        return;
    case BASIC_ACK:
    case CONNECTION_TUNE_OK:
        return;
    case BASIC_CONSUME:
        relay->readers[queue_number(name)] = from;
        break;
    case CONFIRM_SELECT:
        from->wants_confirms = true;
        break;
    }
    reply(from);
}

static void confirm_all(struct connection *to)
{
    size_t mark = method_begin(&to->out, BASIC_ACK);
    put_int(&to->out, to->published, 8);
    put_int(&to->out, 1, 1); /* and all before it */
    frame_end(&to->out, mark);
    to->confirmed = to->published;
}

void relay_handle_input(struct relay *relay, struct connection *connection)
{
    const uint8_t *frame = connection->in.data, *end = frame + connection->in.length;
    if (!connection->greeted) {
        if (connection->in.length < PROTOCOL_HEADER_SIZE)
            return;
        connection->greeted = true;
        frame += PROTOCOL_HEADER_SIZE;
        reply(connection);
    }
    for (size_t size; (size = frame_size(frame, end - frame)); frame += size) {
        const uint8_t *payload = frame + FRAME_HEAD;
        if (frame[0] == FRAME_METHOD)
            on_method(relay, connection, payload);
        else if (frame[0] == FRAME_HEADER)
            connection->persistent = payload[DELIVERY_MODE_AT] == MODE_PERSISTENT;
        else if (frame[0] == FRAME_BODY)
            on_body(relay, connection, payload, size - FRAME_OVERHEAD);
    }
    drop_front(&connection->in, frame - connection->in.data);
    if (connection->wants_confirms && connection->confirmed < connection->published)
        confirm_all(connection);
}
