/* What a source and a sink on another broker have in common: the settings under "amqp", and the client. */
#pragma once

#include "bus/link/site.h"

enum { AMQP_END_PREFETCH = 1000 };

/* Its names point into the settings, and have no data where those are silent. */
struct amqp_end {
    struct amqp_client client;
    struct slice queue, exchange, key;
    struct buffer arguments, consumer_arguments; /* the first are the queue's */
    int64_t prefetch;
    bool declares, mandatory;
};

/* `members` are those that "amqp" may have. */
bool amqp_end_check(const json_t *settings, const char *members, struct needs *needs, struct error *error);

/* The settings have been checked. It begins to connect. */
void amqp_end_open(struct amqp_end *end, struct definition *definition, const json_t *settings,
                   const struct amqp_client_ops *ops);
void amqp_end_close(struct amqp_end *end);

/* Declares its queue if that is missing and it may, and otherwise makes sure that it is there. */
void amqp_end_ask_for_queue(struct amqp_end *end);

/* A member that must fit a short string, as json_get_text reads it. */
bool amqp_get_name(const json_t *object, const char *member, struct slice *name, struct error *error);
