#include "cli/remote.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/base64.h"

#define LOCAL_URL "http://127.0.0.1:15672"

enum { CONNECT_SECONDS = 10 };

struct answer {
    CURL *curl;
    struct buffer text;
    struct remote_sink *sink; /* or NULL */
    struct error *error;      /* the sink's */
};

static size_t collect(const char *bytes, size_t size, size_t count, void *context)
{
    struct answer *answer = context;
    struct slice piece = slice_of(bytes, size * count);
    long status = 0;
    curl_easy_getinfo(answer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (answer->sink && status / 100 == 2)
        return answer->sink->take(answer->sink, piece, answer->error) ? piece.length : 0;
    buffer_append(&answer->text, piece);
    return piece.length;
}

static void take_login(CURL *curl, CURLU *url, CURLUPart part, CURLoption option)
{
    char *value = NULL;
    curl_url_get(url, part, &value, CURLU_URLDECODE);
    curl_easy_setopt(curl, option, value ? value : "guest");
    curl_url_set(url, part, NULL, 0);
    curl_free(value);
}

bool remote_open(struct remote *remote, const char *url, const char *ca_file, struct error *error)
{
    *remote = (struct remote){.curl = curl_easy_init()};
    CURL *curl = remote->curl;
    CURLU *parts = curl_url();
    CURLUcode code = curl_url_set(parts, CURLUPART_URL, url ? url : LOCAL_URL, CURLU_GUESS_SCHEME);
    take_login(curl, parts, CURLUPART_USER, CURLOPT_USERNAME);
    take_login(curl, parts, CURLUPART_PASSWORD, CURLOPT_PASSWORD);
    curl_url_get(parts, CURLUPART_URL, &remote->base, 0);
    curl_url_cleanup(parts);
    if (code != CURLUE_OK)
        return error_set(error, ERROR_INVALID,
                         "the broker's URL is wrong (%s); write it as http://USER:PASSWORD@HOST:15672",
                         curl_url_strerror(code));
    for (size_t length = strlen(remote->base); remote->base[length - 1] == '/'; length--)
        remote->base[length - 1] = '\0';

    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    if (!url)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    return true;
}

void remote_close(struct remote *remote)
{
    curl_easy_cleanup(remote->curl);
    curl_free(remote->base);
    buffer_free(&remote->target);
}

static void put_encoded(struct remote *remote, const char *text)
{
    char *encoded = curl_easy_escape(remote->curl, text, 0);
    buffer_printf(&remote->target, "%s", encoded);
    curl_free(encoded);
}

void remote_path(struct remote *remote, const char *pattern, ...)
{
    remote->target.length = 0;
    buffer_printf(&remote->target, "%s", remote->base);
    va_list arguments;
    va_start(arguments, pattern);
    for (const char *hole; (hole = strstr(pattern, "{}")); pattern = hole + 2) {
        buffer_append(&remote->target, slice_of(pattern, (size_t)(hole - pattern)));
        put_encoded(remote, va_arg(arguments, const char *));
    }
    va_end(arguments);
    buffer_printf(&remote->target, "%s", pattern);
}

void remote_query(struct remote *remote, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_u8(&remote->target, memchr(remote->target.data, '?', remote->target.length) ? '&' : '?');
    put_encoded(remote, name);
    buffer_u8(&remote->target, '=');
    put_encoded(remote, value);
}

void remote_query_number(struct remote *remote, const char *name, uint64_t value, const char *unit)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64 "%s", value, unit);
    remote_query(remote, name, text);
}

static json_t *interpret(const struct remote *remote, struct slice text, struct error *error)
{
    json_t *answer =
        text.length ? json_loadb(slice_chars(text), text.length, JSON_ALLOW_NUL, NULL) : json_null();
    if (answer && remote->status / 100 == 2)
        return answer;
    const char *reason = answer_text(answer, "reason");
    if (!*reason)
        error_format(error, ERROR_SYSTEM,
                     "%s answered with status %ld, and not as a broker would; check --url", remote->base,
                     remote->status);
    else if (remote->status == 401)
        error_format(error, ERROR_DENIED,
                     "%s; put a login in --url or HEADRACE_URL, as in http://USER:PASSWORD@HOST:15672",
                     reason);
    else
        error_format(error, remote->status == 404 ? ERROR_NOT_FOUND : ERROR_INVALID, "%s", reason);
    json_decref(answer);
    return NULL;
}

/* `content_type` is a header line. */
static json_t *exchange(struct remote *remote, const char *method, const char *content_type,
                        struct slice body, struct remote_sink *sink, struct error *error)
{
    CURL *curl = remote->curl;
    struct answer answer = {curl, .sink = sink, .error = error};
    struct curl_slist *headers = curl_slist_append(NULL, content_type);
    char cause[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_URL, remote->target.data);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.length);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, slice_chars(body));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &remote->status);
    curl_slist_free_all(headers);

    json_t *result = NULL;
    if (code == CURLE_OK)
        result = interpret(remote, buffer_slice(&answer.text), error);
    else if (code == CURLE_COULDNT_CONNECT)
        error_format(error, ERROR_SYSTEM,
                     "no broker answers at %s; start one with 'headrace serve', or name another with --url",
                     remote->base);
    else if (remote->status && (code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR))
        error_format(error, ERROR_SYSTEM, "the connection to %s broke off: %s; try again", remote->base,
                     *cause ? cause : curl_easy_strerror(code));
    else if (code != CURLE_WRITE_ERROR || !sink)
        error_format(error, ERROR_SYSTEM, "cannot talk to %s: %s; check --url and --ca-file", remote->base,
                     *cause ? cause : curl_easy_strerror(code));
    buffer_free(&answer.text);
    return result;
}

json_t *remote_send(struct remote *remote, const char *method, struct slice body, struct error *error)
{
    return exchange(remote, method, "Content-Type:", body, NULL, error);
}

json_t *remote_call(struct remote *remote, const char *method, json_t *body, struct error *error)
{
    struct buffer text = {0};
    if (body)
        json_write(&text, body);
    json_t *answer =
        exchange(remote, method, "Content-Type: " JSON_CONTENT_TYPE, buffer_slice(&text), NULL, error);
    buffer_free(&text);
    return answer;
}

bool remote_do(struct remote *remote, const char *method, json_t *body, struct error *error)
{
    json_t *answer = remote_call(remote, method, body, error);
    bool succeeded = answer != NULL;
    json_decref(answer);
    return succeeded;
}

bool remote_download(struct remote *remote, struct remote_sink *sink, struct error *error)
{
    json_t *answer = exchange(remote, "GET", "Content-Type:", SLICE(""), sink, error);
    bool succeeded = answer != NULL;
    json_decref(answer);
    return succeeded;
}

void answer_message_body(const json_t *message, struct buffer *out)
{
    const json_t *encoded = json_object_get(message, "body_base64");
    if (encoded)
        base64_decode(out, json_slice(encoded));
    else
        buffer_append(out, json_slice(json_object_get(message, "body")));
}
