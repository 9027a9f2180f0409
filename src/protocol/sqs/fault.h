/* The errors that SQS answers with. */
#pragma once

#include "base/error.h"

enum sqs_code {
    SQS_ACCESS_DENIED,
    SQS_BATCH_IDS_NOT_DISTINCT,
    SQS_BATCH_TOO_LONG,
    SQS_EMPTY_BATCH,
    SQS_INCOMPLETE_SIGNATURE,
    SQS_INTERNAL_ERROR,
    SQS_INVALID_ACTION,
    SQS_INVALID_ATTRIBUTE_NAME,
    SQS_INVALID_ATTRIBUTE_VALUE,
    SQS_INVALID_BATCH_ID,
    SQS_INVALID_CONTENTS,
    SQS_INVALID_RECEIPT,
    SQS_INVALID_VALUE,
    SQS_MALFORMED_JSON,
    SQS_MALFORMED_QUERY,
    SQS_MISSING_ACTION,
    SQS_MISSING_PARAMETER,
    SQS_MISSING_SIGNATURE,
    SQS_NO_QUEUE,
    SQS_NO_RESOURCE,
    SQS_OVER_LIMIT,
    SQS_QUEUE_EXISTS,
    SQS_THROTTLED,
    SQS_TOO_MANY_ENTRIES,
    SQS_UNAVAILABLE,
    SQS_UNKNOWN_KEY,
    SQS_UNSUPPORTED,
    SQS_WRONG_SIGNATURE,
    SQS_CODE_COUNT,
};

struct sqs_code_description {
    const char *query; /* its Code in the Query protocol, by which SDKs know it in both */
    const char *type;  /* its __type in JSON */
    int status;
};

extern const struct sqs_code_description sqs_codes[SQS_CODE_COUNT];

struct sqs_fault {
    enum sqs_code code;
    struct error error; /* its sentence; hand it to the core, and then call sqs_fault_from_core */
};

/* These fill it in and are false. */
#define sqs_fail(fault, which, ...)                                                                          \
    ((fault)->code = (which), error_set(&(fault)->error, ERROR_INVALID, __VA_ARGS__))

#define sqs_fail_missing(fault, name)                                                                        \
    sqs_fail(fault, SQS_MISSING_PARAMETER, "The request must contain the parameter %s.", name)

#define sqs_fail_value(fault, name, value, reason)                                                           \
    sqs_fail(fault, SQS_INVALID_VALUE, "Value %.*s for parameter %s is invalid. Reason: %s",                 \
             (int)min_u64((value).length, 256), slice_chars(value), name, reason)

/* Chooses the code for an error that the core has made. */
void sqs_fault_from_core(struct sqs_fault *fault);

static inline bool sqs_fail_as_core(struct sqs_fault *fault)
{
    sqs_fault_from_core(fault);
    return false;
}

/* Whether sending the same again would be of no use. */
static inline bool sqs_blames_sender(enum sqs_code code)
{
    return sqs_codes[code].status < 500 && code != SQS_THROTTLED;
}

static inline const char *sqs_culprit(enum sqs_code code)
{
    return sqs_codes[code].status < 500 ? "Sender" : "Receiver";
}
