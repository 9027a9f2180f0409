/* The command line. The table in options.c says what each option means. */
#pragma once

#include "wire.h"

enum { MAX_CLIENTS = 256, MAX_WINDOW = 65534 };

struct options {
    const char *name, *type;
    long port, mqtt, tls;
    long publishers, consumers, queues, fanout;
    long size, json, persistent, priorities, expiration, delay, delay_spread, groups, message_ids;
    long window, ahead, rate;
    long ack, prefetch, requeue, reject, hold;
    long count, seconds;
    struct bytes queue_arguments, consumer_arguments, headers; /* encoded AMQP table fields */
};

/* Ends the process with status 2 if the command line makes no sense. */
void options_parse(struct options *options, int argc, char **argv);
