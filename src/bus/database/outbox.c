/* It goes round: read a batch, offer it, wait until all of it is durable, retire its rows.
 *
 * There is no cursor. Each reading asks for the first rows that are still there, so one that is committed
 * late is found like any other. After any failure the batch is dropped and read again, just as after a crash,
 * and the ledger tells which of its rows the broker has already. */
#include "bus/database/outbox.h"

#include <inttypes.h>

#include "bus/database/database.h"
#include "bus/database/ledger.h"
#include "bus/database/row.h"

enum { POLL_DEFAULT_MS = 200, POLL_MIN_MS = 10 };

/* The ways of keeping a row that has been sent. */
static const struct marking {
    const char *member;
    const char *is_unsent, *assignment; /* each follows the column */
} markings[] = {
    {"mark", " IS NULL", " = CURRENT_TIMESTAMP"},
    {"flag", " IS NOT TRUE", " = TRUE"},
};

struct outbox_settings {
    struct layout layout;
    const struct marking *marking; /* NULL: rows are deleted */
    struct slice marked_column, order_column;
    int64_t poll;
};

struct outbox {
    struct source source;
    struct outbox_settings settings;
    struct bus *bus;
    struct broker *broker;
    struct database *database;
    struct ledger ledger;
    bool may_have_leftovers; /* entries in the ledger, of rows that have gone */

    struct query *batch;              /* from its reading until its rows are retired */
    struct hash128 hashes[BATCH_MAX]; /* of its rows; a tag is an index here */
    size_t count, unsettled;
    uint64_t position; /* the barrier when it was read */
    struct bus_task retiring;
    size_t asked, limit; /* rows in the last reading, and at most in the next */

    struct timer timer;
    int64_t pause;
    bool cannot_retire; /* so a reading that works does not mean that all is well */
};

/* Settings */

static bool read_marking(const json_t *json, struct outbox_settings *settings, struct error *error)
{
    for (size_t i = 0; i < count_of(markings); i++) {
        if (!json_member(json, markings[i].member))
            continue;
        if (settings->marking)
            return error_set(error, ERROR_INVALID, "an outbox takes 'mark' or 'flag', but not both");
        settings->marking = &markings[i];
        if (!layout_get_name(json, markings[i].member, &settings->marked_column, error))
            return false;
    }
    return true;
}

static bool read_settings(const json_t *json, struct outbox_settings *settings, struct error *error)
{
    *settings = (struct outbox_settings){.poll = POLL_DEFAULT_MS};
    return json_check_members(json, " outbox uri columns mark flag order_by poll ", error) &&
           layout_read(&settings->layout, json, "outbox", error) && read_marking(json, settings, error) &&
           layout_get_name(json, "order_by", &settings->order_column, error) &&
           json_get_duration(json, "poll", POLL_MIN_MS, &settings->poll, error);
}

static bool check(const json_t *json, struct needs *needs, struct error *error)
{
    struct outbox_settings settings;
    needs->reaches_outside = true;
    return read_settings(json, &settings, error);
}

/* Statements */

static void put_condition(struct query *query, const struct outbox_settings *settings)
{
    if (settings->marking) {
        layout_put_name(query, " WHERE ", settings->marked_column);
        buffer_printf(&query->sql, "%s", settings->marking->is_unsent);
    }
    layout_put_name(query, settings->marking ? " AND " : " WHERE ", settings->layout.columns[PART_ID].name);
}

static struct query *reading(const struct outbox_settings *settings, size_t limit)
{
    struct query *query = layout_new_query(&settings->layout);
    layout_put_columns(query, "SELECT ", &settings->layout);
    layout_put_table(query, " FROM ", &settings->layout);
    put_condition(query, settings);
    buffer_printf(&query->sql, " IS NOT NULL ORDER BY ");
    if (settings->order_column.data)
        layout_put_name(query, "", settings->order_column);
    layout_put_name(query, settings->order_column.data ? ", " : "", settings->layout.columns[PART_ID].name);
    buffer_printf(&query->sql, " LIMIT %zu", limit);
    return query;
}

static const struct cell *row_at(const struct outbox *outbox, size_t index)
{
    return &outbox->batch->rows.items[index * outbox->settings.layout.column_count];
}

static struct query *retirement(const struct outbox *outbox)
{
    const struct outbox_settings *settings = &outbox->settings;
    struct query *query = layout_new_query(&settings->layout);
    query->most_changes = outbox->count;
    layout_put_table(query, settings->marking ? "UPDATE " : "DELETE FROM ", &settings->layout);
    if (settings->marking) {
        layout_put_name(query, " SET ", settings->marked_column);
        buffer_printf(&query->sql, "%s", settings->marking->assignment);
    }
    put_condition(query, settings);
    for (size_t i = 0; i < outbox->count; i++) {
        const struct cell *id = &row_at(outbox, i)[PART_ID];
        buffer_printf(&query->sql, "%s", i ? ", " : " IN (");
        query_put(query, id->kind, id->bytes);
    }
    buffer_printf(&query->sql, ")");
    return query;
}

/* The round */

static void resume(struct source *source)
{
    struct outbox *outbox = container_of(source, struct outbox, source);
    if (outbox->batch || database_is_busy(outbox->database) || timer_running(&outbox->timer))
        return;
    outbox->asked = min_u64(outbox->limit, source_room(source));
    if (outbox->asked)
        database_run(outbox->database, reading(&outbox->settings, outbox->asked));
}

