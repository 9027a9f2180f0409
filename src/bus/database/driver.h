/* One SQL statement with its outcome, and the kinds of database that can run it. Every call of a driver but
 * `check` may block, so database.h makes them on a thread of their own. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"

#define SQLITE_SCHEME "sqlite:"

/* No more rows are read, or put into a statement, once they take this much. */
enum { QUERY_BYTES = 8 * MiB };

enum cell_kind { CELL_NULL, CELL_INTEGER, CELL_TEXT, CELL_BLOB };

struct cell {
    enum cell_kind kind;
    struct slice bytes; /* a copy, with a NUL after it; an integer is in decimal */
};

typedef ARRAY_OF(struct cell) cell_list;

/* It shares nothing with the broker, so it can outlive the route that made it. */
struct query {
    const struct driver *driver;
    struct buffer sql; /* with a NUL after it */
    cell_list parameters;
    /* 0 for one that only reads. Otherwise it is a transaction, which is on the database's disk if it
     * succeeds, and is rolled back if it changes more rows than this. */
    uint64_t most_changes;

    cell_list rows; /* one after another */
    size_t row_bytes;
    bool is_cut; /* there were more rows than QUERY_BYTES has room for */
    uint64_t changes;
    struct error error; /* ERROR_INVALID if a parameter's value is to blame; ERROR_NONE if it succeeded */
};

/* Adds a parameter, and its placeholder to the text. */
void query_put(struct query *query, enum cell_kind kind, struct slice bytes);

/* For drivers: the next value of a row. */
void query_add_result(struct query *query, enum cell_kind kind, struct slice bytes);

/* Accepts NULL. */
void query_free(struct query *query);

struct driver {
    char quote;              /* for names */
    bool numbers_parameters; /* as in $1, and not ? */
    const char *begin;       /* starts a transaction whose commit waits for the disk */

    /* The error repeats nothing of the URI. */
    bool (*check)(const char *uri, struct error *error);

    /* A connection, or NULL with ERROR_SYSTEM. */
    void *(*connect)(const char *uri, struct error *error);
    void (*disconnect)(void *connection);

    /* Statements without parameters or rows. */
    bool (*command)(void *connection, const char *sql, struct error *error);
    bool (*execute)(void *connection, struct query *query);
};

extern const struct driver postgresql_driver, sqlite_driver;

/* The one whose scheme the URI has, or NULL. */
const struct driver *driver_for(struct slice uri);
