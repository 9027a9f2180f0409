#include "bus/link/upstream.h"

#include "bus/link/amqp_end.h"
#include "bus/link/rabbit_settings.h"

enum { HOPS_MAX = 16, SET_MAX = 256 };

/* The last five have no effect here. */
#define SHARED_MEMBERS                                                                                       \
    " exchange max-hops prefetch-count reconnect-delay ack-mode trust-user-id expires message-ttl "          \
    "queue-type"                                                                                             \
    " resource-cleanup-mode queue consumer-tag ha-policy bind-nowait channel-use-mode "

static bool read_time(const json_t *value, const char *member, int64_t min, const char *argument,
                      struct buffer *out, struct error *error)
{
    int64_t time = -1;
    if (!json_get_integer(value, member, min, YEAR_MS * 10, &time, error))
        return false;
    if (time >= 0)
        fields_add_integer(out, argument, time);
    return true;
}

static bool read_shared(struct upstream *upstream, const json_t *value, struct error *error)
{
    struct buffer *arguments = &upstream->queue_arguments;
    struct slice type = json_slice(json_member(value, "queue-type"));
    upstream->max_hops = 1;
    upstream->keeps_queue = slice_is(json_slice(json_member(value, "resource-cleanup-mode")), "never");
    fields_add_text(arguments, "x-internal-purpose", SLICE("federation"));
    if (type.data)
        fields_add_text(arguments, "x-queue-type", type);
    return rabbit_check_link(value, error) &&
           rabbit_check_choice(value, "queue-type", " classic quorum ", error) &&
           rabbit_check_choice(value, "resource-cleanup-mode", " default never ", error) &&
           amqp_get_name(value, "exchange", &upstream->exchange, error) &&
           json_get_integer(value, "max-hops", 1, HOPS_MAX, &upstream->max_hops, error) &&
           json_get_integer(value, "prefetch-count", 0, UINT16_MAX, &upstream->prefetch, error) &&
           json_get_boolean(value, "trust-user-id", &upstream->trusts_user_id, error) &&
           read_time(value, "expires", 1, "x-expires", arguments, error) &&
           read_time(value, "message-ttl", 0, "x-message-ttl", arguments, error);
}

bool upstream_read(struct upstream *upstream, const json_t *value, struct error *error)
{
    *upstream = (struct upstream){0};
    return json_check_members(value, " uri" SHARED_MEMBERS, error) &&
           amqp_uris_read(value, "uri", &upstream->uris, error) && read_shared(upstream, value, error);
}

void upstream_free(struct upstream *upstream)
{
    amqp_uris_free(&upstream->uris);
    buffer_free(&upstream->queue_arguments);
}

bool upstream_set_check(const json_t *value, struct error *error)
{
    if (!json_is_array(value) || json_array_size(value) > SET_MAX)
        return error_set(error, ERROR_INVALID,
                         "a set must be a list of at most %d upstreams, as in [{\"upstream\": \"west\"}]",
                         SET_MAX);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *member = json_array_get(value, i);
        struct upstream trial = {0};
        struct slice name;
        bool sound = json_check_members(member, " upstream" SHARED_MEMBERS, error) &&
                     json_require_text(member, "upstream", &name, error) &&
                     read_shared(&trial, member, error);
        upstream_free(&trial);
        if (!sound)
            return error_prefix(error, "[%zu]: ", i);
    }
    return true;
}
