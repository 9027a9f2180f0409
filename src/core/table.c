#include "core/table.h"

#include <inttypes.h>

#include "core/queue/queue.h"

enum {
    ROW_OVERHEAD = sizeof(struct row) + 48, /* with its share of the map and of the allocator */
    EXPIRED_PER_TURN = 8192,
    EXPIRY_PAUSE_MS = 50,
    ROWS_PER_PIECE = 4096,
};

static struct table *create(struct broker *broker, struct slice name, struct queue *owner)
{
    struct table *table = memory_alloc(sizeof *table);
    *table = (struct table){
        .object.type = &table_object_type,
        .broker = broker,
        .name = slice_copy(name),
        .owner = owner,
        .rows.seed = broker->hash_seed,
    };
    list_init(&table->by_age);
    if (owner)
        owner->table = table;
    else
        map_add(&broker->tables, &table->name);
    return table;
}

struct table *table_open(struct broker *broker, struct slice name)
{
    struct table *table = map_find(&broker->tables, name, struct table, name);
    if (!table) {
        table = create(broker, name, NULL);
        object_persist(broker, &table->object);
    }
    return table;
}

struct table *table_of_queue(struct queue *queue)
{
    if (!queue->table) {
        create(queue->broker, SLICE("dedup"), queue);
        if (object_is_durable(&queue->object))
            object_persist(queue->broker, &queue->table->object);
    }
    return queue->table;
}

static struct row *find(const struct table *table, struct slice key)
{
    return map_find(&table->rows, key, struct row, key);
}

const struct row *table_get(const struct table *table, struct slice key)
{
    const struct row *row = find(table, key);
    return row && row->expires > broker_now(table->broker) ? row : NULL;
}

static void free_row(struct table *table, struct row *row)
{
    table->broker->table_bytes -= ROW_OVERHEAD + row->key.length + row->value_length;
    free(row);
}

static void remove_row(struct table *table, struct row *row)
{
    if (table->next_to_save == row)
        table->next_to_save = list_next(&table->by_age, row, struct row, link);
    map_remove(&table->rows, &row->key);
    link_remove(&row->link);
    free_row(table, row);
}

/* A queue's few lasting rows must not keep its deduplication keys from being freed. */
static struct row *next_to_expire(const struct table *table, struct row *row)
{
    while (row && table->owner && row->expires == NEVER)
        row = list_next(&table->by_age, row, struct row, link);
    return row;
}

/* Nothing is logged: replay finds the same times. */
static void remove_expired(struct timer *timer)
{
    struct table *table = container_of(timer, struct table, timer);
    int64_t now = broker_now(table->broker);
    struct row *row = next_to_expire(table, list_first(&table->by_age, struct row, link));
    for (size_t i = 0; row && row->expires <= now && i < EXPIRED_PER_TURN; i++) {
        struct row *next = list_next(&table->by_age, row, struct row, link);
        remove_row(table, row);
        row = next_to_expire(table, next);
    }
    if (row)
        timer_start(&table->broker->upkeep, timer,
                    row->expires <= now ? now + 1 : time_after(row->expires, EXPIRY_PAUSE_MS),
                    remove_expired);
}

static struct row *apply_put(struct table *table, const struct row_draft *draft)
{
    struct row *row = memory_alloc(sizeof *row + draft->key.length + draft->value.length);
    *row = (struct row){
        .key = slice_of(row->bytes, draft->key.length),
        .expires = draft->expires,
        .value_length = (uint32_t)draft->value.length,
        .durable = draft->durable && object_is_durable(&table->object),
    };
    slice_put(slice_put(row->bytes, draft->key), draft->value);
    struct row *old = find(table, row->key);
    if (old)
        remove_row(table, old);
    map_add(&table->rows, &row->key);
    list_append(&table->by_age, &row->link);
    table->broker->table_bytes += ROW_OVERHEAD + row->key.length + row->value_length;
    if (row->expires != NEVER)
        timer_start_by(&table->broker->upkeep, &table->timer, time_after(row->expires, EXPIRY_PAUSE_MS),
                       remove_expired);
    return row;
}

