/* A message's attributes, and what they are to other protocols.
 *
 * A String is a text header, a Binary a header of bytes and a whole Number an integer, unless its name is
 * that of a property, such as reply-to. What that would lose is in the header x-sqs-attributes, an array with
 * a name, a type and a value for each such attribute. The value is void if a header has it. */
#pragma once

#include "core/message/message.h"
#include "protocol/sqs/call.h"

enum { SQS_ATTRIBUTES_MAX = 10 };

/* Headers for what SQS tells as system attributes. The core reads the first two. */
#define HEADER_GROUP "x-group-id"
#define HEADER_DEDUP "x-dedup-id"
#define HEADER_FAIR_GROUP "x-sqs-group-id" /* of a standard queue, where a group keeps no order */
#define HEADER_SENT "x-sqs-sent"
#define HEADER_SENDER "x-sqs-sender"
#define HEADER_TRACE "x-sqs-trace"

/* With the value "base64", it marks a body that SQS could not carry as it is. */
#define ATTRIBUTE_ENCODING "x-sqs-body-encoding"

struct sqs_attribute {
    struct slice name, type;
    struct slice value; /* for a Binary, its bytes */
    size_t order;       /* among those of one message */
};

/* They borrow from the call, and from the request or the message. Free `items`. */
typedef ARRAY_OF(struct sqs_attribute) sqs_attributes_t;

static inline bool sqs_is_binary(struct slice type)
{
    return slice_starts_with(type, SLICE("Binary"));
}

/* By name, as the digest needs them. Of those with one name, only the first stays. */
void sqs_attributes_sort(sqs_attributes_t *attributes);

/* Of sorted ones. */
struct hex_digest sqs_attributes_md5(struct sqs_call *call, const sqs_attributes_t *attributes);

/* Adds to the headers and to the properties, which then borrow from the attributes. */
void sqs_attributes_to_message(const sqs_attributes_t *attributes, struct buffer *headers,
                               struct properties *properties);

/* Appends all that SQS can carry of the headers and properties, in no order. */
void sqs_attributes_of_message(struct sqs_call *call, const struct properties *properties,
                               sqs_attributes_t *attributes);

struct sequence_number {
    char text[40];
};

/* It grows with each message that is published, through restarts too. */
struct sequence_number sqs_sequence_number(uint32_t epoch, uint64_t serial);
