/* Where an outbox or an inbox is, and which of its columns holds what. */
#pragma once

#include "base/json.h"
#include "bus/database/driver.h"
#include "core/message/properties.h"

/* Rows in one query. */
enum { BATCH_FIRST = 16, BATCH_MAX = 512 };

enum part {
    PART_ID,
    PART_BODY,
    PART_KEY,
    PART_HEADERS,
    PART_TYPE,
    PART_CONTENT_TYPE,
    PART_CORRELATION_ID,
    PART_COUNT
};

struct part_description {
    const char *name;
    enum property property; /* PROPERTY_COUNT if it is none */
};

extern const struct part_description parts[PART_COUNT];

/* It borrows from the settings. */
struct layout {
    struct slice uri;
    const struct driver *driver;
    struct slice schema, table;
    /* Those that there are, the id first and the body second. */
    struct column {
        enum part part;
        struct slice name;
    } columns[PART_COUNT];
    size_t column_count;
};

/* `key` is the member that names the table. */
bool layout_read(struct layout *layout, const json_t *settings, const char *key, struct error *error);

/* The name of a column or a table. It is left alone if the member is missing. */
bool layout_get_name(const json_t *object, const char *member, struct slice *name, struct error *error);

struct query *layout_new_query(const struct layout *layout);

/* These add `before` to the text, and then names, quoted so that they can be nothing else. */
void layout_put_name(struct query *query, const char *before, struct slice name);
void layout_put_table(struct query *query, const char *before, const struct layout *layout);
void layout_put_columns(struct query *query, const char *before, const struct layout *layout);
