#include "bus/link/amqp_source.h"

#include "bus/link/amqp_end.h"

struct amqp_source {
    struct source source;
    struct amqp_end end;
    struct definition *definition;
    struct amqp_source_hooks hooks;
    /* An offer's tag is the delivery's plus `earlier`, so one from a lost connection is known by its size. */
    uint64_t earlier, last_tag;
    int64_t unsettled; /* offers from this connection */
    int64_t wanted;    /* how many more it is to offer, or less than 0 */
    bool is_consuming;
    bool holds_unfit; /* a delivery is never to be acknowledged, so they cannot be in bulk */
};

static struct amqp_source *of_source(struct source *source)
{
    return container_of(source, struct amqp_source, source);
}

static struct amqp_source *of_client(struct amqp_client *client)
{
    return container_of(client, struct amqp_source, end.client);
}

static void acknowledge(struct amqp_source *from, uint64_t tag, bool multiple)
{
    uint8_t arguments[sizeof tag + 1];
    amqp_send_method(from->end.client.connection, AMQP_CLIENT_CHANNEL, AMQP_BASIC_ACK, arguments,
                     put_u8(put_be64(arguments, tag), multiple));
}

static void check_finished(struct amqp_source *from)
{
    if (from->wanted == 0 && from->unsettled == 0)
        from->hooks.finished(from->hooks.context);
}

/* What the client tells */

/* In the last three requests, the empty name stands for the queue that the far end has just made up. */
static void on_connected(struct amqp_client *client)
{
    struct amqp_source *from = of_client(client);
    struct amqp_end *end = &from->end;
    struct site site = {.far = client};
    if (from->hooks.prepare) {
        from->hooks.prepare(from->hooks.context, &site);
    } else if (end->queue.data) {
        amqp_end_ask_for_queue(end);
    } else {
        amqp_client_ask(client, &(struct amqp_method){AMQP_QUEUE_DECLARE, .queue.exclusive = true}, false);
        site_bind(&site, (struct binding_declaration){end->exchange, .key = end->key});
    }
    struct amqp_qos qos = {.prefetch_count = (uint16_t)end->prefetch};
    struct amqp_consume consume = {end->queue, .arguments = buffer_slice(&end->consumer_arguments)};
    amqp_client_ask(client, &(struct amqp_method){AMQP_BASIC_QOS, .qos = qos}, false);
    amqp_client_ask(client, &(struct amqp_method){AMQP_BASIC_CONSUME, .consume = consume}, false);
}

static void on_told(struct amqp_client *client, uint32_t method, struct slice payload)
{
    struct amqp_source *from = of_client(client);
    if (method == AMQP_QUEUE_DECLARE_OK && from->wanted == AMQP_SOURCE_QUEUE_LENGTH) {
        struct input in = input_of(slice_after(payload, sizeof method));
        input_skip(&in, input_u8(&in));
        from->wanted = input_be32(&in);
    } else if (method == AMQP_BASIC_CONSUME_OK) {
        from->is_consuming = true;
        amqp_client_succeed(client);
        source_report(&from->source, NULL);
        check_finished(from);
    }
    if (!client->requests.count && from->hooks.caught_up)
        from->hooks.caught_up(from->hooks.context);
}

/* Rejecting it could lose it, and handing it back would bring it again at once. */
static void leave_unfit(struct amqp_source *from, const struct error *fault)
{
    if (!from->holds_unfit)
        definition_log(from->definition, LOG_WARNING, "a message stays unacknowledged at %s: %s",
                       slice_chars(amqp_client_uri(&from->end.client)->shown), fault->text);
    from->holds_unfit = true;
}

static void offer(struct amqp_source *from, struct message *message, const struct amqp_arrival *arrival)
{
    struct offer offer = {.tag = from->earlier + arrival->tag};
    offer.message = from->hooks.amend ? from->hooks.amend(from->hooks.context, message, arrival->redelivered)
                                      : message_retain(message);
    if (!offer.message) {
        acknowledge(from, arrival->tag, false);
        return;
    }
    from->last_tag = offer.tag;
    from->unsettled++;
    from->wanted -= from->wanted > 0;
    source_offer(&from->source, &offer);
    if (!source_room(&from->source))
        connection_pause(from->end.client.connection, PAUSE_FOR_ANSWER);
}

static void on_arrived(struct amqp_client *client, struct message *message,
                       const struct amqp_arrival *arrival)
{
    struct amqp_source *from = of_client(client);
    if (!message) {
        leave_unfit(from, &arrival->fault);
        return;
    }
    if (from->wanted != 0 && !arrival->returned)
        offer(from, message, arrival);
    message_release(message);
}

static void on_lost(struct amqp_client *client, const struct amqp_fault *fault)
{
    struct amqp_source *from = of_client(client);
    if (from->wanted >= 0)
        from->wanted += from->unsettled;
    from->earlier = from->last_tag;
    from->unsettled = 0;
    from->is_consuming = from->holds_unfit = false;
    source_report(&from->source, &fault->error);
    if (from->hooks.lost)
        from->hooks.lost(from->hooks.context, fault);
}

/* What the flow calls */

static bool check(const json_t *settings, struct needs *needs, struct error *error)
{
    const json_t *amqp = json_object_get(settings, "amqp");
    return amqp_end_check(settings,
                          " uri queue exchange routing_key declare arguments consumer_arguments prefetch "
                          "reconnect_delay ",
                          needs, error) &&
           (json_member(amqp, "queue") || json_member(amqp, "exchange") ||
            error_set(error, ERROR_INVALID, "amqp: give the queue or the exchange to take messages from"));
}

static struct source *open_source(struct definition *definition, const json_t *settings)
{
    static const struct amqp_client_ops ops = {on_connected, on_told, on_arrived, .lost = on_lost};
    struct amqp_source *from = memory_new(struct amqp_source);
    from->definition = definition;
    from->wanted = AMQP_SOURCE_UNLIMITED;
    amqp_end_open(&from->end, definition, settings, &ops);
    return &from->source;
}

static void resume(struct source *source)
{
    struct connection *connection = of_source(source)->end.client.connection;
    if (connection)
        connection_resume(connection, PAUSE_FOR_ANSWER);
}

static void settle(struct source *source, const uint64_t *tags, size_t count)
{
    struct amqp_source *from = of_source(source);
    if (!from->end.client.connection)
        return;
    for (size_t i = 0; i < count; i++) {
        if (tags[i] <= from->earlier)
            continue;
        if (from->holds_unfit || i == count - 1)
            acknowledge(from, tags[i] - from->earlier, !from->holds_unfit);
        from->unsettled--;
    }
    check_finished(from);
}

static void close_source(struct source *source)
{
    amqp_end_close(&of_source(source)->end);
    free(of_source(source));
}

const struct source_type amqp_source_type = {.key = "amqp",
                                             .check = check,
                                             .open = open_source,
                                             .resume = resume,
                                             .settle = settle,
                                             .close = close_source};

void amqp_source_set_hooks(struct source *source, const struct amqp_source_hooks *hooks)
{
    of_source(source)->hooks = *hooks;
    if (hooks->finished)
        of_source(source)->wanted = hooks->limit;
}

struct amqp_client *amqp_source_client(struct source *source)
{
    return &of_source(source)->end.client;
}

bool amqp_source_is_consuming(struct source *source)
{
    return of_source(source)->is_consuming;
}
