#include "bus/link/rabbit_settings.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"
#include "bus/link/amqp_source.h"

enum { RECONNECT_SECONDS_MAX = 24 * 60 * 60, NAME_KEPT = 224, NAME_FITS = 250 };

bool rabbit_check_choice(const json_t *object, const char *member, const char *choices, struct error *error)
{
    const json_t *value = json_member(object, member);
    struct slice rest = slice_trim(slice_of_string(choices));
    for (struct slice choice; value && rest.length;) {
        slice_cut(&rest, ' ', &choice);
        if (slice_equal(choice, json_slice(value)))
            return true;
    }
    char expected[128];
    snprintf(expected, sizeof expected, "one of:%.*s", (int)strlen(choices) - 1, choices);
    return !value || json_refuse(member, value, expected, error);
}

bool rabbit_check_link(const json_t *value, struct error *error)
{
    int64_t seconds;
    return rabbit_check_choice(value, "ack-mode", " on-confirm on-publish no-ack ", error) &&
           json_get_integer(value, "reconnect-delay", 0, RECONNECT_SECONDS_MAX, &seconds, error);
}

json_t *rabbit_far_end(const json_t *value, const char *uri, json_t **inner)
{
    int64_t seconds = -1;
    struct error unused;
    json_get_integer(value, "reconnect-delay", 0, RECONNECT_SECONDS_MAX, &seconds, &unused);
    *inner = json_pack("{sO}", "uri", json_object_get(value, uri));
    if (seconds >= 0)
        json_put(*inner, "reconnect_delay", json_sprintf("%" PRId64 "s", seconds));
    return json_pack("{so}", "amqp", *inner);
}

void rabbit_put_prefetch(json_t *inner, int64_t count)
{
    if (count)
        json_put_count(inner, "prefetch", (uint64_t)count);
}

void rabbit_fit_name(struct buffer *name)
{
    if (name->length <= NAME_FITS)
        return;
    uint64_t hash = hash_bytes(buffer_slice(name), 0);
    name->length = text_beginning(buffer_slice(name), NAME_KEPT).length;
    buffer_printf(name, " %016" PRIx64, hash);
}

void rabbit_put_status(json_t *status, const struct flow *flow, const struct error *down,
                       const struct rabbit_words *words)
{
    const char *cause = down->kind ? down->text : NULL;
    bool is_starting = true;
    if (flow) {
        struct source *source = flow_source(flow);
        struct flow_status state = flow_status(flow);
        flow_put_status(flow, status);
        json_object_del(status, "state");
        cause = state.is_down ? state.last_error : NULL;
        is_starting = source->type == &amqp_source_type && !amqp_source_is_consuming(source);
    }
    json_put_string(status, words->state, cause ? words->failed : is_starting ? "starting" : "running");
    if (cause)
        json_put_string(status, words->cause, cause);
}
