#include "api/producer.h"

enum { SHARE_NS = 1000 * 1000, SHARE_BYTES = 256 * KiB };

/* Does one turn's share. False if that was all. */
static bool produce(struct producer *producer, struct buffer *out)
{
    uint64_t until = uv_hrtime() + SHARE_NS;
    while (producer->step(producer, out)) {
        producer->steps++;
        if (out->length >= SHARE_BYTES || uv_hrtime() >= until)
            return true;
    }
    return false;
}

static void send_share(struct producer *producer, struct buffer *out, bool has_more)
{
    struct call *call = producer->call;
    if (out->length)
        http_stream_write(call->request, buffer_slice(out), 0);
    if (has_more) {
        http_stream_yield(call->request);
    } else {
        producer->destroy(producer);
        call_stream_end(call);
    }
}

static void drained(struct call_waiter *waiter)
{
    struct producer *producer = container_of(waiter, struct producer, waiter);
    struct buffer out = {0};
    send_share(producer, &out, produce(producer, &out));
    buffer_free(&out);
}

static void abandoned(struct call_waiter *waiter)
{
    struct producer *producer = container_of(waiter, struct producer, waiter);
    producer->destroy(producer);
}

bool producer_answer(struct producer *producer, struct call *call, const char *content_type)
{
    producer->call = call;
    producer->waiter = (struct call_waiter){abandoned, drained};
    struct buffer out = {0};
    if (!produce(producer, &out)) {
        producer->destroy(producer);
        call_answer(call, 200, content_type, buffer_slice(&out));
    } else if (call_stream_begin(call, content_type, &producer->waiter)) {
        send_share(producer, &out, true);
    } else {
        producer->destroy(producer);
    }
    buffer_free(&out);
    return true;
}
