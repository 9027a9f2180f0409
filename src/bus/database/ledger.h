/* The rows of an outbox that the broker has stored, and the database may still hold. An entry is logged in
 * the record of its message, so a row that is read again after a crash is known, and is not stored twice.
 *
 * A row is known by a hash of its id and its contents, since SQLite may give a new row the id of a deleted
 * one. There are at most a few batches of entries for each outbox, so they are not held to the limit on
 * tables. */
#pragma once

#include "base/hash.h"
#include "bus/database/layout.h"
#include "bus/definition.h"

struct ledger {
    struct broker *broker;
    struct hash128 owner;
};

/* The same ledger for as long as the route has that name and table. */
struct ledger ledger_of(const struct definition *definition, const struct layout *layout);

struct hash128 ledger_hash_row(const struct layout *layout, const struct cell *row);

bool ledger_has(const struct ledger *ledger, struct hash128 row);
void ledger_add(const struct ledger *ledger, struct hash128 row);
void ledger_remove(const struct ledger *ledger, struct hash128 row);

/* Removes all but these. */
void ledger_keep_only(const struct ledger *ledger, const struct hash128 *rows, size_t count);
