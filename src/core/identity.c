#include "core/identity.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/parameter.h"
#include "core/table.h"

static const struct slice key = SLICE_INIT("identity"); /* and the name of its table */

static const struct row *find_row(const struct broker *broker)
{
    const struct table *table = map_find(&broker->tables, key, struct table, name);
    return table ? table_get(table, key) : NULL;
}

void identity_establish(struct broker *broker)
{
    if (find_row(broker))
        return;
    char text[32];
    snprintf(text, sizeof text, "headrace-%012" PRIx64, random_next(broker->random) >> 16);
    table_put(table_open(broker, key),
              &(struct row_draft){key, slice_of_string(text), NEVER, .durable = true});
}

struct slice identity_of(const struct broker *broker)
{
    const struct row *row = find_row(broker);
    return row ? row_value(row) : SLICE("headrace");
}

struct slice identity_name(struct broker *broker)
{
    enum { NAME_LENGTH_MAX = 255 };
    const struct parameter *parameter =
        parameter_find(broker, &(struct parameter_address){.name = SLICE("cluster_name")});
    struct slice json = parameter ? parameter->value : SLICE("");
    bool is_text = json.length > 2 && json.length <= NAME_LENGTH_MAX + 2 && json.data[0] == '"';
    return is_text ? slice_of(json.data + 1, json.length - 2) : identity_of(broker);
}
