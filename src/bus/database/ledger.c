#include "bus/database/ledger.h"

#include "core/table.h"

/* This is stored. */
struct key {
    uint8_t owner[16], row[16];
};

static struct table *table_of(const struct ledger *ledger)
{
    return table_open(ledger->broker, SLICE("outbox"));
}

static struct key key_of(const struct ledger *ledger, struct hash128 row)
{
    struct key key;
    put_le64(put_le64(key.owner, ledger->owner.low), ledger->owner.high);
    put_le64(put_le64(key.row, row.low), row.high);
    return key;
}

struct ledger ledger_of(const struct definition *definition, const struct layout *layout)
{
    struct buffer names = {0};
    buffer_counted(&names, definition->vhost->name);
    buffer_counted(&names, definition->name);
    buffer_counted(&names, layout->table);
    struct ledger ledger = {definition->vhost->broker, hash_bytes_128(buffer_slice(&names), 0)};
    buffer_free(&names);
    return ledger;
}

struct hash128 ledger_hash_row(const struct layout *layout, const struct cell *row)
{
    uint64_t contents = 0;
    for (size_t i = PART_BODY; i < layout->column_count; i++)
        contents = hash_bytes(row[i].bytes, contents);
    return hash_bytes_128(row[PART_ID].bytes, contents);
}

bool ledger_has(const struct ledger *ledger, struct hash128 row)
{
    struct key key = key_of(ledger, row);
    return table_get(table_of(ledger), slice_of(&key, sizeof key)) != NULL;
}

/* It expires only so that a route that is deleted at this moment leaves nothing behind for good. */
void ledger_add(const struct ledger *ledger, struct hash128 row)
{
    struct key key = key_of(ledger, row);
    table_put(table_of(ledger), &(struct row_draft){.key = slice_of(&key, sizeof key),
                                                    .expires = broker_now(ledger->broker) + YEAR_MS,
                                                    .durable = true});
}

void ledger_remove(const struct ledger *ledger, struct hash128 row)
{
    struct key key = key_of(ledger, row);
    table_delete(table_of(ledger), slice_of(&key, sizeof key));
}

static bool is_among(const struct ledger *ledger, struct slice stored, const struct hash128 *rows,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct key key = key_of(ledger, rows[i]);
        if (slice_equal(stored, slice_of(&key, sizeof key)))
            return true;
    }
    return false;
}

void ledger_keep_only(const struct ledger *ledger, const struct hash128 *rows, size_t count)
{
    struct table *table = table_of(ledger);
    struct key own = key_of(ledger, (struct hash128){0});
    list_each_safe (entry, &table->by_age, struct row, link) {
        if (slice_starts_with(entry->key, slice_of(own.owner, sizeof own.owner)) &&
            !is_among(ledger, entry->key, rows, count))
            table_delete(table, entry->key);
    }
}
