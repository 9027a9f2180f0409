/* SendMessage and its batch: publishes to the default exchange. */
#include "base/base64.h"
#include "core/publish.h"
#include "core/reply.h"
#include "protocol/sqs/actions.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/batch.h"
#include "protocol/sqs/letter.h"
#include "protocol/sqs/text.h"

/* The messages are queued by then, so an alarm that begins meanwhile must not keep that from their sender. */
enum { SLOW_DOWN_MAX_MS = 1000 };

struct sending {
    struct slice name; /* of a queue, or a reply address */
    struct sqs_settings settings;
    struct buffer headers, properties; /* of the message in hand */
    bool slow_down;
};

/* What a message is answered with. A duplicate gets its original's, which is kept as a note. */
struct stamp {
    struct uuid id;
    uint32_t epoch;
    uint64_t serial;
};

/* No id has a space, so one that counts within its group has the group and a space before it. */
static void put_dedup_id(struct sqs_call *call, struct sending *sending, const struct sqs_letter *letter)
{
    struct buffer id = {0};
    if (sending->settings.numbers[SQS_DEDUPS_PER_GROUP])
        buffer_printf(&id, "%.*s ", SLICE_ARGS(letter->group));
    buffer_append(&id, letter->dedup_id.data
                           ? letter->dedup_id
                           : slice_of_string(sqs_digest(call->digests, DIGEST_SHA256, letter->body).text));
    fields_add_text(&sending->headers, HEADER_DEDUP, buffer_slice(&id));
    buffer_free(&id);
}

static void put_system_headers(struct sqs_call *call, struct sending *sending,
                               const struct sqs_letter *letter)
{
    struct buffer *headers = &sending->headers;
    if (sending->settings.numbers[SQS_IS_FIFO]) {
        fields_add_text(headers, HEADER_GROUP, letter->group);
        put_dedup_id(call, sending, letter);
    } else if (letter->group.data) {
        fields_add_text(headers, HEADER_FAIR_GROUP, letter->group);
    }
    if (letter->delay)
        fields_add_integer(headers, "x-delay", letter->delay * 1000);
    if (letter->system_attributes.count)
        fields_add_text(headers, HEADER_TRACE, letter->system_attributes.items[0].value);
    fields_add_text(headers, HEADER_SENDER, call->client.user);
    fields_add_integer(headers, HEADER_SENT, broker_now(call->broker));
}

static bool decode_body(struct sqs_call *call, const struct sqs_letter *letter, struct slice *body)
{
    *body = letter->body;
    for (size_t i = 0; i < letter->attributes.count; i++) {
        const struct sqs_attribute *attribute = &letter->attributes.items[i];
        if (!slice_is(attribute->name, ATTRIBUTE_ENCODING))
            continue;
        struct buffer bytes = {0};
        bool is_sound = slice_is(attribute->value, "base64") && base64_decode(&bytes, letter->body);
        *body = sqs_call_keep(call, &bytes);
        return is_sound || sqs_fail_value(&call->fault, ATTRIBUTE_ENCODING, attribute->value,
                                          "It must be base64, and the body must be written in that.");
    }
    return true;
}

static struct message *make_message(struct sqs_call *call, struct sending *sending,
                                    const struct sqs_letter *letter, const struct uuid *id)
{
    struct message_parts parts = {.key = sending->name};
    if (!decode_body(call, letter, &parts.body))
        return NULL;
    struct properties properties = {0};
    sending->headers.length = sending->properties.length = 0;
    put_system_headers(call, sending, letter);
    sqs_attributes_to_message(&letter->attributes, &sending->headers, &properties);
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&sending->headers));
    properties_set(&properties, PROPERTY_DELIVERY_MODE, SLICE("\2"));
    properties_set(&properties, PROPERTY_MESSAGE_ID, slice_of_string(id->text));
    properties_encode(&properties, &sending->properties);
    parts.properties = buffer_slice(&sending->properties);
    struct message *message = message_create(&call->broker->pool, &parts, &call->fault.error);
    if (!message)
        call->fault.code = SQS_INVALID_VALUE;
    return message;
}

static void share_stamp(struct queue *queue, const struct message *message, struct stamp *stamp)
{
    size_t id_length = sizeof stamp->id.text - 1;
    struct input in = input_of(publish_find_note(queue, message));
    if (in.left) {
        slice_put((uint8_t *)stamp->id.text, input_bytes(&in, id_length));
        stamp->epoch = (uint32_t)input_varint(&in);
        stamp->serial = input_varint(&in);
        return;
    }
    uint8_t note[sizeof stamp->id.text + 2 * VARINT_MAX];
    uint8_t *end = slice_put(note, slice_of(stamp->id.text, id_length));
    end = put_varint(put_varint(end, stamp->epoch), stamp->serial);
    publish_keep_note(queue, message, slice_of(note, (size_t)(end - note)));
}

static bool publish(struct sqs_call *call, struct sending *sending, struct message *message,
                    struct stamp *stamp)
{
    struct sqs_fault *fault = &call->fault;
    struct publish_result result;
    if (!publish_message(&call->client, message, (struct slice){0}, &result, &fault->error)) {
        fault->code = fault->error.kind == ERROR_DENIED ? SQS_ACCESS_DENIED : SQS_INVALID_VALUE;
        return false;
    }
    sending->slow_down |= result.slow_down;
    if (result.refused)
        return sqs_fail(fault, SQS_THROTTLED,
                        "The queue is full and has refused the message; send it again later.");
    if (!result.routed)
        return sqs_fail(fault, SQS_NO_QUEUE, "The specified queue does not exist: nothing waits at '%.*s'",
                        SLICE_ARGS(sending->name));
    stamp->epoch = message->epoch;
    stamp->serial = message->serial;
    if (sending->settings.numbers[SQS_IS_FIFO])
        share_stamp(queue_find(call->client.vhost, sending->name), message, stamp);
    return true;
}

