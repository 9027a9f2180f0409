/* The methods, and the decoding of those that clients send. Nothing here acts on them. */
#pragma once

#include "core/queue/declare.h"
#include "core/routing/binding.h"
#include "protocol/amqp/frame.h"

#define AMQP_METHOD(class, method) ((class) << 16 | (method))

enum amqp_method_id {
    AMQP_CONNECTION_START = AMQP_METHOD(10, 10),
    AMQP_CONNECTION_START_OK = AMQP_METHOD(10, 11),
    AMQP_CONNECTION_TUNE = AMQP_METHOD(10, 30),
    AMQP_CONNECTION_TUNE_OK = AMQP_METHOD(10, 31),
    AMQP_CONNECTION_OPEN = AMQP_METHOD(10, 40),
    AMQP_CONNECTION_OPEN_OK = AMQP_METHOD(10, 41),
    AMQP_CONNECTION_CLOSE = AMQP_METHOD(10, 50),
    AMQP_CONNECTION_CLOSE_OK = AMQP_METHOD(10, 51),
    AMQP_CONNECTION_BLOCKED = AMQP_METHOD(10, 60),
    AMQP_CONNECTION_UNBLOCKED = AMQP_METHOD(10, 61),
    AMQP_CONNECTION_UPDATE_SECRET = AMQP_METHOD(10, 70),
    AMQP_CONNECTION_UPDATE_SECRET_OK = AMQP_METHOD(10, 71),

    AMQP_CHANNEL_OPEN = AMQP_METHOD(20, 10),
    AMQP_CHANNEL_OPEN_OK = AMQP_METHOD(20, 11),
    AMQP_CHANNEL_FLOW = AMQP_METHOD(20, 20),
    AMQP_CHANNEL_FLOW_OK = AMQP_METHOD(20, 21),
    AMQP_CHANNEL_CLOSE = AMQP_METHOD(20, 40),
    AMQP_CHANNEL_CLOSE_OK = AMQP_METHOD(20, 41),

    AMQP_ACCESS_REQUEST = AMQP_METHOD(30, 10),
    AMQP_ACCESS_REQUEST_OK = AMQP_METHOD(30, 11),

    AMQP_EXCHANGE_DECLARE = AMQP_METHOD(40, 10),
    AMQP_EXCHANGE_DECLARE_OK = AMQP_METHOD(40, 11),
    AMQP_EXCHANGE_DELETE = AMQP_METHOD(40, 20),
    AMQP_EXCHANGE_DELETE_OK = AMQP_METHOD(40, 21),
    AMQP_EXCHANGE_BIND = AMQP_METHOD(40, 30),
    AMQP_EXCHANGE_BIND_OK = AMQP_METHOD(40, 31),
    AMQP_EXCHANGE_UNBIND = AMQP_METHOD(40, 40),
    AMQP_EXCHANGE_UNBIND_OK = AMQP_METHOD(40, 51),

    AMQP_QUEUE_DECLARE = AMQP_METHOD(50, 10),
    AMQP_QUEUE_DECLARE_OK = AMQP_METHOD(50, 11),
    AMQP_QUEUE_BIND = AMQP_METHOD(50, 20),
    AMQP_QUEUE_BIND_OK = AMQP_METHOD(50, 21),
    AMQP_QUEUE_PURGE = AMQP_METHOD(50, 30),
    AMQP_QUEUE_PURGE_OK = AMQP_METHOD(50, 31),
    AMQP_QUEUE_DELETE = AMQP_METHOD(50, 40),
    AMQP_QUEUE_DELETE_OK = AMQP_METHOD(50, 41),
    AMQP_QUEUE_UNBIND = AMQP_METHOD(50, 50),
    AMQP_QUEUE_UNBIND_OK = AMQP_METHOD(50, 51),

