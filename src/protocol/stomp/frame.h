/* The head of a frame that a client sends.
 *
 *     COMMAND
 *     name:value      any number of these; of two with one name, the first counts
 *                     an empty line
 *     body NUL        as long as content-length says, or else up to the first NUL
 *
 * A line ends in LF or CR LF. From 1.1 on, names and values have the escapes \\, \c, \n and \r. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"

enum { STOMP_HEAD_MAX = 128 * KiB, STOMP_HEADERS_MAX = 1000 };

enum stomp_version { STOMP_1_0, STOMP_1_1, STOMP_1_2 };

enum stomp_command {
    STOMP_SEND,
    STOMP_ACK,
    STOMP_NACK,
    STOMP_BEGIN,
    STOMP_COMMIT,
    STOMP_ABORT,
    STOMP_SUBSCRIBE,
    STOMP_UNSUBSCRIBE,
    STOMP_DISCONNECT,
    STOMP_CONNECT,
    STOMP_STOMP,
    STOMP_COMMAND_COUNT,
};

/* The names that mean something in a SEND or a MESSAGE. */
enum stomp_name {
    /* Only the broker writes these in a MESSAGE. */
    STOMP_DESTINATION,
    STOMP_CONTENT_LENGTH,
    STOMP_RECEIPT,
    STOMP_TRANSACTION,
    STOMP_MESSAGE_ID,
    STOMP_SUBSCRIPTION,
    STOMP_ACK_ID,
    STOMP_REDELIVERED,
    STOMP_PERSISTENT,
    STOMP_USER_ID,
    STOMP_RESERVED_COUNT,
    /* These stand for properties, as do the last two above. */
    STOMP_CONTENT_TYPE = STOMP_RESERVED_COUNT,
    STOMP_CONTENT_ENCODING,
    STOMP_PRIORITY,
    STOMP_CORRELATION_ID,
    STOMP_REPLY_TO,
    STOMP_EXPIRATION,
    STOMP_AMQP_MESSAGE_ID,
    STOMP_TIMESTAMP,
    STOMP_TYPE,
    STOMP_APP_ID,
    STOMP_OTHER_NAME,
};

extern const struct slice stomp_names[STOMP_OTHER_NAME];

enum stomp_name stomp_name_of(struct slice name);

struct stomp_header {
    struct slice name, value;
};

/* Zeroed, it is ready, and it serves for one frame after another. Its slices point into the input or into
 * itself. A value that is absent has no data. */
struct stomp_frame {
    enum stomp_command command;
    struct slice head; /* as it was on the wire */
    struct slice known[STOMP_OTHER_NAME];
    ARRAY_OF(struct stomp_header) others; /* in order, each name once */
    struct buffer unescaped;
    struct buffer scratch;   /* for whoever handles it */
    struct message *message; /* what a SEND publishes; the frame does not own it */
};

void stomp_frame_free(struct stomp_frame *frame);

enum stomp_head_status { STOMP_HEAD_WHOLE, STOMP_HEAD_PARTIAL, STOMP_HEAD_BAD };

/* Reads the head that `bytes` begin with. The first `searched` of them were found to be partial before, so a
 * head that comes in small pieces is not read again for each. */
enum stomp_head_status stomp_frame_read(struct stomp_frame *frame, struct slice bytes, size_t searched,
                                        enum stomp_version version, struct error *error);

const char *stomp_command_name(enum stomp_command command);

/* The value of a header that is no `enum stomp_name`. */
struct slice stomp_frame_find(const struct stomp_frame *frame, const char *name);

/* Fails if `value`, which is that of the header `name`, is absent. */
bool stomp_frame_require(const struct stomp_frame *frame, struct slice value, const char *name,
                         struct error *error);

/* Both read the value of the header `name`, and leave the result alone if that is absent. */
bool stomp_read_number(struct slice value, const char *name, int64_t most, int64_t *number,
                       struct error *error);
bool stomp_read_flag(struct slice value, const char *name, bool *flag, struct error *error);

/* Without the spaces at either end. */
struct slice stomp_trim(struct slice text);

/* The two arguments for "%.*s" that quote a client's text in an error, cut so that the sentence fits. */
#define STOMP_QUOTE(slice) (int)min_u64((slice).length, 200), slice_chars(slice)
