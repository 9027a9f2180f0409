#include "bus/route/endpoint.h"

#include "bus/database/inbox.h"
#include "bus/database/outbox.h"
#include "bus/link/amqp_sink.h"
#include "bus/link/amqp_source.h"
#include "bus/link/webhook.h"
#include "bus/route/queue_source.h"

static const struct source_type *const source_types[] = {
    &queue_source_type,
    &outbox_source_type,
    &amqp_source_type,
    NULL,
};

static const struct sink_type *const sink_types[] = {
    &inbox_sink_type,
    &amqp_sink_type,
    &webhook_sink_type,
    NULL,
};

static void refuse(struct buffer *keys, struct error *error)
{
    error_format(error, ERROR_INVALID, "it must have one of the members %.*s",
                 SLICE_ARGS(buffer_slice(keys)));
    buffer_free(keys);
}

/* The last that fits is taken, since another type may have a member "queue" too. */
const struct source_type *source_type_of(const json_t *settings, struct error *error)
{
    const struct source_type *found = NULL;
    for (const struct source_type *const *type = source_types; *type; type++) {
        if (json_member(settings, (*type)->key))
            found = *type;
    }
    if (found)
        return found;
    struct buffer keys = {0};
    for (const struct source_type *const *type = source_types; *type; type++)
        buffer_printf(&keys, "%s%s", keys.length ? ", " : "", (*type)->key);
    refuse(&keys, error);
    return NULL;
}

const struct sink_type *sink_type_of(const json_t *settings, struct error *error)
{
    for (const struct sink_type *const *type = sink_types; *type; type++) {
        if (json_member(settings, (*type)->key))
            return *type;
    }
    struct buffer keys = {0};
    buffer_printf(&keys, "queue, exchange");
    for (const struct sink_type *const *type = sink_types; *type; type++)
        buffer_printf(&keys, ", %s", (*type)->key);
    refuse(&keys, error);
    return NULL;
}
