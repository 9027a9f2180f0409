#include "load/amqp.h"

enum { ACK_MULTIPLE = 1, NACK_REQUEUE = 2, REJECT_DISCARD = 0 };

static void put_verdict(struct client *client, enum method method, uint64_t tag, unsigned flags)
{
    size_t mark = method_begin(&client->out, method);
    put_int(&client->out, tag, 8);
    put_int(&client->out, flags, 1);
    frame_end(&client->out, mark);
}

static void acknowledge(struct client *client)
{
    put_verdict(client, BASIC_ACK, client->tag_to_ack, client->run->options.ack > 1 ? ACK_MULTIPLE : 0);
    client->unacked = 0;
}

static bool is_nth_first_delivery(const struct client *client, long n)
{
    return n && !client->redelivered && client->first_deliveries % n == 0;
}

/* A body is never larger than a frame. */
static void on_body(struct client *client, const uint8_t *body, size_t size)
{
    struct run *run = client->run;
    if (client->role == HOLDER)
        return;
    client->first_deliveries += !client->redelivered;
    if (is_nth_first_delivery(client, run->options.requeue)) {
        put_verdict(client, BASIC_NACK, client->tag, NACK_REQUEUE);
        run->tally.requeued++;
        return;
    }
    run_consume(run, body, size);
    if (is_nth_first_delivery(client, run->options.reject)) {
        put_verdict(client, BASIC_REJECT, client->tag, REJECT_DISCARD);
        run->tally.rejected++;
    } else if (run->options.ack) {
        client->tag_to_ack = client->tag;
        if (++client->unacked >= run->options.ack)
            acknowledge(client);
    }
}

static void on_deliver(struct client *client, const uint8_t *fields)
{
    const uint8_t *after_consumer_tag = fields + 1 + fields[0];
    client->tag = get_int(after_consumer_tag, 8);
    client->redelivered = after_consumer_tag[8] & 1;
}

static void on_confirm(struct client *client, const uint8_t *fields)
{
    long number = (long)get_int(fields, 8) - 1;
    client_confirm(client, fields[8] & ACK_MULTIPLE ? 0 : number, number);
}

static _Noreturn void on_close(const struct client *client, const uint8_t *fields)
{
    const uint8_t *reason = fields + 2; /* past the reply code */
    char text[UINT8_MAX + 1] = {0};
    memcpy(text, reason + 1, reason[0]);
    run_fail(client->run, *text ? text : "closed by the broker");
}

static void on_method(struct client *client, const uint8_t *payload)
{
    const uint8_t *fields = payload + 4;
    switch (get_int(payload, 4)) {
    case BASIC_DELIVER:
        on_deliver(client, fields);
        break;
    case BASIC_ACK:
        on_confirm(client, fields);
        break;
    case BASIC_NACK:
        client->run->tally.nacked++;
        run_fail(client->run, "publish refused");
    case BASIC_GET_EMPTY:
        run_fail(client->run, "there is no message to hold");
    case CONNECTION_CLOSE:
    case CHANNEL_CLOSE:
        on_close(client, fields);
    default:
        client->replies++;
    }
}

size_t amqp_parse(struct client *client)
{
    const uint8_t *frame = client->in.data, *end = frame + client->in.length;
    for (size_t size; (size = frame_size(frame, end - frame)); frame += size) {
        if (frame[size - 1] != FRAME_END)
            run_fail(client->run, "bad frame end");
        if (frame[0] == FRAME_BODY)
            on_body(client, frame + FRAME_HEAD, size - FRAME_OVERHEAD);
        else if (frame[0] == FRAME_METHOD)
            on_method(client, frame + FRAME_HEAD);
    }
    if (client->unacked && frame == end) /* the broker may be waiting for these */
        acknowledge(client);
    return frame - client->in.data;
}
