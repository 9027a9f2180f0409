/* Routes are rows in tables, one table a file, each ending with {0}. To add a table, declare it here and list
 * it in route.c. The first row that fits a request is taken. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct call;

/* Who may use a route. Every tag implies management, and administrator implies all. */
enum route_access {
    ROUTE_OPEN, /* there is no login, and the call's client has no rights */
    ROUTE_USER, /* any user, even with no tag */
    ROUTE_MANAGEMENT,
    ROUTE_POLICYMAKER,
    ROUTE_MONITORING,
    ROUTE_ADMINISTRATOR,
};

/* The vhost in question is the path's {vhost}, or else ?vhost=, or else "/". */
enum route_scope {
    ROUTE_BROKER,   /* there is none */
    ROUTE_AT_VHOST, /* it exists and the user may see it: it is the call's `vhost` */
    ROUTE_IN_VHOST, /* and the call's client has entered it, so that it can work there */
};

/* Either answers or defers the call and is true, or is false, and the error becomes the answer. */
typedef bool route_handler(struct call *call, struct error *error);

struct route {
    const char *method;
    /* "{name}" stands for one segment, and a final "{name...}" for all the rest. */
    const char *path;
    enum route_access access;
    enum route_scope scope;
    route_handler *handle;
};

extern const struct route backup_routes[];
extern const struct route access_key_routes[];
extern const struct route status_routes[];
extern const struct route bus_routes[];
extern const struct route health_routes[];
extern const struct route cluster_routes[];
extern const struct route run_routes[];
extern const struct route metrics_routes[];
extern const struct route federation_routes[];
extern const struct route overview_routes[], user_routes[], vhost_routes[];
extern const struct route queue_routes[], queue_get_routes[], exchange_routes[], binding_routes[],
    policy_routes[], parameter_routes[], connection_routes[], check_routes[], definition_routes[];

/* In messaging/ */
extern const struct route browsing_routes[];
extern const struct route event_routes[];
extern const struct route openapi_routes[];
extern const struct route publishing_routes[];
extern const struct route receiving_routes[];
extern const struct route redriving_routes[];

/* In console/ */
extern const struct route attention_routes[], console_file_routes[], dead_letter_group_routes[],
    dead_letter_queue_routes[], flow_routes[], login_session_routes[], trace_routes[];

enum { ROUTE_PARAMETERS_MAX = 6 };

struct route_parameters {
    struct slice names[ROUTE_PARAMETERS_MAX], values[ROUTE_PARAMETERS_MAX];
    size_t count;
};

/* NULL if there is none. The values are parts of `path`, still encoded. */
const struct route *route_find(struct slice method, struct slice path, struct route_parameters *parameters);

/* Writes the methods that the path has routes for, as in "GET, PUT". */
void route_list_methods(struct slice path, struct buffer *methods);
