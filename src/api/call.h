/* One request that is being handled: what it asks, who asks, and the ways to answer it.
 *
 * A call is answered exactly once, and that frees it with all that it gave out: when the handler returns, or
 * at once if the answer comes later. The answer to anything but GET leaves once all that has been changed so
 * far is durable. The functions that answer are true, so that a handler can end with `return call_...`. */
#pragma once

#include "api/api.h"
#include "api/route.h"
#include "base/json.h"
#include "core/client.h"

#define CALL_JSON_MAX (64 * MiB)

enum { CALL_HEADERS_MAX = 8 };

/* What is to be told about a call that outlives its handler. Embed it. */
struct call_waiter {
    /* The peer has gone, the broker is stopping, or the user has lost its access. Let go of all that is held
     * in the core, and forget the call without answering it. */
    void (*abandoned)(struct call_waiter *waiter);
    /* For a stream, as in struct http_waiter. */
    void (*drained)(struct call_waiter *waiter);
};

struct call {
    struct api *api;
    struct broker *broker;
    struct http_request *request;
    const struct route *route;
    struct client client;
    struct vhost *vhost; /* NULL for ROUTE_BROKER. Good until the handler returns; `client.vhost` lasts */
    uint64_t vhost_id;
    bool only_reads;
    /* What the answer waits for in place of the barrier, if `has_position`. See call_await. */
    uint64_t position;
    bool has_position;

    struct route_parameters parameters;
    json_t *body;
    struct http_header headers[CALL_HEADERS_MAX];
    size_t header_count;
    ARRAY_OF(struct buffer) kept;
    struct http_waiter http_waiter;
    struct call_waiter *waiter;
    bool running, streaming, answered;
};

/* What it asks */

/* The decoded value of the path's {name}, or of ?name=. Its data is NULL if there is no such thing. */
struct slice call_parameter(const struct call *call, const char *name);
struct slice call_query(struct call *call, const char *name);

/* Whether ?name= is "true" in any case, "1" or empty. */
bool call_query_flag(struct call *call, const char *name);

/* Leaves `value` alone if there is no ?name=. */
bool call_query_integer(struct call *call, const char *name, int64_t min, int64_t max, int64_t *value,
                        struct error *error);

/* The body, which must be a JSON object; none at all counts as {}. The call owns it. NULL if it is wrong. */
json_t *call_body(struct call *call, struct error *error);

/* Takes the buffer's contents, which then last as long as the call. The slice has data even if it is empty.
 */
struct slice call_keep(struct call *call, struct buffer *buffer);

/* Whether its user has the tag that such a route needs. */
bool call_may(const struct call *call, enum route_access access);

/* Whether its user may know of the vhost and what is in it: it has permissions there, or monitors all. */
bool call_sees(const struct call *call, const struct vhost *vhost);

/* Logs what its user does, as in "deletes vhost 'a'". */
void call_log(const struct call *call, const char *format, ...) PRINTF_LIKE(2);

/* Whether it may change the vhost's policies and parameters, given the tag: it has permissions there, or is
 * an administrator. The second asks that of the call's vhost, if there is one. */
bool call_manages(const struct call *call, const struct vhost *vhost);
bool call_check_vhost(const struct call *call, struct error *error);

/* Answering */

/* The name is not copied. */
void call_add_header(struct call *call, const char *name, struct slice value);

/* The answer waits for this position and no other. */
void call_await(struct call *call, uint64_t position);

bool call_answer(struct call *call, int status, const char *content_type, struct slice body);

/* Takes over the reference to `value`. */
bool call_answer_json(struct call *call, int status, json_t *value);

/* 204, and for a PUT: 201 if it made something new. */
bool call_done(struct call *call);
bool call_stored(struct call *call, bool created);

/* Both answer {"error", "reason"}. The second chooses the status by the kind of error. */
bool call_refuse(struct call *call, int status, const char *format, ...) PRINTF_LIKE(3);
bool call_fail(struct call *call, const struct error *error);

/* The answer will come later. `waiter` may be NULL if closing the call's client is all that it takes. */
bool call_defer(struct call *call, struct call_waiter *waiter);

/* Begins an answer of status 200 in pieces: go on with http_stream_write, _has_room and _yield on the call's
 * request. False if that was the whole answer, as for HEAD. For a long list, there is producer.h. */
bool call_stream_begin(struct call *call, const char *content_type, struct call_waiter *waiter);
void call_stream_end(struct call *call);

/* For api.c */

struct call *call_create(struct api *api, struct http_request *request);
bool call_decode_parameters(struct call *call);

/* Runs a handler. It serves as well to go on with a deferred call. */
void call_run(struct call *call, route_handler *handler);
