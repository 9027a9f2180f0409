/* A batch is one INSERT. If the table refuses a value, the batch is halved until that message is alone. */
#include "bus/database/inbox.h"

#include "bus/database/database.h"
#include "bus/database/row.h"

struct inbox {
    struct sink sink;
    struct layout layout;
    struct broker *broker;
    struct database *database;
    struct list parcels; /* those of the running query come first */
    size_t limit;        /* of the next batch */
    struct timer timer;
    int64_t pause;
};

static bool check(const json_t *settings, struct needs *needs, struct error *error)
{
    struct layout layout;
    needs->reaches_outside = true;
    return json_check_members(settings, " inbox uri columns ", error) &&
           layout_read(&layout, settings, "inbox", error);
}

static bool has_id(const struct parcel *parcel)
{
    return message_property(parcel->message, PROPERTY_MESSAGE_ID).length > 0;
}

static void refuse_those_without_id(struct inbox *inbox)
{
    list_each_safe (parcel, &inbox->parcels, struct parcel, link) {
        if (has_id(parcel))
            continue;
        struct error error;
        error_format(&error, ERROR_INVALID,
                     "an inbox needs a message_id to tell repetitions by, and there is none");
        link_remove(&parcel->link);
        parcel_complete(parcel, &error);
    }
}

static struct query *insertion(struct inbox *inbox)
{
    const struct layout *layout = &inbox->layout;
    struct query *query = layout_new_query(layout);
    layout_put_table(query, "INSERT INTO ", layout);
    layout_put_columns(query, " (", layout);
    size_t bytes = 0;
    list_each (parcel, &inbox->parcels, struct parcel, link) {
        buffer_printf(&query->sql, "%s", query->most_changes ? ", " : ") VALUES ");
        row_put_message(query, layout, parcel->message);
        bytes += parcel->message->size;
        if (++query->most_changes == inbox->limit || bytes >= QUERY_BYTES)
            break;
    }
    layout_put_name(query, " ON CONFLICT (", layout->columns[PART_ID].name);
    buffer_printf(&query->sql, ") DO NOTHING");
    return query;
}

static void insert(struct timer *timer)
{
    struct inbox *inbox = container_of(timer, struct inbox, timer);
    refuse_those_without_id(inbox);
    if (!list_empty(&inbox->parcels))
        database_run(inbox->database, insertion(inbox));
}

static void insert_after(struct inbox *inbox, int64_t pause)
{
    if (!database_is_busy(inbox->database) && !timer_running(&inbox->timer))
        timer_start(&inbox->broker->timers, &inbox->timer, broker_now(inbox->broker) + pause, insert);
}

static void send_parcels(struct sink *sink, struct list *parcels)
{
    struct inbox *inbox = container_of(sink, struct inbox, sink);
    list_splice(&inbox->parcels, parcels);
    insert_after(inbox, 0);
}

static void take_answer(void *context, struct query *query)
{
    struct inbox *inbox = context;
    const struct error *error = query->error.kind ? &query->error : NULL;
    size_t count = query->most_changes;
    bool is_down = error && error->kind != ERROR_INVALID;
    sink_report(&inbox->sink, is_down ? error : NULL);
    if (!error || (!is_down && count == 1)) {
        for (size_t i = 0; i < count; i++)
            parcel_complete(list_pop(&inbox->parcels, struct parcel, link), error);
    }
    if (!is_down)
        inbox->limit = error ? max_u64(count / 2, 1) : min_u64(2 * inbox->limit, BATCH_MAX);
    inbox->pause = is_down ? database_next_pause(inbox->pause) : 0;
    insert_after(inbox, inbox->pause);
    query_free(query);
}

static void note_stall(void *context, const struct error *error)
{
    sink_report(&((struct inbox *)context)->sink, error);
}

static struct sink *open_inbox(struct definition *definition, const json_t *settings)
{
    static const struct database_owner owner = {take_answer, note_stall};
    struct inbox *inbox = memory_new(struct inbox);
    struct error none;
    layout_read(&inbox->layout, settings, "inbox", &none);
    inbox->broker = definition->bus->broker;
    inbox->database = database_open(definition->bus, inbox->layout.uri, &owner, inbox);
    list_init(&inbox->parcels);
    inbox->limit = BATCH_MAX;
    return &inbox->sink;
}

static void close_inbox(struct sink *sink)
{
    struct inbox *inbox = container_of(sink, struct inbox, sink);
    timer_stop(&inbox->broker->timers, &inbox->timer);
    database_close(inbox->database);
    free(inbox);
}

const struct sink_type inbox_sink_type = {
    .key = "inbox",
    .check = check,
    .open = open_inbox,
    .send = send_parcels,
    .close = close_inbox,
};