    AMQP_BASIC_QOS = AMQP_METHOD(60, 10),
    AMQP_BASIC_QOS_OK = AMQP_METHOD(60, 11),
    AMQP_BASIC_CONSUME = AMQP_METHOD(60, 20),
    AMQP_BASIC_CONSUME_OK = AMQP_METHOD(60, 21),
    AMQP_BASIC_CANCEL = AMQP_METHOD(60, 30),
    AMQP_BASIC_CANCEL_OK = AMQP_METHOD(60, 31),
    AMQP_BASIC_PUBLISH = AMQP_METHOD(60, 40),
    AMQP_BASIC_RETURN = AMQP_METHOD(60, 50),
    AMQP_BASIC_DELIVER = AMQP_METHOD(60, 60),
    AMQP_BASIC_GET = AMQP_METHOD(60, 70),
    AMQP_BASIC_GET_OK = AMQP_METHOD(60, 71),
    AMQP_BASIC_GET_EMPTY = AMQP_METHOD(60, 72),
    AMQP_BASIC_ACK = AMQP_METHOD(60, 80),
    AMQP_BASIC_REJECT = AMQP_METHOD(60, 90),
    AMQP_BASIC_RECOVER_ASYNC = AMQP_METHOD(60, 100),
    AMQP_BASIC_RECOVER = AMQP_METHOD(60, 110),
    AMQP_BASIC_RECOVER_OK = AMQP_METHOD(60, 111),
    AMQP_BASIC_NACK = AMQP_METHOD(60, 120),

    AMQP_CONFIRM_SELECT = AMQP_METHOD(85, 10),
    AMQP_CONFIRM_SELECT_OK = AMQP_METHOD(85, 11),

    AMQP_TX_SELECT = AMQP_METHOD(90, 10),
    AMQP_TX_SELECT_OK = AMQP_METHOD(90, 11),
    AMQP_TX_COMMIT = AMQP_METHOD(90, 20),
    AMQP_TX_COMMIT_OK = AMQP_METHOD(90, 21),
    AMQP_TX_ROLLBACK = AMQP_METHOD(90, 30),
    AMQP_TX_ROLLBACK_OK = AMQP_METHOD(90, 31),
};

struct amqp_start_ok {
    struct slice properties, mechanism, response;
};

struct amqp_tune {
    uint16_t channel_max;
    uint32_t frame_max;
    uint16_t heartbeat;
};

struct amqp_close {
    uint16_t code;
    struct slice text;
};

struct amqp_deletion {
    struct slice name;
    bool if_unused, if_empty;
};

struct amqp_qos {
    uint32_t prefetch_size;
    uint16_t prefetch_count;
    bool global;
};

struct amqp_consume {
    struct slice queue, tag, arguments;
    bool no_ack, exclusive;
};

struct amqp_get {
    struct slice queue;
    bool no_ack;
};

/* Any method but those that come with every message. It points into its frame and into itself.
 * Its names are UTF-8, without CR or LF, and its tables are valid fields. */
struct amqp_method {
    uint32_t id;
    bool no_wait, passive;
    union {
        struct amqp_start_ok start_ok;
        struct amqp_tune tune;
        struct slice vhost;      /* connection.open */
        struct amqp_close close; /* of a connection or a channel */
        bool active;             /* channel.flow */
        struct exchange_declaration exchange;
        struct queue_declaration queue;
        struct binding_declaration binding; /* both binds and both unbinds */
        struct amqp_deletion deletion;      /* both deletes, and queue.purge */
        struct amqp_qos qos;
        struct amqp_consume consume;
        struct slice consumer_tag; /* basic.cancel */
        struct amqp_get get;
        bool requeue; /* both recovers */
    };
    uint8_t names[2][AMQP_STRING_MAX];
};

struct amqp_publish {
    struct slice exchange, key;
    bool mandatory, immediate;
};

/* basic.ack, basic.nack or basic.reject. */
struct amqp_settle {
    uint64_t tag;
    bool multiple, requeue;
};

struct amqp_header {
    uint64_t body_length;
    struct slice properties; /* not checked */
};

static inline bool amqp_method_settles(uint32_t id)
{
    return id == AMQP_BASIC_ACK || id == AMQP_BASIC_NACK || id == AMQP_BASIC_REJECT;
}

/* Each takes the whole payload of a frame. */
bool amqp_decode_method(struct slice payload, struct amqp_method *method, struct amqp_fault *fault);
bool amqp_decode_publish(struct slice payload, struct amqp_publish *publish, struct amqp_fault *fault);
bool amqp_decode_settle(struct slice payload, struct amqp_settle *settle, struct amqp_fault *fault);
bool amqp_decode_header(struct slice payload, struct amqp_header *header, struct amqp_fault *fault);
