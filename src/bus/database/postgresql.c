#include <libpq-fe.h>

#include "bus/database/driver.h"

enum { BYTEA_TYPE = 17, FORMAT_TEXT = 0, FORMAT_BINARY = 1 };

static bool check(const char *uri, struct error *error)
{
    PQconninfoOption *options = PQconninfoParse(uri, NULL);
    PQconninfoFree(options);
    /* Otherwise a part of the password is taken for the host or the database, and errors would show it. */
    const char *authority = strstr(uri, "//") + 2;
    const char *last_at = memrchr(authority, '@', strcspn(authority, "?"));
    bool is_clear = !last_at || last_at == authority + strcspn(authority, "@/");
    return (options && is_clear) ||
           error_set(error, ERROR_INVALID,
                     "it must be like postgresql://user:password@host:5432/database?sslmode=require, with "
                     "only libpq's parameters, and any @, / or %% in the password percent-encoded");
}

/* libpq's sentences go on with hints, on further lines. */
static bool fail_with(const char *text, enum error_kind kind, struct error *error)
{
    return error_set(error, kind, "PostgreSQL: %.*s", (int)strcspn(text, "\n"), text);
}

/* By the class of an SQLSTATE: bad data, a constraint, a view's check, a size, or a trigger's RAISE. */
static bool blames_value(const char *state)
{
    static const char *const classes[] = {"22", "23", "44", "54", "P0"};
    for (size_t i = 0; state && i < count_of(classes); i++) {
        if (strncmp(state, classes[i], 2) == 0)
            return true;
    }
    return false;
}

static bool check_result(PGconn *connection, const PGresult *result, struct error *error)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE)
        return true;
    const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    return fail_with(
        text ? text : PQerrorMessage(connection),
        blames_value(PQresultErrorField(result, PG_DIAG_SQLSTATE)) ? ERROR_INVALID : ERROR_SYSTEM, error);
}

static bool check_and_clear(PGconn *connection, PGresult *result, struct error *error)
{
    bool ok = check_result(connection, result, error);
    PQclear(result);
    return ok;
}

static bool command(void *connection, const char *sql, struct error *error)
{
    return check_and_clear(connection, PQexec(connection, sql), error);
}

static void disconnect(void *connection)
{
    PQfinish(connection);
}

static void ignore_notice(UNUSED void *context, UNUSED const char *text)
{
}

/* Such a database holds any bytes, and one row that is no UTF-8 would fail each reading of the table. */
static bool has_no_encoding(const PGconn *connection)
{
    const char *encoding = PQparameterStatus(connection, "server_encoding");
    return encoding && strcmp(encoding, "SQL_ASCII") == 0;
}

static void *connect_to(const char *uri, struct error *error)
{
    /* The URI overrides what is before it. These make a host that has vanished an error within a minute. */
    static const char *const names[] = {
        "connect_timeout",  "keepalives_idle", "keepalives_interval", "tcp_user_timeout",
        "application_name", "dbname",          "client_encoding",     NULL};
    const char *const values[] = {"10", "20", "5", "40000", "headrace", uri, "UTF8", NULL};
    PGconn *connection = PQconnectdbParams(names, values, true);
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    if (PQstatus(connection) == CONNECTION_OK &&
        (!has_no_encoding(connection) || PQsetClientEncoding(connection, "SQL_ASCII") == 0))
        return connection;
    fail_with(PQerrorMessage(connection), ERROR_SYSTEM, error);
    disconnect(connection);
    return NULL;
}

/* Each parameter goes as the type of its column wants it: bytes as they are, and all else as text. */
static bool send_parameters(PGconn *connection, struct query *query, const PGresult *description)
{
    size_t count = query->parameters.count;
    const char **values = memory_alloc(count * sizeof *values);
    int *lengths = memory_alloc(count * sizeof *lengths);
    int *formats = memory_alloc(count * sizeof *formats);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const struct cell *cell = &query->parameters.items[i];
        values[i] = cell->kind == CELL_NULL ? NULL : slice_chars(cell->bytes);
        lengths[i] = (int)cell->bytes.length;
        formats[i] = PQparamtype(description, (int)i) == BYTEA_TYPE ? FORMAT_BINARY : FORMAT_TEXT;
        ok = formats[i] == FORMAT_BINARY || strlen(slice_chars(cell->bytes)) == cell->bytes.length ||
             fail_with("a value with a NUL byte needs a column of type bytea", ERROR_INVALID, &query->error);
    }
    ok = ok && (PQsendQueryPrepared(connection, "", (int)count, values, lengths, formats, FORMAT_TEXT) ||
                fail_with(PQerrorMessage(connection), ERROR_SYSTEM, &query->error));
    free(values);
    free(lengths);
    free(formats);
    return ok;
}

static bool send_query(PGconn *connection, struct query *query)
{
    const char *sql = (const char *)query->sql.data;
    if (!query->parameters.count)
        return PQsendQuery(connection, sql) ||
               fail_with(PQerrorMessage(connection), ERROR_SYSTEM, &query->error);
    if (!check_and_clear(connection, PQprepare(connection, "", sql, 0, NULL), &query->error))
        return false;
    PGresult *description = PQdescribePrepared(connection, "");
    bool ok = check_result(connection, description, &query->error) &&
              send_parameters(connection, query, description);
    PQclear(description);
    return ok;
}

static bool read_cell(const PGresult *row, int column, struct query *query)
{
    struct slice text = slice_of(PQgetvalue(row, 0, column), (size_t)PQgetlength(row, 0, column));
    bool is_null = PQgetisnull(row, 0, column);
    if (is_null || PQftype(row, column) != BYTEA_TYPE) {
        query_add_result(query, is_null ? CELL_NULL : CELL_TEXT, text);
        return true;
    }
    size_t length;
    uint8_t *bytes = PQunescapeBytea(text.data, &length);
    if (!bytes)
        return fail_with("out of memory", ERROR_SYSTEM, &query->error);
    query_add_result(query, CELL_BLOB, slice_of(bytes, length));
    PQfreemem(bytes);
    return true;
}

static bool take_result(PGconn *connection, PGresult *result, struct query *query)
{
    bool ok = check_result(connection, result, &query->error);
    bool is_row = PQresultStatus(result) == PGRES_SINGLE_TUPLE;
    query->is_cut |= is_row && query->row_bytes >= QUERY_BYTES;
    for (int i = 0; ok && is_row && !query->is_cut && i < PQnfields(result); i++)
        ok = read_cell(result, i, query);
    query->changes = strtoull(PQcmdTuples(result), NULL, 10);
    return ok;
}

static bool execute(void *connection, struct query *query)
{
    if (!send_query(connection, query))
        return false;
    PQsetSingleRowMode(connection);
    bool ok = true;
    for (PGresult *result; (result = PQgetResult(connection)); PQclear(result))
        ok = ok && take_result(connection, result, query);
    return ok;
}

const struct driver postgresql_driver = {
    .quote = '"',
    .numbers_parameters = true,
    .begin = "BEGIN; SELECT set_config('synchronous_commit', 'on', true) "
             "WHERE current_setting('synchronous_commit') = 'off'",
    .check = check,
    .connect = connect_to,
    .disconnect = disconnect,
    .command = command,
    .execute = execute,
};
