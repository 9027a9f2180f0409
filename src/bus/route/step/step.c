#include "bus/route/step/step.h"

#include "base/memory.h"
#include "core/selector/selector.h"

static const struct step_type *const types[] = {
    &filter_step, &jq_step, &set_headers_step, &xml_to_json_step, &json_to_xml_step,
};

void messages_clear(struct messages *messages)
{
    while (messages->count)
        message_release(messages->items[--messages->count]);
    messages->emitted_bytes = 0;
}

void messages_free(struct messages *messages)
{
    messages_clear(messages);
    free(messages->items);
    *messages = (struct messages){0};
}

static struct step *open_step(const json_t *item, struct error *error)
{
    if (json_object_size(item) != 1 && !json_is_string(item)) {
        error_format(
            error, ERROR_INVALID,
            "it must have one member, as in {filter: \"total > 5\"}; begin each step with its own dash");
        return NULL;
    }
    /* One that needs no settings may be its bare name. */
    const char *key = json_is_string(item) ? json_string_value(item)
                                           : json_object_iter_key(json_object_iter((json_t *)item));
    for (size_t i = 0; i < count_of(types); i++) {
        if (strcmp(key, types[i]->key) != 0)
            continue;
        struct step *step = types[i]->open(json_member(item, key), error);
        if (step)
            step->type = types[i];
        else
            error_format_prefix(error, "%s: ", key);
        return step;
    }
    error_format(error, ERROR_INVALID,
                 "'%s' is unknown; the steps are filter, jq, set_headers, xml_to_json and json_to_xml", key);
    return NULL;
}

bool steps_open(struct steps *steps, const json_t *route, struct error *error)
{
    const json_t *items = json_member(route, "steps");
    *steps = (struct steps){0};
    if (items && !json_is_array(items))
        return json_refuse("steps", items, "a list", error);
    if (json_array_size(items) > STEPS_MAX)
        return error_set(error, ERROR_INVALID, "steps: a route may have %d at most", STEPS_MAX);
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct step *step = open_step(json_array_get(items, i), error);
        if (!step)
            return error_prefix(error, "steps[%zu]: ", i);
        array_push(steps, step);
    }
    return true;
}

void steps_close(struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        steps->items[i]->type->close(steps->items[i]);
    free(steps->items);
    *steps = (struct steps){0};
}

bool step_emit(const struct message *original, const struct properties *properties, struct slice body,
               struct messages *out, struct error *error)
{
    uint8_t usual[1024];
    size_t size = properties_size(properties);
    out->emitted_bytes += size + body.length;
    if (out->count && (out->count == STEP_PARTS_MAX || out->emitted_bytes > STEP_PARTS_BYTES_MAX))
        return error_set(error, ERROR_LIMIT, "the message has become more than %d parts or %zu MiB",
                         STEP_PARTS_MAX, STEP_PARTS_BYTES_MAX / MiB);
    uint8_t *encoded = size <= sizeof usual ? usual : memory_alloc(size);
    properties_put(encoded, properties);
    struct message_parts parts = {message_exchange(original), message_key(original),
                                  original->flags & MESSAGE_SLASHED_KEY, slice_of(encoded, size),
                                  .body = body};
    struct message *message = message_create(original->pool, &parts, error);
    if (encoded != usual)
        free(encoded);
    if (!message)
        return false;
    /* A sink outside may need an id that stays the same when the message is sent again. */
    message->epoch = original->epoch;
    message->serial = original->serial;
    message->flags |= original->flags & (MESSAGE_EXACTLY_ONCE | MESSAGE_TEXT_BODY);
    array_push(out, message);
    return true;
}

bool step_emit_as(const struct message *original, struct slice content_type, struct slice body,
                  struct messages *out, struct error *error)
{
    struct properties properties;
    properties_decode(message_properties(original), &properties);
    properties_set(&properties, PROPERTY_CONTENT_TYPE, content_type);
    properties_remove(&properties, PROPERTY_CONTENT_ENCODING);
    return step_emit(original, &properties, body, out, error);
}

bool step_check_size(const struct message *message, size_t limit, struct error *error)
{
    return message->body_length <= limit ||
           error_set(error, ERROR_LIMIT, "the body takes %u bytes, and this step reads %zu MiB at most",
                     message->body_length, limit / MiB);
}

bool step_select(const struct selector *selector, struct subject *subject, bool *matches, struct error *error)
{
    *matches = selector_matches_subject(selector, subject);
    if (*matches || !subject->body_parsed || subject->body)
        return true;
    return step_check_size(subject->message, SUBJECT_JSON_MAX, error) &&
           error_set(error, ERROR_INVALID, "the selector looks into the body, which is not JSON");
}
