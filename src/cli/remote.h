/* A running broker's HTTP API, as the commands see it. Every call blocks. */
#pragma once

#include <curl/curl.h>
#include <stdio.h>

#include "base/json.h"
#include "base/memory.h"

struct remote {
    CURL *curl;
    char *base;           /* the URL with no login, fit for messages */
    struct buffer target; /* the URL of the next request */
    long status;          /* of the last answer; 0 if there was none */
};

/* With no `url` it is the broker on this machine, and with no login in it the user is guest.
 * remote_close is due whether or not this succeeds. */
bool remote_open(struct remote *remote, const char *url, const char *ca_file, struct error *error);
void remote_close(struct remote *remote);

/* Begins a request. Each "{}" in `pattern` takes one more argument, a string, which is percent-encoded. */
void remote_path(struct remote *remote, const char *pattern, ...);

/* Adds a query parameter. It does nothing if `value` is NULL. */
void remote_query(struct remote *remote, const char *name, const char *value);
void remote_query_number(struct remote *remote, const char *name, uint64_t value, const char *unit);

/* Both send the request and return the answer, which is a JSON null if it has no body. If the status is not
 * one of success, they return NULL, and the error has the broker's reason. The second takes over `body`,
 * which may be NULL. */
json_t *remote_send(struct remote *remote, const char *method, struct slice body, struct error *error);
json_t *remote_call(struct remote *remote, const char *method, json_t *body, struct error *error);

/* The same, for when only success matters. */
bool remote_do(struct remote *remote, const char *method, json_t *body, struct error *error);

/* Takes a long answer as it comes. Embed it. */
struct remote_sink {
    bool (*take)(struct remote_sink *sink, struct slice bytes, struct error *error);
};

/* Sends a GET. Only an answer of success goes to the sink. */
bool remote_download(struct remote *remote, struct remote_sink *sink, struct error *error);

/* Members of an answer, with a harmless value where one is missing. */
static inline const char *answer_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static inline double answer_number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static inline bool answer_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

/* Appends the body of a message in an answer. */
void answer_message_body(const json_t *message, struct buffer *out);
