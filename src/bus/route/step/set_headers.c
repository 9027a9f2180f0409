/* set_headers: adds or replaces headers, and removes those that are given as null. */
#include "base/memory.h"
#include "bus/route/step/step.h"
#include "core/message/json_fields.h"

enum { SCRATCH_KEPT = 16 * KiB };

struct set_headers {
    struct step step;
    const json_t *settings;
    struct buffer added, scratch; /* fields */
};

static void close_set_headers(struct step *step)
{
    struct set_headers *set = container_of(step, struct set_headers, step);
    buffer_free(&set->added);
    buffer_free(&set->scratch);
    free(set);
}

static struct step *open_set_headers(const json_t *settings, struct error *error)
{
    if (!json_is_object(settings)) {
        json_refuse("it", settings, "an object of names and values", error);
        return NULL;
    }
    struct set_headers *set = memory_new(struct set_headers);
    set->settings = settings;
    if (!json_to_fields(settings, &set->scratch, error)) {
        close_set_headers(&set->step);
        return NULL;
    }
    struct input in = input_of(buffer_slice(&set->scratch));
    for (struct field field; fields_next(&in, &field);) {
        if (field.kind != FIELD_VOID)
            fields_put_field(&set->added, &field);
    }
    return &set->step;
}

static bool apply_set_headers(struct step *step, struct message *message, struct messages *out,
                              struct error *error)
{
    struct set_headers *set = container_of(step, struct set_headers, step);
    struct properties properties;
    properties_decode(message_properties(message), &properties);
    set->scratch.length = 0;
    struct input in = input_of(properties.values[PROPERTY_HEADERS]);
    for (struct field field; fields_next(&in, &field);) {
        if (!json_object_getn(set->settings, slice_chars(field.name), field.name.length))
            fields_put_field(&set->scratch, &field);
    }
    buffer_append(&set->scratch, buffer_slice(&set->added));
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&set->scratch));
    bool emitted = step_emit(message, &properties, message_body(message), out, error);
    if (set->scratch.capacity > SCRATCH_KEPT)
        buffer_free(&set->scratch);
    return emitted;
}

const struct step_type set_headers_step = {"set_headers", open_set_headers, apply_set_headers,
                                           .close = close_set_headers};
