/* SUBSCRIBE and UNSUBSCRIBE. A packet is checked as a whole, and then each filter is answered by itself. */
#include "protocol/mqtt/mapping.h"
#include "protocol/mqtt/sending.h"

#define SHARE_PREFIX "$share/"

enum {
    OPTION_QOS = 3,
    OPTION_NO_LOCAL = 1 << 2,
    OPTION_RETAIN_AS_PUBLISHED = 1 << 3,
    OPTION_RETAIN_HANDLING_SHIFT = 4,
    OPTIONS_KNOWN = 0x3F,
};

struct filter {
    struct slice name;
    uint8_t options; /* 0 in UNSUBSCRIBE */
};

static struct filter read_filter(struct input *in, enum mqtt_type type)
{
    struct filter filter = {.name = mqtt_read_text(in)};
    filter.options = type == MQTT_SUBSCRIBE ? input_u8(in) : 0;
    return filter;
}

static bool check_options(enum mqtt_version version, struct filter filter, struct mqtt_fault *fault)
{
    if (filter.options & ~(version == MQTT_5 ? OPTIONS_KNOWN : OPTION_QOS))
        return mqtt_fail(fault, MQTT_MALFORMED, "SUBSCRIBE has reserved options set");
    if ((filter.options & OPTION_QOS) > 2 || filter.options >> OPTION_RETAIN_HANDLING_SHIFT > RETAINED_NEVER)
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "QoS and Retain Handling must each be 0, 1 or 2");
    if (filter.options & OPTION_NO_LOCAL && slice_starts_with(filter.name, SLICE(SHARE_PREFIX)))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "a shared subscription cannot be No Local");
    return true;
}

static bool check_filters(enum mqtt_version version, enum mqtt_type type, struct input in,
                          struct mqtt_fault *fault)
{
    if (input_finished(&in))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "%s has no filter", mqtt_type_name(type));
    while (in.left) {
        if (!check_options(version, read_filter(&in, type), fault))
            return false;
    }
    return input_ok(&in) || mqtt_fail_malformed(fault, type);
}

static bool is_pattern(struct slice pattern)
{
    if (!pattern.length)
        return false;
    for (bool more = true; more;) {
        struct slice level;
        more = slice_cut(&pattern, '/', &level);
        if (level.length && !mqtt_is_topic(level) && !slice_is(level, "+") && (more || !slice_is(level, "#")))
            return false;
    }
    return true;
}

/* Fills in `kind` and `filter` from `name`. */
static bool parse_name(struct subscription_request *request, struct mqtt_fault *fault)
{
    request->filter = request->name;
    if (slice_starts_with(request->name, SLICE(MQTT_QUEUE_PREFIX))) {
        request->kind = SUBSCRIPTION_QUEUE;
        request->filter = slice_after(request->name, strlen(MQTT_QUEUE_PREFIX));
        return mqtt_is_topic(request->filter) ||
               mqtt_fail(fault, MQTT_BAD_FILTER,
                         "a queue's name, without wildcards, must follow " MQTT_QUEUE_PREFIX);
    }
    if (slice_starts_with(request->name, SLICE(SHARE_PREFIX))) {
        struct slice group;
        request->kind = SUBSCRIPTION_SHARED;
        request->filter = slice_after(request->name, strlen(SHARE_PREFIX));
        if (!slice_cut(&request->filter, '/', &group) || !mqtt_is_topic(group))
            return mqtt_fail(fault, MQTT_BAD_FILTER, "a shared subscription is " SHARE_PREFIX "GROUP/FILTER");
    }
    return is_pattern(request->filter) ||
           mqtt_fail(fault, MQTT_BAD_FILTER,
                     "a filter may not be empty, a wildcard must be a whole level, and # must be the last");
}

/* Both give the filter's code for the reply. */
static uint8_t subscribe(struct mqtt_connection *mqtt, struct filter filter, uint32_t identifier,
                         struct mqtt_fault *fault)
{
    struct subscription_request request = {
        .name = filter.name,
        .identifier = identifier,
        .qos = filter.options & OPTION_QOS,
        .no_local = filter.options & OPTION_NO_LOCAL,
        .keeps_retain_flag = filter.options & OPTION_RETAIN_AS_PUBLISHED,
    };
    enum retained_wish wish = (enum retained_wish)(filter.options >> OPTION_RETAIN_HANDLING_SHIFT);
    if (parse_name(&request, fault) && session_subscribe(mqtt_session(mqtt), &request, wish, &fault->error))
        return request.qos;
    return mqtt->version == MQTT_5 ? mqtt_fault_reason(fault) : MQTT_FAILURE;
}

static uint8_t unsubscribe(struct mqtt_connection *mqtt, struct filter filter, struct mqtt_fault *fault)
{
    if (session_unsubscribe(mqtt_session(mqtt), filter.name, &fault->error))
        return MQTT_SUCCESS;
    return fault->error.kind == ERROR_NOT_FOUND ? MQTT_NO_SUBSCRIPTION : mqtt_fault_reason(fault);
}

/* Writes a code for each filter. False if any is a failure, with the first in `refusal`. */
static bool apply_filters(struct mqtt_connection *mqtt, enum mqtt_type type, struct input in,
                          uint32_t identifier, struct buffer *codes, struct mqtt_fault *refusal)
{
    bool all_granted = true;
    while (in.left) {
        struct filter filter = read_filter(&in, type);
        struct mqtt_fault fault;
        fault.reason = MQTT_SUCCESS;
        uint8_t code = type == MQTT_SUBSCRIBE ? subscribe(mqtt, filter, identifier, &fault)
                                              : unsubscribe(mqtt, filter, &fault);
        buffer_u8(codes, code);
        if (code >= MQTT_FAILURE && all_granted) {
            all_granted = false;
            *refusal = fault;
            error_format_prefix(&refusal->error, "%s '%.*s': ", mqtt_type_name(type),
                                (int)min_u64(filter.name.length, 256), slice_chars(filter.name));
        }
    }
    return all_granted;
}

bool mqtt_handle_filters(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                         struct mqtt_fault *fault)
{
    bool subscribes = packet->type == MQTT_SUBSCRIBE;
    struct input in = input_of(packet->body);
    struct mqtt_properties properties;
    uint16_t id = input_be16(&in);
    if (!mqtt_read_properties(&in, mqtt->version, packet->type, &properties, fault) ||
        !check_filters(mqtt->version, packet->type, in, fault))
        return false;
    if (!id)
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "%s has the packet id 0", mqtt_type_name(packet->type));

    struct buffer codes = {0};
    bool all_granted = apply_filters(mqtt, packet->type, in,
                                     mqtt_number(&properties, MQTT_SUBSCRIPTION_ID, 0), &codes, fault);
    bool has_codes = subscribes || mqtt->version == MQTT_5;
    bool can_answer = all_granted || (has_codes && mqtt->version > MQTT_3_1);
    if (can_answer) {
        if (!all_granted)
            connection_log(mqtt->connection, LOG_WARNING, "refused %s", fault->error.text);
        connection_await(mqtt->connection, session_barrier(mqtt_session(mqtt)));
        mqtt_send_reply(mqtt, &(struct mqtt_reply){
                                  .type = subscribes ? MQTT_SUBACK : MQTT_UNSUBACK,
                                  .before = slice_of(packet->body.data, sizeof id),
                                  .after = has_codes ? buffer_slice(&codes) : (struct slice){0},
                                  .reason = all_granted ? NULL : fault->error.text,
                              });
    }
    buffer_free(&codes);
    return can_answer;
}
