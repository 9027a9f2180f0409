/* Applies the operations of a record, from a checkpoint or from the log. It changes state through the same
 * functions as live traffic, and never routes, delivers or reads a segment. */
#pragma once

#include "core/broker.h"

/* `position` is 0 in a checkpoint. */
bool replay_operations(struct broker *broker, struct slice record, uint64_t position, struct error *error);

/* The `apply` of a struct store_replay, whose context is the broker. It may block. */
bool replay_record(void *context, struct slice record, uint64_t position, struct error *error);

/* Keeps a long log from filling memory. It may block. */
void replay_spill(struct broker *broker);

/* replay_operations, one operation at a time. Set the first three members. */
struct replay {
    struct broker *broker;
    struct input in;
    uint64_t position; /* 0 in a checkpoint */
    uint64_t id;       /* of the current operation's object */
    struct message *message;
    uint64_t time;
};

/* Returns the operation's number. `in` has failed if it made no sense. */
uint8_t replay_operation(struct replay *replay);
void replay_end(struct replay *replay);

/* The effect of OP_EPOCH. */
void replay_begin_epoch(struct broker *broker);