static void wake(struct timer *timer)
{
    resume(&container_of(timer, struct outbox, timer)->source);
}

static void end_round(struct outbox *outbox, int64_t pause)
{
    query_free(outbox->batch);
    outbox->batch = NULL;
    timer_start(&outbox->broker->timers, &outbox->timer, broker_now(outbox->broker) + pause, wake);
}

static void note_success(struct outbox *outbox)
{
    outbox->pause = 0;
    outbox->cannot_retire = false;
    source_report(&outbox->source, NULL);
}

static void fail_round(struct outbox *outbox, const struct error *error)
{
    source_report(&outbox->source, error);
    outbox->pause = database_next_pause(outbox->pause);
    end_round(outbox, outbox->pause);
}

static void offer_row(struct outbox *outbox, size_t index)
{
    struct error fault;
    struct message *message =
        row_to_message(&outbox->settings.layout, row_at(outbox, index), outbox->broker, &fault);
    outbox->unsettled++;
    source_offer(&outbox->source,
                 &(struct offer){message, index, .durable = true, .fault = fault.kind ? &fault : NULL});
}

static void offer_batch(struct outbox *outbox)
{
    for (size_t i = 0; i < outbox->count; i++) {
        outbox->hashes[i] = ledger_hash_row(&outbox->settings.layout, row_at(outbox, i));
        if (!ledger_has(&outbox->ledger, outbox->hashes[i]))
            offer_row(outbox, i);
    }
}

static void retire(struct bus_task *task)
{
    struct outbox *outbox = container_of(task, struct outbox, retiring);
    database_run(outbox->database, retirement(outbox));
}

/* Rows that the ledger knew may be from this route's last definition, and not yet durable either. */
static void retire_when_durable(struct outbox *outbox)
{
    bus_post_when_durable(outbox->bus, &outbox->retiring, outbox->position, retire);
}

static void take_batch(struct outbox *outbox, struct query *batch)
{
    outbox->batch = batch;
    if (batch->error.kind) {
        fail_round(outbox, &batch->error);
        return;
    }
    outbox->count = batch->rows.count / outbox->settings.layout.column_count;
    if (batch->is_cut)
        outbox->limit = outbox->count;
    else if (outbox->count == outbox->limit)
        outbox->limit = min_u64(2 * outbox->limit, BATCH_MAX);
    outbox->position = broker_barrier(outbox->broker);
    if (!outbox->cannot_retire || !outbox->count)
        note_success(outbox);
    offer_batch(outbox);
    if (outbox->may_have_leftovers && !batch->is_cut && outbox->count < outbox->asked) {
        ledger_keep_only(&outbox->ledger, outbox->hashes, outbox->count);
        outbox->may_have_leftovers = false;
    }
    if (!outbox->count)
        end_round(outbox, outbox->settings.poll);
    else if (!outbox->unsettled)
        retire_when_durable(outbox);
}

static void moved(struct source *source, uint64_t tag)
{
    struct outbox *outbox = container_of(source, struct outbox, source);
    ledger_add(&outbox->ledger, outbox->hashes[tag]);
}

static void settle(struct source *source, UNUSED const uint64_t *tags, size_t count)
{
    struct outbox *outbox = container_of(source, struct outbox, source);
    outbox->unsettled -= count;
    if (count && !outbox->unsettled)
        retire_when_durable(outbox);
}

static void finish_batch(struct outbox *outbox, struct query *retirement)
{
    if (!retirement->error.kind && retirement->changes < outbox->count)
        error_format(&retirement->error, ERROR_CONFLICT,
                     "only %" PRIu64
                     " of %zu rows could be %s; does something else read or guard this table?",
                     retirement->changes, outbox->count, outbox->settings.marking ? "marked" : "deleted");
    if (retirement->error.kind) {
        outbox->cannot_retire = outbox->may_have_leftovers = true;
        fail_round(outbox, &retirement->error);
    } else {
        for (size_t i = 0; i < outbox->count; i++)
            ledger_remove(&outbox->ledger, outbox->hashes[i]);
        note_success(outbox);
        end_round(outbox, 0);
    }
    query_free(retirement);
}

static void take_answer(void *context, struct query *query)
{
    if (query->most_changes)
        finish_batch(context, query);
    else
        take_batch(context, query);
}

static void note_stall(void *context, const struct error *error)
{
    source_report(&((struct outbox *)context)->source, error);
}

static struct source *open_outbox(struct definition *definition, const json_t *json)
{
    static const struct database_owner owner = {take_answer, note_stall};
    struct outbox *outbox = memory_new(struct outbox);
    struct error none;
    read_settings(json, &outbox->settings, &none);
    outbox->bus = definition->bus;
    outbox->broker = definition->bus->broker;
    outbox->database = database_open(definition->bus, outbox->settings.layout.uri, &owner, outbox);
    outbox->ledger = ledger_of(definition, &outbox->settings.layout);
    outbox->may_have_leftovers = true;
    outbox->limit = BATCH_FIRST;
    return &outbox->source;
}

static void close_outbox(struct source *source)
{
    struct outbox *outbox = container_of(source, struct outbox, source);
    timer_stop(&outbox->broker->timers, &outbox->timer);
    bus_cancel(&outbox->retiring);
    database_close(outbox->database);
    query_free(outbox->batch);
    free(outbox);
}

const struct source_type outbox_source_type = {
    .key = "outbox",
    .check = check,
    .open = open_outbox,
    .resume = resume,
    .moved = moved,
    .settle = settle,
    .close = close_outbox,
};
