#include "bus/link/amqp_sink.h"

#include "bus/link/amqp_end.h"

enum { HEADER_FRAME_FIXED = AMQP_FRAME_OVERHEAD + 12, REFUSED_PAUSE_MS = 250 };

struct amqp_sink {
    struct sink sink;
    struct amqp_end end;
    struct list waiting;  /* to be sent */
    struct list sent;     /* by rising tag */
    struct list declined; /* with basic.nack; they go before those that are waiting, after a pause */
    uint64_t last_tag;
    size_t singly; /* so many confirms must come before it sends more than one message at a time */
    bool ready;    /* the channel is set up */
    struct timer pause;
    struct bus_task task;
};

static struct amqp_sink *of_client(struct amqp_client *client)
{
    return container_of(client, struct amqp_sink, end.client);
}

static void put_in_front(struct list *list, struct list *front)
{
    list_splice(front, list);
    list_splice(list, front);
}

static void complete(struct parcel *parcel, const struct error *refusal)
{
    link_remove(&parcel->link);
    parcel_complete(parcel, refusal);
}

/* Sending */

static uint8_t *put_address(uint8_t *to, const struct amqp_end *end, const struct message *message)
{
    if (end->queue.data)
        return amqp_put_string(amqp_put_string(to, SLICE("")), end->queue);
    to = amqp_put_string(to, end->exchange.data ? end->exchange : message_exchange(message));
    return end->key.data ? amqp_put_string(to, end->key) : amqp_put_foreign_key(to, message);
}

static void publish(struct amqp_sink *to, struct parcel *parcel)
{
    struct amqp_client *client = &to->end.client;
    struct slice properties = message_properties(parcel->message);
    if (HEADER_FRAME_FIXED + properties.length > client->frame_max) {
        struct error refusal;
        error_format(&refusal, ERROR_LIMIT, "its headers do not fit the far end's frames of %u bytes",
                     client->frame_max);
        complete(parcel, &refusal);
        return;
    }
    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    uint8_t *end = put_u8(put_address(put_be16(arguments, 0), &to->end, parcel->message), to->end.mandatory);
    amqp_send_method(client->connection, AMQP_CLIENT_CHANNEL, AMQP_BASIC_PUBLISH, arguments, end);
    amqp_send_content(client->connection, AMQP_CLIENT_CHANNEL, client->frame_max, properties,
                      parcel->message);
    parcel->tag = ++to->last_tag;
    list_move_to_end(&to->sent, &parcel->link);
}

static void send_waiting(struct bus_task *task)
{
    struct amqp_sink *to = container_of(task, struct amqp_sink, task);
    struct amqp_client *client = &to->end.client;
    if (!to->ready || client->blocked.data || !list_empty(&to->declined))
        return;
    while (!list_empty(&to->waiting) && (!to->singly || list_empty(&to->sent)) &&
           connection_has_room(client->connection))
        publish(to, list_first(&to->waiting, struct parcel, link));
}

static void wake(struct amqp_sink *to)
{
    if (!list_empty(&to->waiting))
        bus_post(to->end.client.bus, &to->task, send_waiting);
}

static void report_stall(struct amqp_sink *to, const char *what, struct slice detail)
{
    struct error error;
    error_format(&error, ERROR_LIMIT, "%s: %s%.*s", slice_chars(amqp_client_uri(&to->end.client)->shown),
                 what, SLICE_ARGS(detail));
    sink_report(&to->sink, &error);
}

/* Confirms */

static void end_pause(struct timer *timer)
{
    struct amqp_sink *to = container_of(timer, struct amqp_sink, pause);
    if (!list_empty(&to->sent))
        return;
    put_in_front(&to->waiting, &to->declined);
    to->singly = max_u64(to->singly, 1);
    wake(to);
}

static void take_verdict(struct amqp_sink *to, bool accepted, const struct amqp_settle *verdict)
{
    list_each_safe (parcel, &to->sent, struct parcel, link) {
        if (parcel->tag > verdict->tag)
            break;
        if (parcel->tag != verdict->tag && !verdict->multiple)
            continue;
        if (accepted)
            complete(parcel, NULL);
        else
            list_move_to_end(&to->declined, &parcel->link);
    }
    struct timers *timers = &to->end.client.bus->loop->timers;
    if (!list_empty(&to->declined)) {
        report_stall(to, "it turns messages down, as it does when a queue is full", SLICE(""));
        timer_start(timers, &to->pause, timers->now + REFUSED_PAUSE_MS, end_pause);
    } else if (!to->end.client.blocked.data) {
        to->singly -= to->singly > 0;
        amqp_client_succeed(&to->end.client);
        sink_report(&to->sink, NULL);
    }
}

/* A return names no tag, but it comes before the confirm, and of two equal messages either will do. */
static struct parcel *find_returned(struct amqp_sink *to, const struct message *returned)
{
    uint8_t address[AMQP_ARGUMENTS_MAX];
    struct slice wanted = slice_of(address, (size_t)(amqp_put_address(address, returned) - address));
    list_each (parcel, &to->sent, struct parcel, link) {
        uint8_t own[AMQP_ARGUMENTS_MAX];
        if (slice_equal(wanted, slice_of(own, (size_t)(put_address(own, &to->end, parcel->message) - own))) &&
            slice_equal(message_properties(parcel->message), message_properties(returned)) &&
            slice_equal(message_body(parcel->message), message_body(returned)))
            return parcel;
    }
    return NULL;
}

