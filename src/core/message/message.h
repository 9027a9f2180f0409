/* A message: one allocation, shared by every queue that holds it, and immutable once it is published. */
#pragma once

#include "base/error.h"
#include "base/pool.h"
#include "core/message/fields.h"
#include "core/message/properties.h"

enum { MESSAGE_EXCHANGE_MAX = 255, MESSAGE_KEY_MAX = 65535, MESSAGE_PROPERTIES_MAX = 1 << 20 };
enum { MESSAGE_COPIES_MAX = 10000 }; /* routing keys in CC and BCC together */

/* A reply-to with this value asks for a direct reply. */
#define DIRECT_REPLY_TO "amq.rabbitmq.reply-to"

/* What the broker needs to know of a message without decoding it. These numbers are stored. */
enum message_flag {
    MESSAGE_PERSISTENT = 1 << 0,
    MESSAGE_SLASHED_KEY = 1 << 1, /* the levels of its key are separated by '/', not '.' */
    MESSAGE_PRIORITISED = 1 << 2, /* its priority is not 0 */
    MESSAGE_EXPIRES = 1 << 3,     /* has the expiration property */
    MESSAGE_GROUPED = 1 << 4,     /* has the header x-group-id */
    MESSAGE_DELAYED = 1 << 5,     /* has the header x-delay */
    MESSAGE_COPIED = 1 << 6,      /* is also routed by the header CC or BCC */
    MESSAGE_NAMES_USER = 1 << 7,  /* has the user-id property */
    MESSAGE_WANTS_REPLY = 1 << 8, /* its reply-to is DIRECT_REPLY_TO */
    MESSAGE_DEAD_LETTER = 1 << 9, /* the broker made it, so its x-death is true */
    /* These are set after message_create, and message_rewrite keeps them. */
    MESSAGE_RETAINED = 1 << 10,     /* later subscribers to its topic are to get it too */
    MESSAGE_EXACTLY_ONCE = 1 << 11, /* MQTT's QoS 2 */
    MESSAGE_TEXT_BODY = 1 << 12,    /* its publisher says that the body is UTF-8 */
    /* A session's own copy, to which the options of a subscription have been applied. */
    MESSAGE_ADDRESSED = 1 << 13,
    /* Its body is an XMPP stanza whose sender the broker has checked. No publisher can claim that. */
    MESSAGE_STANZA = 1 << 14,
};

struct message {
    struct pool *pool;
    /* These two are its id: given at publishing, and the same through restarts, delays and dead-lettering. */
    uint64_t serial;
    uint32_t epoch;
    uint32_t references;
    uint32_t size; /* of the allocation */
    uint32_t properties_length;
    uint32_t body_length;
    uint16_t key_length;
    uint16_t flags;
    uint8_t exchange_length;
    uint8_t priority;
    uint8_t bytes[]; /* exchange, key, properties, body */
};

/* What a message is made from. All of it is copied. */
struct message_parts {
    struct slice exchange;
    struct slice key;
    bool slashed_key;
    struct slice properties; /* encoded */
    struct slice body;
    size_t room; /* how much more body to make room for at once, for message_extend */
};

/* Checks the properties, headers and all, and returns a message with one reference. Fails with ERROR_INVALID
 * if they are malformed, ERROR_CONFLICT if the expiration is not a number of milliseconds from 0 to ten
 * years, and ERROR_LIMIT if a part other than the body is too long. */
struct message *message_create(struct pool *pool, const struct message_parts *parts, struct error *error);

/* Adds to the body of a message that is not published yet, and returns the message, which may have moved.
 * Memory is taken in proportion to what has arrived, and never for more than `final_length` bytes of body. */
struct message *message_extend(struct message *message, struct slice bytes, size_t final_length);

/* A new message with the id, the body and the kind of key of `original`. The properties must be valid;
 * being the broker's own work, they are not held to MESSAGE_PROPERTIES_MAX. */
struct message *message_rewrite(const struct message *original, struct slice exchange, struct slice key,
                                const struct properties *properties);

static inline struct message *message_retain(struct message *message)
{
    message->references++;
    return message;
}

static inline void message_release(struct message *message)
{
    if (--message->references == 0)
        pool_free(message->pool, message, message->size);
}

static inline struct slice message_exchange(const struct message *message)
{
    return slice_of(message->bytes, message->exchange_length);
}

static inline struct slice message_key(const struct message *message)
{
    return slice_of(message->bytes + message->exchange_length, message->key_length);
}

static inline struct slice message_properties(const struct message *message)
{
    return slice_of(message->bytes + message->exchange_length + message->key_length,
                    message->properties_length);
}

static inline struct slice message_body(const struct message *message)
{
    return slice_of(message_properties(message).data + message->properties_length, message->body_length);
}

static inline struct slice message_property(const struct message *message, enum property property)
{
    return properties_get(message_properties(message), property);
}

static inline bool message_header(const struct message *message, struct slice name, struct field *field)
{
    return fields_find(message_property(message, PROPERTY_HEADERS), name, field);
}

/* The milliseconds of its expiration property, or NEVER. */
int64_t message_time_to_live(const struct message *message);

/* The stored form:
 *
 *     varints: flags, epoch, serial, the lengths of exchange, key, properties and body
 *     one byte of priority, if it is MESSAGE_PRIORITISED
 *     exchange, key, properties, body
 */
void message_store(const struct message *message, struct buffer *out);

/* Trusts the contents, which a checksum has covered, but not the lengths. NULL if `in` has failed. */
struct message *message_load(struct pool *pool, struct input *in);
