#include "cluster/etcd.h"

#include "base/base64.h"
#include "base/json.h"

#define REGISTER_NAME "cluster"
#define SEPARATORS ", \t"

enum { ANSWER_MAX = 1 << 20 };

/* Servers */

/* Empty past the last. */
static struct slice url_at(const char *urls, size_t index)
{
    for (;; index--) {
        urls += strspn(urls, SEPARATORS);
        struct slice url = slice_of(urls, strcspn(urls, SEPARATORS));
        urls += url.length;
        while (url.length > 1 && url.data[url.length - 1] == '/')
            url.length--;
        if (index == 0)
            return url;
    }
}

bool etcd_check_urls(const char *urls, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && url_at(urls, i).length; i++) {
        struct slice url = slice_copy(url_at(urls, i));
        ok = (!strchr(slice_chars(url), '@') ||
              error_set(error, ERROR_INVALID, "give the login with --etcd-user, not in the URL")) &&
             http_url_check(slice_chars(url), error);
        slice_free(&url);
    }
    return ok || error_prefix(error, "--etcd takes URLs such as http://10.0.0.1:2379: ");
}

void etcd_open(struct etcd *etcd, struct loop *loop, const struct etcd_options *options)
{
    *etcd = (struct etcd){.options = *options, .http.loop = loop};
}

void etcd_close(struct etcd *etcd)
{
    http_client_close(&etcd->http);
    slice_free(&etcd->token);
}

/* Calls */

static void on_fetched(struct http_fetch *fetch, const struct http_answer *answer);

static void post(struct etcd_call *call, const char *path, const json_t *body)
{
    struct etcd *etcd = call->etcd;
    struct buffer url = {0};
    struct buffer login = {0};
    buffer_printf(&url, "%.*s/v3/%s", SLICE_ARGS(url_at(etcd->options.urls, call->server)), path);
    buffer_printf(&login, "Authorization: %.*s", SLICE_ARGS(etcd->token));
    const char *headers[] = {"Content-Type: application/json", (const char *)login.data};
    char *text = json_dumps(body, JSON_COMPACT);
    call->fetch.done = on_fetched;
    http_fetch_start(&call->fetch, &etcd->http,
                     &(struct http_fetch_options){"POST", (const char *)url.data, headers,
                                                  etcd->token.length && !call->is_logging_in ? 2 : 1,
                                                  slice_of_string(text ? text : ""), etcd->options.timeout,
                                                  ANSWER_MAX, etcd->options.tls});
    free(text);
    buffer_free(&login);
    buffer_free(&url);
}

static void log_in(struct etcd_call *call)
{
    const struct etcd_options *options = &call->etcd->options;
    json_t *body = json_pack("{s:s, s:s}", "name", options->user, "password", options->password);
    call->is_logging_in = call->has_logged_in = true;
    post(call, "auth/authenticate", body);
    json_decref(body);
}

static void finish(struct etcd_call *call, const json_t *answer, const char *cause)
{
    struct etcd *etcd = call->etcd;
    struct error failure;
    etcd_cancel(call);
    if (cause) {
        error_format(&failure, ERROR_SYSTEM, "etcd at %.*s: %s",
                     SLICE_ARGS(url_at(etcd->options.urls, call->server)), cause);
        etcd->server = url_at(etcd->options.urls, call->server + 1).length ? call->server + 1 : 0;
    }
    call->done(call, cause ? NULL : answer, cause ? &failure : NULL);
}

static void take_token(struct etcd_call *call, const json_t *answer)
{
    const char *token = json_string_value(json_object_get(answer, "token"));
    if (!token || strpbrk(token, "\r\n")) {
        finish(call, NULL, "the login gave no token");
        return;
    }
    slice_free(&call->etcd->token);
    call->etcd->token = slice_copy(slice_of_string(token));
    call->is_logging_in = false;
    post(call, call->path, call->request);
}

/* A token lapses, and is void after any change to etcd's users. A refused request has had no effect. */
static bool wants_login(const struct etcd_call *call, int status, const char *refusal)
{
    return *call->etcd->options.user && !call->has_logged_in &&
           (status == 401 || strstr(refusal, "auth store is old") || strstr(refusal, "invalid auth token"));
}

static void on_fetched(struct http_fetch *fetch, const struct http_answer *answer)
{
    struct etcd_call *call = container_of(fetch, struct etcd_call, fetch);
    json_t *json =
        answer->failure ? NULL : json_loadb(slice_chars(answer->body), answer->body.length, 0, NULL);
    const char *refusal = json_string_value(json_object_get(json, "message"));
    if (answer->failure)
        finish(call, NULL, answer->failure->text);
    else if (refusal && wants_login(call, answer->status, refusal))
        log_in(call);
    else if (answer->status != 200 || !json_object_get(json, "header"))
        finish(call, NULL, refusal ? refusal : "it does not answer as etcd 3.4 or later does");
    else if (call->is_logging_in)
        take_token(call, json);
    else
        finish(call, json, NULL);
    json_decref(json);
}

