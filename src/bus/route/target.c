#include "bus/route/target.h"

#include "bus/route/step/step.h"
#include "core/selector/selector.h"

static bool read_condition(struct target *target, const json_t *item, struct error *error)
{
    struct slice when = {0};
    if (!json_get_text(item, "when", &when, error) ||
        !json_get_boolean(item, "otherwise", &target->otherwise, error))
        return false;
    if (!when.data)
        return true;
    if (target->otherwise)
        return error_set(error, ERROR_INVALID, "give when or otherwise, not both");
    target->when = selector_compile(when, error);
    return target->when || error_prefix(error, "when: ");
}

static bool read_target(struct target *target, const json_t *item, bool is_own, struct needs *needs,
                        struct error *error)
{
    list_init(&target->parcels);
    if (!json_is_object(item))
        return json_refuse("it", item, "an object, as in {queue: jobs}", error);
    if (!read_condition(target, item, error))
        return false;
    target->settings = json_copy((json_t *)item);
    json_object_del(target->settings, "when");
    json_object_del(target->settings, "otherwise");
    target->type = sink_type_of(target->settings, error);
    if (target->type)
        return target->type->check(target->settings, needs, error);
    if ((!is_own && !local_sink_is_named(item)) ||
        !local_sink_read(&target->local, target->settings, is_own, error))
        return false;
    local_sink_note_needs(&target->local, needs);
    return true;
}

bool targets_read(struct targets *targets, const json_t *route, bool is_own, struct needs *needs,
                  struct error *error)
{
    const json_t *to = json_member(route, "to");
    size_t count = json_is_array(to) ? json_array_size(to) : 1;
    *targets = (struct targets){0};
    if (!to)
        return json_refuse("to", NULL, "a sink, as in {queue: jobs}, or a list of them", error);
    if (!count || count > TARGETS_MAX)
        return error_set(error, ERROR_INVALID, "to: the list must have from 1 to %d sinks", TARGETS_MAX);
    targets->items = memory_zeroed(count * sizeof *targets->items);
    targets->count = count;
    if (!json_is_array(to))
        return read_target(targets->items, to, is_own, needs, error) || error_prefix(error, "to: ");
    for (size_t i = 0; i < count; i++) {
        if (!read_target(&targets->items[i], json_array_get(to, i), is_own, needs, error))
            return error_prefix(error, "to[%zu]: ", i);
    }
    return true;
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        struct target *target = &targets->items[i];
        if (target->sink)
            target->type->close(target->sink);
        local_sink_close(&target->local);
        selector_free(target->when);
        json_decref(target->settings);
    }
    free(targets->items);
    *targets = (struct targets){0};
}

bool targets_choose(const struct targets *targets, const struct message *message, uint64_t *chosen,
                    struct error *error)
{
    struct subject subject = {.message = message};
    uint64_t always = 0;
    uint64_t matching = 0;
    uint64_t otherwise = 0;
    bool readable = true;
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = &targets->items[i];
        bool matches = false;
        if (target->when)
            readable &= step_select(target->when, &subject, &matches, error);
        else
            *(target->otherwise ? &otherwise : &always) |= UINT64_C(1) << i;
        matching |= (uint64_t)matches << i;
    }
    subject_free(&subject);
    *chosen = always | (matching ? matching : otherwise);
    if (*chosen)
        return true;
    return readable
               ? error_set(error, ERROR_NOT_FOUND,
                           "to: no when matches the message; add a sink with otherwise: true, or a filter")
               : error_prefix(error, "to: ");
}
