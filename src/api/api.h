/* All that is served over HTTP. A request is matched to a route (route.h), its user is logged in and checked,
 * and the route's handler is given a call (call.h) to answer. */
#pragma once

#include "cluster/cluster.h"
#include "core/broker.h"
#include "net/http_server.h"

/* Tools choose what to ask by this. */
#define API_RABBITMQ_VERSION "4.2.0"

/* It holds no memory, and must last until the loop is closed. */
struct api {
    struct http_service http; /* for the listener */
    struct broker *broker;
    struct cluster *cluster; /* NULL for a single node */
    struct door door;        /* to the leader */
    struct loop *loop;
    int64_t started_at;
    struct node_name name; /* in its cluster, or else the host's */
    char node[96];         /* the same as RabbitMQ's tools expect it: "headrace@name" */
    bool has_open_metrics;
};

void api_init(struct api *api, struct broker *broker, struct cluster *cluster, struct loop *loop);
