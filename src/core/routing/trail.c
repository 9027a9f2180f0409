#include "core/routing/trail.h"

struct slice trail_find(struct slice fields, const char *name)
{
    struct field field;
    bool found = fields_find(fields, slice_of_string(name), &field) && field.kind == FIELD_ARRAY;
    return found ? field.bytes : (struct slice){0};
}

static bool has_text(const struct field *table, struct slice name, struct slice text)
{
    struct field field;
    return table->kind == FIELD_TABLE && fields_find(table->bytes, name, &field) &&
           field.kind == FIELD_TEXT && slice_equal(field.bytes, text);
}

bool trail_passes(struct slice trail, struct stop stop)
{
    struct input in = input_of(trail);
    for (struct field item; fields_next_item(&in, &item);) {
        if (has_text(&item, SLICE("cluster-name"), stop.broker) &&
            has_text(&item, SLICE("vhost"), stop.vhost))
            return true;
    }
    return false;
}

bool trail_may_lead_to(struct slice trail, struct stop next, int64_t max_hops)
{
    struct input in = input_of(trail);
    int64_t hops = 0;
    for (struct field item; fields_next_item(&in, &item);)
        hops++;
    return hops < max_hops && !trail_passes(trail, next);
}

void trail_put_stop(struct buffer *out, struct stop stop)
{
    fields_add_text(out, "cluster-name", stop.broker);
    fields_add_text(out, "vhost", stop.vhost);
}

void trail_extend(struct buffer *out, struct slice fields, const char *name, struct slice stop)
{
    fields_put_all_but(out, fields, slice_of_string(name));
    fields_put_name(out, slice_of_string(name));
    size_t array = fields_begin_array(out);
    size_t table = fields_begin_table(out);
    buffer_append(out, stop);
    fields_end(out, table);
    buffer_append(out, trail_find(fields, name));
    fields_end(out, array);
}