static void write_put(struct journal *out, const struct table *table, const struct row *row)
{
    struct buffer *fields = journal_begin(out, OP_PUT_ROW, table->object.id);
    buffer_counted(fields, row->key);
    buffer_counted(fields, row_value(row));
    buffer_signed_varint(fields, row->expires == NEVER ? 0 : row->expires);
}

static void log_deletion(struct table *table, struct slice key)
{
    const struct row *row = find(table, key);
    if (row && row->durable) {
        buffer_counted(journal_begin(&table->broker->journal, OP_DELETE_ROW, table->object.id), key);
        journal_raise_barrier(&table->broker->journal);
    }
}

bool table_check_room(const struct broker *broker, size_t bytes, struct error *error)
{
    return broker->table_bytes + ROW_OVERHEAD + bytes <= broker->options.table_limit ||
           error_set(error, ERROR_LIMIT,
                     "the broker's tables have their limit of %" PRIu64 " MiB; raise --table-limit",
                     broker->options.table_limit / MiB);
}

void table_put(struct table *table, const struct row_draft *draft)
{
    if (!draft->durable)
        log_deletion(table, draft->key);
    const struct row *row = apply_put(table, draft);
    if (row->durable) {
        write_put(&table->broker->journal, table, row);
        journal_raise_barrier(&table->broker->journal);
    }
}

static void apply_delete(struct table *table, struct slice key)
{
    struct row *row = find(table, key);
    if (row)
        remove_row(table, row);
}

void table_delete(struct table *table, struct slice key)
{
    log_deletion(table, key);
    apply_delete(table, key);
}

void table_replay_put(struct table *table, struct input *in)
{
    struct row_draft draft = {.durable = true};
    draft.key = input_counted(in);
    draft.value = input_counted(in);
    int64_t expires = input_signed_varint(in);
    draft.expires = expires ? expires : NEVER;
    if (table && input_ok(in))
        apply_put(table, &draft);
}

void table_replay_delete(struct table *table, struct input *in)
{
    struct slice key = input_counted(in);
    if (table && input_ok(in))
        apply_delete(table, key);
}

static void describe(const struct object *object, struct buffer *out)
{
    const struct table *table = container_of(object, struct table, object);
    buffer_varint(out, table->owner ? table->owner->object.id : 0);
    buffer_counted(out, table->name);
}

static struct object *restore(struct broker *broker, struct input *in)
{
    uint64_t owner_id = input_varint(in);
    struct slice name = input_counted(in);
    struct object *parent = object_find(broker, owner_id, OBJECT_QUEUE);
    if (owner_id && !parent)
        return NULL;
    struct queue *owner = parent ? container_of(parent, struct queue, object) : NULL;
    if (owner ? owner->table : map_find(&broker->tables, name, struct table, name))
        input_fail(in);
    return input_ok(in) ? &create(broker, name, owner)->object : NULL;
}

static void destroy(struct broker *broker, struct object *object)
{
    struct table *table = container_of(object, struct table, object);
    object_forget(broker, object);
    if (table->owner)
        table->owner->table = NULL;
    else
        map_remove(&broker->tables, &table->name);
    for (struct row *row; (row = list_pop(&table->by_age, struct row, link));)
        free_row(table, row);
    map_free(&table->rows);
    timer_stop(&broker->upkeep, &table->timer);
    slice_free(&table->name);
    free(table);
}

/* Rows that change between two slices are in the log too, and putting a row twice does no harm. */
static bool save(struct object *object, struct journal *out)
{
    struct table *table = container_of(object, struct table, object);
    if (!table->broker->objects.partly_saved) {
        table->next_to_save = list_first(&table->by_age, struct row, link);
        table->left_to_save = table->rows.count;
    }
    size_t enough = out->out->length + 256 * KiB;
    for (size_t i = 0; table->next_to_save && table->left_to_save; i++, table->left_to_save--) {
        if (i == ROWS_PER_PIECE || out->out->length >= enough)
            return false;
        const struct row *row = table->next_to_save;
        if (row->durable)
            write_put(out, table, row);
        table->next_to_save = list_next(&table->by_age, row, struct row, link);
    }
    table->next_to_save = NULL;
    return true;
}

const struct object_type table_object_type = {OBJECT_TABLE, describe, restore, destroy, save, NULL};
