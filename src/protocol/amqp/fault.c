#include "protocol/amqp/fault.h"

#include <stdio.h>

#include "protocol/amqp/frame.h"

enum amqp_code amqp_fault_code(const struct amqp_fault *fault)
{
    if (fault->code != AMQP_CODE_FROM_KIND)
        return fault->code;
    switch (fault->error.kind) {
    case ERROR_INVALID:
    case ERROR_CONFLICT:
    case ERROR_LIMIT:
    case ERROR_DAMAGED:
        return AMQP_PRECONDITION_FAILED;
    case ERROR_NOT_FOUND:
        return AMQP_NOT_FOUND;
    case ERROR_DENIED:
        return AMQP_ACCESS_REFUSED;
    case ERROR_LOCKED:
        return AMQP_RESOURCE_LOCKED;
    case ERROR_DISK_FULL:
        return AMQP_RESOURCE_ERROR;
    case ERROR_NONE:
    case ERROR_SYSTEM:
        break;
    }
    return AMQP_INTERNAL_ERROR;
}

bool amqp_fault_ends_connection(const struct amqp_fault *fault)
{
    enum amqp_code code = amqp_fault_code(fault);
    return code < AMQP_ACCESS_REFUSED || code > AMQP_PRECONDITION_FAILED;
}

const char *amqp_fault_name(const struct amqp_fault *fault)
{
    static const struct {
        enum amqp_code code;
        const char *name;
    } names[] = {
        {AMQP_CONNECTION_FORCED, "CONNECTION_FORCED"},
        {AMQP_ACCESS_REFUSED, "ACCESS_REFUSED"},
        {AMQP_NOT_FOUND, "NOT_FOUND"},
        {AMQP_RESOURCE_LOCKED, "RESOURCE_LOCKED"},
        {AMQP_PRECONDITION_FAILED, "PRECONDITION_FAILED"},
        {AMQP_FRAME_ERROR, "FRAME_ERROR"},
        {AMQP_SYNTAX_ERROR, "SYNTAX_ERROR"},
        {AMQP_COMMAND_INVALID, "COMMAND_INVALID"},
        {AMQP_CHANNEL_ERROR, "CHANNEL_ERROR"},
        {AMQP_UNEXPECTED_FRAME, "UNEXPECTED_FRAME"},
        {AMQP_RESOURCE_ERROR, "RESOURCE_ERROR"},
        {AMQP_NOT_ALLOWED, "NOT_ALLOWED"},
        {AMQP_NOT_IMPLEMENTED, "NOT_IMPLEMENTED"},
    };
    for (size_t i = 0; i < count_of(names); i++) {
        if (names[i].code == amqp_fault_code(fault))
            return names[i].name;
    }
    return "INTERNAL_ERROR";
}

uint8_t *amqp_fault_put(uint8_t *to, const struct amqp_fault *fault)
{
    char text[sizeof fault->error.text + 32];
    snprintf(text, sizeof text, "%s - %s", amqp_fault_name(fault), fault->error.text);
    text_mend(text, strlen(text));
    to = put_be16(to, amqp_fault_code(fault));
    to = amqp_put_string(to, amqp_shorten(slice_of_string(text)));
    return put_be32(to, fault->method);
}
