#include "bus/database/row.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hex.h"
#include "core/message/json_fields.h"

enum { KEPT_OF_A_BAD_CELL = 64 * KiB };

/* A message in the making. */
struct draft {
    struct message_parts parts;
    struct properties properties;
    struct buffer headers;
    char hex_id[PROPERTY_TEXT_MAX + 1];
};

static struct draft draft_of(const struct cell *row)
{
    static const uint8_t persistent = 2;
    struct draft draft = {.parts.body = row[PART_BODY].bytes};
    properties_set(&draft.properties, PROPERTY_DELIVERY_MODE, slice_of(&persistent, 1));
    return draft;
}

static struct message *create(struct draft *draft, struct broker *broker, struct error *error)
{
    struct buffer encoded = {0};
    if (draft->headers.length)
        properties_set(&draft->properties, PROPERTY_HEADERS, buffer_slice(&draft->headers));
    properties_encode(&draft->properties, &encoded);
    draft->parts.properties = buffer_slice(&encoded);
    struct message *message = message_create(&broker->pool, &draft->parts, error);
    buffer_free(&encoded);
    return message;
}

static bool read_headers(struct draft *draft, struct slice text, struct error *error)
{
    if (text.length > MESSAGE_PROPERTIES_MAX)
        return error_set(error, ERROR_LIMIT, "headers may take %d bytes at most", MESSAGE_PROPERTIES_MAX);
    if (!text.length)
        return true;
    json_t *headers = json_parse(text, error);
    bool ok = headers && (json_is_null(headers) || json_to_fields(headers, &draft->headers, error));
    json_decref(headers);
    return ok;
}

static bool read_cell(struct draft *draft, enum part part, const struct cell *cell, struct error *error)
{
    struct slice value = cell->bytes;
    if (cell->kind == CELL_NULL || part == PART_BODY)
        return true;
    if (part == PART_HEADERS)
        return read_headers(draft, value, error);
    bool in_hex = part == PART_ID && cell->kind == CELL_BLOB;
    size_t most = in_hex ? PROPERTY_TEXT_MAX / 2 : PROPERTY_TEXT_MAX;
    if (value.length > most)
        return error_set(error, ERROR_LIMIT, "it has %zu bytes, and a message's %s may have %zu at most",
                         value.length, parts[part].name, most);
    if (in_hex) {
        hex_put(draft->hex_id, value);
        value = slice_of_string(draft->hex_id);
    }
    if (part == PART_KEY)
        draft->parts.key = value;
    else
        properties_set(&draft->properties, parts[part].property, value);
    return true;
}

static struct message *convert(const struct layout *layout, const struct cell *row, struct broker *broker,
                               struct error *error)
{
    struct draft draft = draft_of(row);
    bool ok = draft.parts.body.length <= broker->options.max_message_size ||
              error_set(error, ERROR_LIMIT, "the body has %zu bytes, and max-message-size is %" PRIu64,
                        draft.parts.body.length, broker->options.max_message_size);
    for (size_t i = 0; ok && i < layout->column_count; i++)
        ok = read_cell(&draft, layout->columns[i].part, &row[i], error) ||
             error_prefix(error, "column '%.*s': ", SLICE_ARGS(layout->columns[i].name));
    struct message *message = ok ? create(&draft, broker, error) : NULL;
    buffer_free(&draft.headers);
    return message;
}

static struct message *salvage(const struct layout *layout, const struct cell *row, struct broker *broker)
{
    struct error unreported;
    struct draft draft = draft_of(row);
    read_cell(&draft, PART_ID, &row[PART_ID], &unreported);
    for (size_t i = 0; i < layout->column_count; i++) {
        if (i == PART_BODY || row[i].kind == CELL_NULL)
            continue;
        char name[32];
        snprintf(name, sizeof name, "x-outbox-%s", parts[layout->columns[i].part].name);
        fields_put_name(&draft.headers, slice_of_string(name));
        fields_put_text(&draft.headers,
                        slice_of(row[i].bytes.data, min_u64(row[i].bytes.length, KEPT_OF_A_BAD_CELL)));
    }
    struct message *message = create(&draft, broker, &unreported);
    buffer_free(&draft.headers);
    return message;
}

struct message *row_to_message(const struct layout *layout, const struct cell *row, struct broker *broker,
                               struct error *fault)
{
    fault->kind = ERROR_NONE;
    struct message *message = convert(layout, row, broker, fault);
    return message ? message : salvage(layout, row, broker);
}

/* Without data, it is NULL. */
static void put_bytes(struct query *query, struct slice bytes)
{
    query_put(query, !bytes.data ? CELL_NULL : slice_is_utf8(bytes) ? CELL_TEXT : CELL_BLOB, bytes);
}

static void put_part(struct query *query, enum part part, const struct message *message)
{
    if (part == PART_HEADERS) {
        struct buffer text = {0};
        json_write(&text, json_of_fields(message_property(message, PROPERTY_HEADERS)));
        put_bytes(query, buffer_slice(&text));
        buffer_free(&text);
    } else if (part == PART_BODY || part == PART_KEY) {
        put_bytes(query, part == PART_BODY ? message_body(message) : message_key(message));
    } else {
        put_bytes(query, message_property(message, parts[part].property));
    }
}

void row_put_message(struct query *query, const struct layout *layout, const struct message *message)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        buffer_printf(&query->sql, "%s", i ? ", " : "(");
        put_part(query, layout->columns[i].part, message);
    }
    buffer_printf(&query->sql, ")");
}