static void write_result(struct sqs_call *call, const struct sending *sending,
                         const struct sqs_letter *letter, const struct stamp *stamp)
{
    struct sqs_reply *reply = &call->reply;
    sqs_reply_string(reply, SLICE("MessageId"), stamp->id.text);
    sqs_reply_string(reply, SLICE("MD5OfMessageBody"),
                     sqs_digest(call->digests, DIGEST_MD5, letter->body).text);
    if (letter->attributes.count)
        sqs_reply_string(reply, SLICE("MD5OfMessageAttributes"),
                         sqs_attributes_md5(call, &letter->attributes).text);
    if (letter->system_attributes.count)
        sqs_reply_string(reply, SLICE("MD5OfMessageSystemAttributes"),
                         sqs_attributes_md5(call, &letter->system_attributes).text);
    if (sending->settings.numbers[SQS_IS_FIFO])
        sqs_reply_string(reply, SLICE("SequenceNumber"),
                         sqs_sequence_number(stamp->epoch, stamp->serial).text);
}

static bool send_one(struct sqs_call *call, const struct param *entry, void *context)
{
    struct sending *sending = context;
    struct random *random = call->broker->random;
    struct sqs_letter letter = {0};
    struct stamp stamp = {.id = sqs_uuid_of(random_next(random), random_next(random))};
    struct message *message = sqs_letter_read(call, entry, &sending->settings, &letter)
                                  ? make_message(call, sending, &letter, &stamp.id)
                                  : NULL;
    bool is_sent = message && publish(call, sending, message, &stamp);
    if (is_sent)
        write_result(call, sending, &letter, &stamp);
    if (message)
        message_release(message);
    sqs_letter_free(&letter);
    return is_sent;
}

/* An answer that is held back while the disk is behind, since a sender that has no answer sends no more. */
struct slowed {
    struct sqs_waiter waiter;
    struct sqs_call *call;
    struct timer timer;
};

static void free_slowed(struct sqs_waiter *waiter)
{
    struct slowed *slowed = container_of(waiter, struct slowed, waiter);
    timer_stop(&slowed->call->broker->timers, &slowed->timer);
    free(slowed);
}

static bool succeed(UNUSED struct sqs_call *call)
{
    return true;
}

static void caught_up(struct client *client)
{
    sqs_call_run(container_of(client, struct sqs_call, client), succeed);
}

static void waited_enough(struct timer *timer)
{
    sqs_call_run(container_of(timer, struct slowed, timer)->call, succeed);
}

static bool begin(struct sqs_call *call, struct sending *sending)
{
    struct error *error = &call->fault.error;
    const struct queue *queue = NULL;
    if (!sqs_queue_name(call, &sending->name))
        return false;
    if (!reply_is_address(sending->name)) {
        if (!rights_check_exchange(&call->client, RIGHT_WRITE, SLICE(""), error))
            return sqs_fail_as_core(&call->fault);
        queue = queue_find(call->client.vhost, sending->name);
        if (!queue && !queue_locate(&call->client, sending->name, error))
            return sqs_fail_to_find(call);
    }
    sending->settings = sqs_settings_of(queue);
    const char *alarm = client_alarm(&call->client);
    call->may_have_changed = !alarm;
    return !alarm ||
           sqs_fail(&call->fault, SQS_UNAVAILABLE, "Sending is blocked: %s; send it again later.", alarm);
}

static bool end(struct sqs_call *call, struct sending *sending, bool succeeded)
{
    buffer_free(&sending->headers);
    buffer_free(&sending->properties);
    if (!succeeded || !sending->slow_down)
        return succeeded;
    struct slowed *slowed = memory_alloc(sizeof *slowed);
    *slowed = (struct slowed){.waiter.release = free_slowed, .call = call};
    timer_start(&call->broker->timers, &slowed->timer, broker_now(call->broker) + SLOW_DOWN_MAX_MS,
                waited_enough);
    client_wait(&call->client, caught_up);
    return sqs_call_defer(call, &slowed->waiter);
}

bool sqs_send_message(struct sqs_call *call)
{
    struct sending sending = {0};
    return begin(call, &sending) && end(call, &sending, send_one(call, call->input, &sending));
}

bool sqs_send_message_batch(struct sqs_call *call)
{
    struct sending sending = {0};
    struct sqs_batch batch;
    if (!begin(call, &sending) || !sqs_batch_read(call, "SendMessageBatchRequestEntry", &batch))
        return false;
    size_t size = 0;
    for (size_t i = 0; i < batch.count; i++)
        size += sqs_letter_size(call, batch.entries[i]);
    if (size > SQS_MESSAGE_MAX)
        return sqs_fail(&call->fault, SQS_BATCH_TOO_LONG,
                        "Batch requests cannot be longer than %d bytes. You have sent %zu bytes.",
                        SQS_MESSAGE_MAX, size);
    sqs_batch_run(call, &batch, "SendMessageBatchResultEntry", send_one, &sending);
    return end(call, &sending, true);
}
