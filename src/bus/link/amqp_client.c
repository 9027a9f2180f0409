#include "bus/link/amqp_client.h"

#include <stdarg.h>
#include <stdio.h>

#include "bus/link/amqp_request.h"
#include "bus/link/amqp_wire.h"
#include "net/dial.h"

/* Without a bound on the requests under way, both ends could wait for the other to read. */
enum { REQUESTS_SENT_MAX = 128, FIRST_RETRY_MS = 50 };

struct request {
    struct buffer method;
    struct buffer probe; /* a passive declaration that goes first, and alone; empty once it has failed */
};

/* Requests */

static void request_free(struct request *request)
{
    buffer_free(&request->method);
    buffer_free(&request->probe);
    free(request);
}

static void send_requests(struct amqp_client *client)
{
    while (client->requests_sent < min_u64(client->requests.count, REQUESTS_SENT_MAX)) {
        const struct request *oldest = ring_first(&client->requests);
        const struct request *request = ring_at(&client->requests, client->requests_sent);
        if (client->requests_sent && (oldest->probe.length || request->probe.length))
            return;
        connection_await(client->connection, broker_barrier(client->bus->broker));
        amqp_wire_send_encoded(client->wire, AMQP_CLIENT_CHANNEL,
                               buffer_slice(request->probe.length ? &request->probe : &request->method));
        client->requests_sent++;
    }
}

static struct request *request_create(const struct amqp_method *method)
{
    struct request *request = memory_new(struct request);
    amqp_request_encode(method, &request->method);
    return request;
}

void amqp_client_ask(struct amqp_client *client, const struct amqp_method *method, bool if_missing)
{
    struct request *request = request_create(method);
    if (if_missing) {
        struct amqp_method passive = *method;
        passive.passive = true;
        amqp_request_encode(&passive, &request->probe);
    }
    ring_append(&client->requests, request);
    send_requests(client);
}

static void take_answer(struct amqp_client *client, uint32_t method, struct slice payload)
{
    if (!client->requests_sent) {
        amqp_client_fail(client, "it sent method %u.%u, which answers nothing", method >> 16,
                         method & 0xFFFF);
        return;
    }
    request_free(ring_remove(&client->requests, 0));
    client->requests_sent--;
    send_requests(client);
    client->ops->told(client, method, payload);
}

/* The channel does not outlive a passive declaration that finds nothing. */
static void take_channel_close(struct amqp_client *client, struct slice payload)
{
    struct amqp_fault fault = amqp_wire_read_close(payload);
    struct request *request = ring_first(&client->requests);
    amqp_wire_send(client->wire, AMQP_CLIENT_CHANNEL, &(struct amqp_method){.id = AMQP_CHANNEL_CLOSE_OK});
    if (fault.code != AMQP_NOT_FOUND || !request || !request->probe.length) {
        amqp_client_lose(client, &fault);
        return;
    }
    buffer_free(&request->probe);
    ring_insert(&client->requests, 0, request_create(&(struct amqp_method){.id = AMQP_CHANNEL_OPEN}));
    client->requests_sent = 0;
    send_requests(client);
}

void amqp_client_attend(struct amqp_client *client, uint32_t method, struct slice payload)
{
    if (method == AMQP_BASIC_ACK || method == AMQP_BASIC_NACK)
        client->ops->told(client, method, payload);
    else if (method == AMQP_BASIC_CANCEL)
        amqp_client_fail(client, "it cancelled the consumer, as it does when the queue is deleted");
    else if (method == AMQP_CHANNEL_CLOSE)
        take_channel_close(client, payload);
    else
        take_answer(client, method, payload);
}

/* Connecting, and losing the connection */

static void disconnect(struct amqp_client *client)
{
    if (client->wire)
        amqp_wire_abandon(client->wire);
    client->wire = NULL;
    client->connection = NULL;
    slice_free(&client->far_name);
    slice_free(&client->blocked);
    while (client->requests.count)
        request_free(ring_remove(&client->requests, 0));
    ring_free(&client->requests);
    client->requests_sent = 0;
}

static void on_retry(struct timer *timer)
{
    struct amqp_client *client = container_of(timer, struct amqp_client, retry);
    client->attempts++;
    if (!client->bus->broker->stopping)
        amqp_client_open(client);
}

void amqp_client_lose(struct amqp_client *client, struct amqp_fault *fault)
{
    struct timers *timers = &client->bus->loop->timers;
    disconnect(client);
    if (client->bus->broker->stopping)
        return;
    client->retry_delay = min_i64(max_i64(client->retry_delay * 2, FIRST_RETRY_MS), client->retry_limit);
    if (client->retry_limit)
        timer_start(timers, &client->retry, timers->now + client->retry_delay, on_retry);
    error_format_prefix(&fault->error, "%s: ", slice_chars(amqp_client_uri(client)->shown));
    client->ops->lost(client, fault);
}

void amqp_client_fail(struct amqp_client *client, const char *format, ...)
{
    struct amqp_fault fault = {.error.kind = ERROR_SYSTEM};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault.error.text, sizeof fault.error.text, format, arguments);
    va_end(arguments);
    amqp_client_lose(client, &fault);
}

static void on_dial_failed(void *service, const struct error *error)
{
    struct amqp_client *client = service;
    client->dial = NULL;
    amqp_client_fail(client, "%s", error->text);
}

void amqp_client_open(struct amqp_client *client)
{
    const struct amqp_uri *uri = amqp_client_uri(client);
    struct dial_options options = {
        .host = slice_chars(uri->host),
        .port = uri->port,
        .timeout = uri->connection_timeout,
        .tls = uri->tls,
        .files = {slice_chars(uri->ca_file), slice_chars(uri->certificate_file), slice_chars(uri->key_file)},
        .server_name = slice_chars(uri->server_name),
        .trusts_anybody = uri->trusts_anybody,
        .protocol = &amqp_wire_protocol,
        .service = client,
        .failed = on_dial_failed,
    };
    client->dial = dial_start(client->bus->loop, &options);
}

void amqp_client_close(struct amqp_client *client)
{
    if (client->dial)
        dial_cancel(client->dial);
    disconnect(client);
    timer_stop(&client->bus->loop->timers, &client->retry);
    amqp_uris_free(&client->uris);
    slice_free(&client->name);
}
