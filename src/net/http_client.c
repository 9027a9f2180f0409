#include "net/http_client.h"

#include <curl/curl.h>

#include "net/socket_watch.h"

enum { IDLE_CONNECTIONS_MAX = 64 };

struct http_transfer {
    struct http_client *client;
    struct http_fetch *fetch;
    struct link link;
    CURL *curl;
    struct curl_slist *headers;
    struct buffer answer;
    size_t answer_max;
    char cause[CURL_ERROR_SIZE];
};

/* Ending */

static void detach(struct http_transfer *transfer)
{
    transfer->fetch->transfer = NULL;
    link_remove(&transfer->link);
    curl_multi_remove_handle(transfer->client->multi, transfer->curl);
}

static void transfer_free(struct http_transfer *transfer)
{
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->answer);
    free(transfer);
}

void http_fetch_cancel(struct http_fetch *fetch)
{
    struct http_transfer *transfer = fetch->transfer;
    if (!transfer)
        return;
    detach(transfer);
    transfer_free(transfer);
}

static void finish(struct http_transfer *transfer, CURLcode code)
{
    struct error failure;
    if (code == CURLE_WRITE_ERROR)
        error_format(&failure, ERROR_LIMIT, "the answer is longer than %zu bytes", transfer->answer_max);
    else if (code != CURLE_OK)
        error_format(&failure, ERROR_SYSTEM, "%s",
                     *transfer->cause ? transfer->cause : curl_easy_strerror(code));
    long status = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &seconds);
    struct http_answer answer = {
        .failure = code == CURLE_OK ? NULL : &failure,
        .status = (int)status,
        .body = buffer_slice(&transfer->answer),
        .retry_after = min_i64(max_i64(seconds, 0), INT32_MAX) * 1000,
    };
    detach(transfer);
    transfer->fetch->done(transfer->fetch, &answer);
    transfer_free(transfer);
}

/* libcurl on the loop */

static void drive(struct http_client *client, curl_socket_t fd, int events)
{
    int count;
    curl_multi_socket_action(client->multi, fd, events, &count);
    for (CURLMsg *news; (news = curl_multi_info_read(client->multi, &count));) {
        void *transfer = NULL;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish(transfer, news->data.result);
    }
}

static void on_timer(struct timer *timer)
{
    drive(container_of(timer, struct http_client, timer), CURL_SOCKET_TIMEOUT, 0);
}

static void on_ready(void *client, int fd, int events)
{
    drive(client, fd,
          (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static int set_timer(UNUSED CURLM *multi, long delay, void *context)
{
    struct http_client *client = context;
    struct timers *timers = &client->loop->timers;
    timer_start(timers, &client->timer, delay < 0 ? NEVER : timers->now + delay, on_timer);
    return 0;
}

/* A socket that cannot be watched is left to the request's timeout. */
static int set_watch(UNUSED CURL *curl, curl_socket_t fd, int wanted, void *context, void *watch)
{
    struct http_client *client = context;
    if (wanted == CURL_POLL_REMOVE) {
        if (watch)
            socket_watch_destroy(watch);
        return 0;
    }
    if (!watch) {
        watch = socket_watch_create(client->loop, fd, on_ready, client);
        curl_multi_assign(client->multi, fd, watch);
    }
    if (watch)
        socket_watch_set(watch, (wanted & CURL_POLL_IN ? UV_READABLE : 0) |
                                    (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0));
    return 0;
}

static void client_open(struct http_client *client)
{
    client->multi = curl_multi_init();
    assert(client->multi);
    list_init(&client->fetches);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, set_watch);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS_MAX);
}

void http_client_close(struct http_client *client)
{
    if (!client->multi)
        return;
    list_each_safe (transfer, &client->fetches, struct http_transfer, link)
        http_fetch_cancel(transfer->fetch);
    curl_multi_cleanup(client->multi);
    client->multi = NULL;
    timer_stop(&client->loop->timers, &client->timer);
}

/* Starting */

static size_t collect(const char *bytes, UNUSED size_t one, size_t length, void *context)
{
    struct http_transfer *transfer = context;
    if (!transfer->answer_max)
        return length;
    if (length > transfer->answer_max - transfer->answer.length)
        return CURL_WRITEFUNC_ERROR;
    buffer_append(&transfer->answer, slice_of(bytes, length));
    return length;
}

static void set_tls(CURL *curl, const struct tls_client_files *files)
{
    char *system_directory = NULL;
    curl_easy_getinfo(curl, CURLINFO_CAPATH, &system_directory);
    if (tls_file_given(files->ca_file)) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, files->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(curl, CURLOPT_CA_CACHE_TIMEOUT, 0L);
    } else if (system_directory) {
        /* From the directory one certificate is read. Parsing the whole bundle would hold up the loop. */
        curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    }
    if (tls_file_given(files->certificate_file))
        curl_easy_setopt(curl, CURLOPT_SSLCERT, files->certificate_file);
    if (tls_file_given(files->key_file))
        curl_easy_setopt(curl, CURLOPT_SSLKEY, files->key_file);
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would ask at the terminal */
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}

static void set_request(struct http_transfer *transfer, const struct http_fetch_options *options)
{
    CURL *curl = transfer->curl;
    curl_easy_setopt(curl, CURLOPT_URL, options->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, options->method);
    if (strcmp(options->method, "HEAD") == 0) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    } else if (options->body.length || strcmp(options->method, "GET") != 0) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)options->body.length);
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, slice_chars(options->body));
    }
    /* These two take away what libcurl would add of itself. */
    transfer->headers = curl_slist_append(curl_slist_append(NULL, "Expect:"), "Content-Type:");
    for (size_t i = 0; i < options->header_count; i++)
        curl_slist_append(transfer->headers, options->headers[i]);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "headrace/" HEADRACE_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)options->timeout);
}

void http_fetch_start(struct http_fetch *fetch, struct http_client *client,
                      const struct http_fetch_options *options)
{
    assert(!fetch->transfer);
    if (!client->multi)
        client_open(client);
    CURL *curl = curl_easy_init();
    assert(curl);
    struct http_transfer *transfer = memory_alloc(sizeof *transfer);
    *transfer = (struct http_transfer){client, fetch, .curl = curl, .answer_max = options->answer_max};
    fetch->transfer = transfer;
    list_append(&client->fetches, &transfer->link);

    set_request(transfer, options);
    set_tls(curl, &options->tls);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* cancelling must not wait for a name to be resolved */
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->cause);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    curl_multi_add_handle(client->multi, curl);
}

bool http_url_check(const char *url, struct error *error)
{
    if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
        strncasecmp(url, "https://", strlen("https://")) != 0)
        return error_set(error, ERROR_INVALID, "a URL must begin with http:// or https://");
    CURLU *parts = curl_url();
    CURLUcode code = curl_url_set(parts, CURLUPART_URL, url, 0);
    curl_url_cleanup(parts);
    return code == CURLUE_OK ||
           error_set(error, ERROR_INVALID, "the URL is wrong: %s", curl_url_strerror(code));
}
