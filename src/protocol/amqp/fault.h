/* Why a frame was refused. Whatever handles one fills in a fault and returns false; then, in one place, the
 * channel or the connection is closed. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum amqp_code {
    AMQP_CODE_FROM_KIND = 0,
    AMQP_NO_ROUTE = 312,
    AMQP_CONNECTION_FORCED = 320,
    AMQP_ACCESS_REFUSED = 403,
    AMQP_NOT_FOUND = 404,
    AMQP_RESOURCE_LOCKED = 405,
    AMQP_PRECONDITION_FAILED = 406,
    AMQP_FRAME_ERROR = 501,
    AMQP_SYNTAX_ERROR = 502,
    AMQP_COMMAND_INVALID = 503,
    AMQP_CHANNEL_ERROR = 504,
    AMQP_UNEXPECTED_FRAME = 505,
    AMQP_RESOURCE_ERROR = 506,
    AMQP_NOT_ALLOWED = 530,
    AMQP_NOT_IMPLEMENTED = 540,
    AMQP_INTERNAL_ERROR = 541,
};

/* Give `error` to the core as it is: with no code, its kind chooses one. */
struct amqp_fault {
    enum amqp_code code;
    uint32_t method; /* the one that is to blame, or 0 */
    struct error error;
};

/* Fills in the fault and is false. */
#define amqp_fail(fault, reply_code, ...)                                                                    \
    ((fault)->code = (reply_code), error_set(&(fault)->error, ERROR_INVALID, __VA_ARGS__))

enum amqp_code amqp_fault_code(const struct amqp_fault *fault);

/* If not, it ends only its channel. */
bool amqp_fault_ends_connection(const struct amqp_fault *fault);

/* The name of the code, as in NOT_FOUND. */
const char *amqp_fault_name(const struct amqp_fault *fault);

/* Writes the arguments of channel.close or connection.close, and returns the address after them. */
uint8_t *amqp_fault_put(uint8_t *to, const struct amqp_fault *fault);
