#include <sqlite3.h>

#include "bus/database/driver.h"

enum { BUSY_PATIENCE_MS = 5000 };

static const char *path_of(const char *uri)
{
    return uri + strlen(SQLITE_SCHEME);
}

static bool check(const char *uri, struct error *error)
{
    return *path_of(uri) ||
           error_set(error, ERROR_INVALID, "it names no file; write it as in sqlite:/var/lib/shop/shop.db");
}

static bool fail(sqlite3 *connection, struct error *error)
{
    int code = sqlite3_errcode(connection);
    bool blames_value = code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG;
    return error_set(error, blames_value ? ERROR_INVALID : ERROR_SYSTEM, "SQLite: %s",
                     sqlite3_errmsg(connection));
}

static bool command(void *connection, const char *sql, struct error *error)
{
    return sqlite3_exec(connection, sql, NULL, NULL, NULL) == SQLITE_OK || fail(connection, error);
}

static void disconnect(void *connection)
{
    sqlite3_close(connection);
}

/* The file is never created: a path that is misspelled must not look like an empty outbox. */
static void *connect_to(const char *uri, struct error *error)
{
    sqlite3 *connection;
    if (sqlite3_open_v2(path_of(uri), &connection, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
        sqlite3_busy_timeout(connection, BUSY_PATIENCE_MS) == SQLITE_OK &&
        command(connection, "PRAGMA synchronous = EXTRA", error))
        return connection;
    error_format(error, ERROR_SYSTEM, "SQLite: %s: %s", path_of(uri), sqlite3_errmsg(connection));
    disconnect(connection);
    return NULL;
}

static int bind_cell(sqlite3_stmt *statement, int place, const struct cell *cell)
{
    struct slice bytes = cell->bytes;
    int64_t integer;
    if (cell->kind == CELL_NULL)
        return sqlite3_bind_null(statement, place);
    if (cell->kind == CELL_INTEGER && slice_to_integer(bytes, &integer))
        return sqlite3_bind_int64(statement, place, integer);
    if (cell->kind == CELL_BLOB)
        return sqlite3_bind_blob64(statement, place, bytes.data, bytes.length, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, place, slice_chars(bytes), bytes.length, SQLITE_STATIC,
                               SQLITE_UTF8);
}

static void read_row(sqlite3_stmt *statement, struct query *query)
{
    static const enum cell_kind kinds[] = {[SQLITE_NULL] = CELL_NULL,
                                           [SQLITE_INTEGER] = CELL_INTEGER,
                                           [SQLITE_FLOAT] = CELL_TEXT,
                                           [SQLITE_TEXT] = CELL_TEXT,
                                           [SQLITE_BLOB] = CELL_BLOB};
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        enum cell_kind kind = kinds[sqlite3_column_type(statement, i)];
        const void *data =
            kind == CELL_BLOB ? sqlite3_column_blob(statement, i) : sqlite3_column_text(statement, i);
        query_add_result(query, kind, slice_of(data, (size_t)sqlite3_column_bytes(statement, i)));
    }
}

static bool check_in_place(sqlite3 *connection, struct error *error)
{
    int has_moved = 0;
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return !has_moved || error_set(error, ERROR_SYSTEM, "SQLite: the file has been removed or replaced");
}

static bool execute(void *connection, struct query *query)
{
    if (!check_in_place(connection, &query->error))
        return false;
    sqlite3_stmt *statement;
    int status = sqlite3_prepare_v2(connection, (const char *)query->sql.data, -1, &statement, NULL);
    for (size_t i = 0; status == SQLITE_OK && i < query->parameters.count; i++)
        status = bind_cell(statement, (int)i + 1, &query->parameters.items[i]);
    if (status == SQLITE_OK) {
        while ((status = sqlite3_step(statement)) == SQLITE_ROW && query->row_bytes < QUERY_BYTES)
            read_row(statement, query);
    }
    query->is_cut = status == SQLITE_ROW;
    query->changes = (uint64_t)sqlite3_changes64(connection);
    bool ok = status == SQLITE_DONE || query->is_cut || fail(connection, &query->error);
    sqlite3_finalize(statement);
    return ok;
}

const struct driver sqlite_driver = {
    .quote = '`', /* in double quotes, the name of a missing column would be taken for a string */
    .begin = "BEGIN IMMEDIATE",
    .check = check,
    .connect = connect_to,
    .disconnect = disconnect,
    .command = command,
    .execute = execute,
};
