#include "bus/database/layout.h"

enum { NAME_LENGTH_MAX = 255 };

const struct part_description parts[PART_COUNT] = {
    [PART_ID] = {"id", PROPERTY_MESSAGE_ID},
    [PART_BODY] = {"body", PROPERTY_COUNT},
    [PART_KEY] = {"routing_key", PROPERTY_COUNT},
    [PART_HEADERS] = {"headers", PROPERTY_HEADERS},
    [PART_TYPE] = {"type", PROPERTY_TYPE},
    [PART_CONTENT_TYPE] = {"content_type", PROPERTY_CONTENT_TYPE},
    [PART_CORRELATION_ID] = {"correlation_id", PROPERTY_CORRELATION_ID},
};

static bool has_nul(struct slice text)
{
    return memchr(slice_chars(text), 0, text.length) != NULL;
}

bool layout_get_name(const json_t *object, const char *member, struct slice *name, struct error *error)
{
    if (!json_get_text(object, member, name, error))
        return false;
    return !name->data || (name->length && name->length <= NAME_LENGTH_MAX && !has_nul(*name)) ||
           error_set(error, ERROR_INVALID, "'%s' must be a name of 1 to %d bytes, without NUL", member,
                     NAME_LENGTH_MAX);
}

static bool read_uri(struct layout *layout, const json_t *settings, struct error *error)
{
    if (!json_require_text(settings, "uri", &layout->uri, error))
        return false;
    layout->driver = has_nul(layout->uri) ? NULL : driver_for(layout->uri);
    if (!layout->driver)
        return error_set(error, ERROR_INVALID, "uri: it must begin with postgresql:// or " SQLITE_SCHEME);
    return layout->driver->check(slice_chars(layout->uri), error) || error_prefix(error, "uri: ");
}

static bool read_table(struct layout *layout, const json_t *settings, const char *key, struct error *error)
{
    struct slice rest;
    if (!json_require_text(settings, key, &rest, error) || !layout_get_name(settings, key, &rest, error))
        return false;
    if (!slice_cut(&rest, '.', &layout->table))
        return true;
    layout->schema = layout->table;
    layout->table = rest;
    return (layout->schema.length && layout->table.length) ||
           error_set(error, ERROR_INVALID, "'%s' must be a table, or a schema and a table with a dot between",
                     key);
}

static bool read_columns(struct layout *layout, const json_t *columns, struct error *error)
{
    if (columns &&
        !json_check_members(columns, " id body routing_key headers type content_type correlation_id ", error))
        return false;
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct slice name = part <= PART_BODY ? slice_of_string(parts[part].name) : (struct slice){0};
        if (!layout_get_name(columns, parts[part].name, &name, error))
            return false;
        if (name.data)
            layout->columns[layout->column_count++] = (struct column){part, name};
    }
    return true;
}

bool layout_read(struct layout *layout, const json_t *settings, const char *key, struct error *error)
{
    *layout = (struct layout){0};
    return read_table(layout, settings, key, error) && read_uri(layout, settings, error) &&
           (read_columns(layout, json_member(settings, "columns"), error) ||
            error_prefix(error, "columns: "));
}

struct query *layout_new_query(const struct layout *layout)
{
    struct query *query = memory_new(struct query);
    query->driver = layout->driver;
    return query;
}

void layout_put_name(struct query *query, const char *before, struct slice name)
{
    uint8_t quote = (uint8_t)query->driver->quote;
    buffer_printf(&query->sql, "%s%c", before, quote);
    for (size_t i = 0; i < name.length; i++) {
        if (name.data[i] == quote)
            buffer_u8(&query->sql, name.data[i]);
        buffer_u8(&query->sql, name.data[i]);
    }
    buffer_printf(&query->sql, "%c", quote);
}

void layout_put_table(struct query *query, const char *before, const struct layout *layout)
{
    if (layout->schema.length)
        layout_put_name(query, before, layout->schema);
    layout_put_name(query, layout->schema.length ? "." : before, layout->table);
}

void layout_put_columns(struct query *query, const char *before, const struct layout *layout)
{
    for (size_t i = 0; i < layout->column_count; i++)
        layout_put_name(query, i ? ", " : before, layout->columns[i].name);
}