/* Takes over the request. */
static void start(struct etcd_call *call, struct etcd *etcd, const char *path, json_t *request)
{
    assert(!etcd_call_running(call));
    *call = (struct etcd_call){call->done, etcd, .path = path, .request = request, .server = etcd->server};
    if (*etcd->options.user && !etcd->token.length)
        log_in(call);
    else
        post(call, path, request);
}

void etcd_cancel(struct etcd_call *call)
{
    http_fetch_cancel(&call->fetch);
    json_decref(call->request);
    call->request = NULL;
}

/* Keys */

static bool decode(const json_t *json, struct buffer *bytes)
{
    bytes->length = 0;
    return !json || base64_decode(bytes, json_slice(json));
}

static json_t *range_of(const struct etcd *etcd, const char *name, bool is_folder)
{
    struct buffer key = {0};
    buffer_printf(&key, "%s/%s", etcd->options.prefix, name);
    json_t *range = json_pack("{s:o}", "key", json_of_base64(buffer_slice(&key)));
    key.data[key.length - 1]++;
    if (is_folder)
        json_object_set_new(range, "range_end", json_of_base64(buffer_slice(&key)));
    buffer_free(&key);
    return range;
}

static json_t *put_of(const struct etcd *etcd, const char *name, struct slice value)
{
    json_t *put = range_of(etcd, name, false);
    json_object_set_new(put, "value", json_of_base64(value));
    return put;
}

void etcd_get(struct etcd_call *call, struct etcd *etcd, const char *name, bool is_folder)
{
    start(call, etcd, "kv/range", range_of(etcd, name, is_folder));
}

void etcd_put(struct etcd_call *call, struct etcd *etcd, const char *name, struct slice value)
{
    start(call, etcd, "kv/put", put_of(etcd, name, value));
}

void etcd_delete(struct etcd_call *call, struct etcd *etcd, const char *name, bool is_folder)
{
    start(call, etcd, "kv/deleterange", range_of(etcd, name, is_folder));
}

bool etcd_answer_item(const json_t *answer, size_t index, struct buffer *key, struct buffer *value)
{
    const json_t *item = json_array_get(json_object_get(answer, "kvs"), index);
    return item && decode(json_object_get(item, "key"), key) && decode(json_object_get(item, "value"), value);
}

/* The register. A read is linearizable unless it asks not to be. */

void etcd_read_register(struct etcd_call *call, struct etcd *etcd)
{
    etcd_get(call, etcd, REGISTER_NAME, false);
}

/* Either way it ends by reading the key, so that both outcomes have the form of a read. */
void etcd_swap_register(struct etcd_call *call, struct etcd *etcd, int64_t revision,
                        const struct register_value *value)
{
    struct buffer text = {0};
    register_value_write(value, &text);
    json_t *compare = range_of(etcd, REGISTER_NAME, false);
    json_object_update_new(compare, json_pack("{s:s, s:s, s:o}", "target", "MOD", "result", "EQUAL",
                                              "mod_revision", json_sprintf("%lld", (long long)revision)));
    json_t *read = json_pack("{s:o}", "request_range", range_of(etcd, REGISTER_NAME, false));
    start(call, etcd, "kv/txn",
          json_pack("{s:[o], s:[{s:o}, O], s:[o]}", "compare", compare, "success", "request_put",
                    put_of(etcd, REGISTER_NAME, buffer_slice(&text)), read, "failure", read));
    buffer_free(&text);
}

struct register_answer etcd_register_answer(const json_t *answer, const struct error *failure,
                                            struct error *scratch)
{
    struct register_answer result = {failure, .swapped = json_is_true(json_object_get(answer, "succeeded"))};
    const json_t *responses = json_object_get(answer, "responses");
    if (responses)
        answer = json_object_get(json_array_get(responses, json_array_size(responses) - 1), "response_range");
    struct buffer key = {0};
    struct buffer value = {0};
    if (etcd_answer_item(answer, 0, &key, &value)) {
        const json_t *revision =
            json_object_get(json_array_get(json_object_get(answer, "kvs"), 0), "mod_revision");
        slice_to_integer(json_slice(revision), &result.revision);
        if (!register_value_read(&result.value, buffer_slice(&value), scratch))
            result.failure = scratch;
    }
    buffer_free(&key);
    buffer_free(&value);
    return result;
}
