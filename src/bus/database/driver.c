#include "bus/database/driver.h"

static void cells_add(cell_list *cells, enum cell_kind kind, struct slice bytes)
{
    array_push(cells, (struct cell){kind, slice_copy(bytes)});
}

static void free_cells(cell_list *cells)
{
    for (size_t i = 0; i < cells->count; i++)
        slice_free(&cells->items[i].bytes);
    free(cells->items);
}

void query_put(struct query *query, enum cell_kind kind, struct slice bytes)
{
    cells_add(&query->parameters, kind, bytes);
    if (query->driver->numbers_parameters)
        buffer_printf(&query->sql, "$%zu", query->parameters.count);
    else
        buffer_printf(&query->sql, "?");
}

void query_add_result(struct query *query, enum cell_kind kind, struct slice bytes)
{
    cells_add(&query->rows, kind, bytes);
    query->row_bytes += bytes.length;
}

void query_free(struct query *query)
{
    if (!query)
        return;
    buffer_free(&query->sql);
    free_cells(&query->parameters);
    free_cells(&query->rows);
    free(query);
}

const struct driver *driver_for(struct slice uri)
{
    static const struct {
        struct slice scheme;
        const struct driver *driver;
    } schemes[] = {
        {SLICE_INIT("postgresql://"), &postgresql_driver},
        {SLICE_INIT("postgres://"), &postgresql_driver},
        {SLICE_INIT(SQLITE_SCHEME), &sqlite_driver},
    };
    for (size_t i = 0; i < count_of(schemes); i++) {
        if (slice_starts_with(uri, schemes[i].scheme))
            return schemes[i].driver;
    }
    return NULL;
}
