/* Amazon SQS, in its JSON and Query protocols, as a service of the HTTP server.
 *
 *     service.c     takes a request through its signature and login to its row in the table of actions
 *     params, reply what a request says and what is answered, the same for both protocols
 *     settings      a queue's attributes, as the core keeps them
 *     mapping       a message's attributes, as its headers and properties
 *
 * It keeps nothing of its own but a cache of keys. */
#pragma once

#include "core/broker.h"
#include "net/http_server.h"

/* It starts zeroed, and must last until the loop is closed. */
struct sqs_service {
    struct http_service http;    /* for a listener of http_protocol */
    struct broker *broker;       /* NULL while it is stopped */
    struct sqs_digests *digests; /* NULL until the first request */
};

/* Once. While it is stopped, it answers that it is unavailable, and SDKs try again. */
void sqs_init(struct sqs_service *service);

/* Any number of times, each with its broker. */
void sqs_start(struct sqs_service *service, struct broker *broker);
void sqs_stop(struct sqs_service *service);

/* After its connections are closed. */
void sqs_free(struct sqs_service *service);