static size_t count_sent(const struct amqp_sink *to)
{
    size_t count = 0;
    list_each (parcel, &to->sent, struct parcel, link)
        count++;
    return count;
}

/* What the client tells */

static void on_connected(struct amqp_client *client)
{
    struct amqp_end *end = &of_client(client)->end;
    if (end->queue.data)
        amqp_end_ask_for_queue(end);
    else if (end->exchange.length)
        amqp_client_ask(
            client,
            &(struct amqp_method){AMQP_EXCHANGE_DECLARE, .passive = true, .exchange.name = end->exchange},
            false);
    amqp_client_ask(client, &(struct amqp_method){.id = AMQP_CONFIRM_SELECT}, false);
}

static void on_told(struct amqp_client *client, uint32_t method, struct slice payload)
{
    struct amqp_sink *to = of_client(client);
    struct amqp_settle verdict;
    struct amqp_fault unused;
    if (method == AMQP_CONFIRM_SELECT_OK) {
        to->ready = true;
        /* With messages in hand it is up only once one is confirmed: publishing may be what is refused. */
        if (list_empty(&to->waiting)) {
            amqp_client_succeed(client);
            sink_report(&to->sink, NULL);
        }
    } else if (amqp_method_settles(method) && amqp_decode_settle(payload, &verdict, &unused)) {
        take_verdict(to, method == AMQP_BASIC_ACK, &verdict);
    }
    wake(to);
}

static void on_returned(struct amqp_client *client, struct message *message,
                        UNUSED const struct amqp_arrival *arrival)
{
    struct amqp_sink *to = of_client(client);
    struct parcel *parcel = message ? find_returned(to, message) : NULL;
    if (!parcel && count_sent(to) == 1)
        parcel = list_first(&to->sent, struct parcel, link);
    if (message)
        message_release(message);
    if (to->end.queue.data) {
        amqp_client_fail(client, "queue '%.*s' is gone", SLICE_ARGS(to->end.queue));
    } else if (parcel) {
        struct error refusal;
        error_format(&refusal, ERROR_NOT_FOUND,
                     "%s has no queue for it; bind one there, or set mandatory: false to drop such messages",
                     slice_chars(amqp_client_uri(client)->shown));
        complete(parcel, &refusal);
    } else {
        to->singly = count_sent(to);
        amqp_client_fail(client, "it returned a message, changed beyond recognition");
    }
}

static void on_drained(struct amqp_client *client)
{
    struct amqp_sink *to = of_client(client);
    if (client->blocked.data)
        report_stall(to, "it blocks publishers: ", client->blocked);
    else if (to->ready && list_empty(&to->declined))
        sink_report(&to->sink, NULL);
    wake(to);
}

/* A message that the far end cannot take, for its size or its user-id, closes the channel. Those that were
 * under way go again one by one, and the one that is alone when it happens again is to blame. */
static void on_lost(struct amqp_client *client, const struct amqp_fault *fault)
{
    struct amqp_sink *to = of_client(client);
    bool blames_message = to->ready && fault->code == AMQP_PRECONDITION_FAILED;
    if (blames_message && count_sent(to) == 1) {
        complete(list_first(&to->sent, struct parcel, link), &fault->error);
        to->singly -= to->singly > 0;
        amqp_client_succeed(client);
    } else if (blames_message) {
        to->singly = count_sent(to);
    }
    put_in_front(&to->waiting, &to->sent);
    put_in_front(&to->waiting, &to->declined);
    to->ready = false;
    to->last_tag = 0;
    sink_report(&to->sink, &fault->error);
}

/* What the flow calls */

static bool check(const json_t *settings, struct needs *needs, struct error *error)
{
    return amqp_end_check(settings,
                          " uri queue exchange routing_key declare arguments mandatory reconnect_delay ",
                          needs, error);
}

static struct sink *open_sink(struct definition *definition, const json_t *settings)
{
    static const struct amqp_client_ops ops = {on_connected, on_told, on_returned, on_drained, on_lost};
    struct amqp_sink *to = memory_new(struct amqp_sink);
    list_init(&to->waiting);
    list_init(&to->sent);
    list_init(&to->declined);
    amqp_end_open(&to->end, definition, settings, &ops);
    return &to->sink;
}

static void send_parcels(struct sink *sink, struct list *parcels)
{
    struct amqp_sink *to = container_of(sink, struct amqp_sink, sink);
    list_splice(&to->waiting, parcels);
    wake(to);
}

static void close_sink(struct sink *sink)
{
    struct amqp_sink *to = container_of(sink, struct amqp_sink, sink);
    bus_cancel(&to->task);
    timer_stop(&to->end.client.bus->loop->timers, &to->pause);
    amqp_end_close(&to->end);
    free(to);
}

const struct sink_type amqp_sink_type = {
    .key = "amqp", .check = check, .open = open_sink, .send = send_parcels, .close = close_sink};
