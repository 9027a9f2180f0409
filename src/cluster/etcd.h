/* A client of etcd's JSON gateway, for the few keys that a cluster has there:
 *
 *     PREFIX/cluster       the register
 *     PREFIX/nodes/NAME    where that node can be reached
 *
 * A call goes to one of the servers. If that fails, the next call goes to the next. */
#pragma once

#include <jansson.h>

#include "cluster/register.h"
#include "net/http_client.h"

/* All that it points to must last. */
struct etcd_options {
    const char *urls; /* separated by commas or blanks */
    const char *prefix;
    const char *user, *password; /* empty for no login */
    struct tls_client_files tls;
    int64_t timeout;
};

struct etcd {
    struct etcd_options options;
    struct http_client http;
    size_t server;
    struct slice token;
};

/* Embed it. Zeroed, it is not running. */
struct etcd_call {
    /* Once, unless it is cancelled, and never from within a function of this module. Either argument is NULL.
     * `answer` lasts for the call. */
    void (*done)(struct etcd_call *call, const json_t *answer, const struct error *failure);

    struct etcd *etcd;
    struct http_fetch fetch;
    const char *path;
    json_t *request;
    size_t server;
    bool is_logging_in, has_logged_in;
};

bool etcd_check_urls(const char *urls, struct error *error);

void etcd_open(struct etcd *etcd, struct loop *loop, const struct etcd_options *options);

/* Cancel the calls first, and close the loop afterwards. */
void etcd_close(struct etcd *etcd);

static inline bool etcd_call_running(const struct etcd_call *call)
{
    return call->request != NULL;
}

void etcd_cancel(struct etcd_call *call);

/* For these, set `done` first. Names are without the prefix. */

/* With `is_folder`, all whose names begin so. */
void etcd_get(struct etcd_call *call, struct etcd *etcd, const char *name, bool is_folder);
void etcd_put(struct etcd_call *call, struct etcd *etcd, const char *name, struct slice value);
void etcd_delete(struct etcd_call *call, struct etcd *etcd, const char *name, bool is_folder);

/* Decodes one of what etcd_get found, replacing the buffers' contents. False past the last. */
bool etcd_answer_item(const json_t *answer, size_t index, struct buffer *key, struct buffer *value);

/* The register. A `revision` of 0 stands for no key. */
void etcd_read_register(struct etcd_call *call, struct etcd *etcd);
void etcd_swap_register(struct etcd_call *call, struct etcd *etcd, int64_t revision,
                        const struct register_value *value);

/* For the `done` of either. The result may point to `failure` or to `scratch`. */
struct register_answer etcd_register_answer(const json_t *answer, const struct error *failure,
                                            struct error *scratch);
