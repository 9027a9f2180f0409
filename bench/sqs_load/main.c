/* A load for SQS:  sqs_load PORT QUEUE CONNECTIONS SECONDS
 *
 * Each connection sends ten messages, receives and deletes as many, and begins again. Every body is checked,
 * and every message must come exactly once. It prints how many went all the way, and how long that took. */
#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <time.h>

#include "call.h"
#include "wire.h"

enum { BATCH = 10, BODY_SIZE = 100, NUMBER_DIGITS = 10, EVENTS_MAX = 64, PATIENCE_MS = 30000 };
enum { MESSAGES_MAX = 1 << 30 };

struct worker {
    struct call call;
    enum { SENDING, RECEIVING, DELETING } step;
    unsigned entries; /* in the batch that it waits for */
    unsigned owed;    /* messages that it has yet to receive */
};

struct run {
    const char *queue;
    double stop_at;
    uint64_t sent, deleted;
    uint8_t *seen; /* a bit for each message */
    unsigned working;
    size_t length;
    char request[CALL_BYTES_MAX];
};

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((format(printf, 2, 3))) static void add(struct run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    run->length +=
        (size_t)vsnprintf(run->request + run->length, sizeof run->request - run->length, format, arguments);
    va_end(arguments);
    if (run->length >= sizeof run->request)
        errx(1, "a request is too long");
}

static void begin_request(struct run *run)
{
    run->length = 0;
    add(run, "{\"QueueUrl\":\"http://127.0.0.1/000000000000/%s\",", run->queue);
}

/* Its number, and then letters that depend on that. */
static void make_body(char body[BODY_SIZE + 1], uint64_t number)
{
    snprintf(body, BODY_SIZE, "%0*" PRIu64, NUMBER_DIGITS, number);
    for (size_t i = NUMBER_DIGITS; i < BODY_SIZE; i++)
        body[i] = (char)('a' + (number + i) % 26);
    body[BODY_SIZE] = '\0';
}

static void check_body(struct run *run, const char *body)
{
    char expected[BODY_SIZE + 1];
    uint64_t number = strtoull(body, NULL, 10);
    make_body(expected, number);
    if (number >= run->sent || strncmp(body, expected, BODY_SIZE) != 0 || body[BODY_SIZE] != '"')
        errx(1, "a body is damaged: %.*s", BODY_SIZE, body);
    if (run->seen[number / 8] & 1 << number % 8)
        errx(1, "message %" PRIu64 " came twice", number);
    run->seen[number / 8] |= 1 << number % 8;
}

/* Moves past the next `key`. NULL if there is none. */
static const char *after(const char *text, const char *key)
{
    const char *found = text ? strstr(text, key) : NULL;
    return found ? found + strlen(key) : NULL;
}

static void send_batch(struct run *run, struct worker *worker)
{
    begin_request(run);
    for (unsigned i = 0; i < BATCH; i++) {
        char body[BODY_SIZE + 1];
        make_body(body, run->sent++);
        add(run, "%s{\"Id\":\"%u\",\"MessageBody\":\"%s\"}", i ? "," : "\"Entries\":[", i, body);
    }
    add(run, "]}");
    worker->step = SENDING;
    worker->entries = worker->owed = BATCH;
    call_send(&worker->call, "SendMessageBatch", run->request);
}

static void receive(struct run *run, struct worker *worker)
{
    begin_request(run);
    add(run, "\"MaxNumberOfMessages\":%u,\"WaitTimeSeconds\":20}", worker->owed);
    worker->step = RECEIVING;
    call_send(&worker->call, "ReceiveMessage", run->request);
}

static void delete_received(struct run *run, struct worker *worker, const char *answer)
{
    const char *handle = answer, *body = answer;
    begin_request(run);
    for (worker->entries = 0; (handle = after(handle, "\"ReceiptHandle\":\"")); worker->entries++) {
        body = after(body, "\"Body\":\"");
        check_body(run, body ? body : "");
        add(run, "%s{\"Id\":\"%u\",\"ReceiptHandle\":\"%.*s\"}", worker->entries ? "," : "\"Entries\":[",
            worker->entries, (int)strcspn(handle, "\""), handle);
    }
    if (!worker->entries || worker->entries > worker->owed)
        errx(1, "%u messages came where %u are owed", worker->entries, worker->owed);
    add(run, "]}");
    worker->owed -= worker->entries;
    worker->step = DELETING;
    call_send(&worker->call, "DeleteMessageBatch", run->request);
}

static void check_batch(const struct worker *worker, const char *answer)
{
    unsigned count = 0;
    for (const char *rest = answer; (rest = after(rest, "\"Id\":"));)
        count++;
    if (count != worker->entries || strstr(answer, "\"SenderFault\""))
        errx(1, "part of a batch has failed: %s", answer);
}

static void go_on(struct run *run, struct worker *worker, const char *answer)
{
    if (worker->step == RECEIVING) {
        delete_received(run, worker, answer);
        return;
    }
    check_batch(worker, answer);
    if (worker->step == DELETING)
        run->deleted += worker->entries;
    if (worker->owed)
        receive(run, worker);
    else if (seconds_now() < run->stop_at && run->sent + BATCH <= MESSAGES_MAX)
        send_batch(run, worker);
    else
        run->working--;
}

static void work(struct run *run, int poller)
{
    while (run->working) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_wait(poller, events, EVENTS_MAX, PATIENCE_MS);
        if (count <= 0)
            errx(1, "the broker does not answer");
        for (int i = 0; i < count; i++) {
            struct worker *worker = events[i].data.ptr;
            const char *answer = call_read(&worker->call);
            if (answer)
                go_on(run, worker, answer);
        }
    }
}

int main(int count, char **arguments)
{
    if (count != 5)
        errx(2, "usage: sqs_load PORT QUEUE CONNECTIONS SECONDS");
    static struct run run;
    run.queue = arguments[2];
    run.working = (unsigned)strtoul(arguments[3], NULL, 10);
    run.seen = allocate(MESSAGES_MAX / 8);
    struct worker *workers = allocate(run.working * sizeof *workers);
    int poller = epoll_create1(0);
    for (struct worker *worker = workers; worker < workers + run.working; worker++) {
        call_connect(&worker->call, (uint16_t)strtoul(arguments[1], NULL, 10));
        if (epoll_ctl(poller, EPOLL_CTL_ADD, worker->call.socket, &(struct epoll_event){EPOLLIN, {worker}}))
            err(1, "epoll_ctl");
    }
    double began = seconds_now();
    run.stop_at = began + strtod(arguments[4], NULL);
    for (unsigned i = 0; i < run.working; i++)
        send_batch(&run, &workers[i]);
    work(&run, poller);
    printf("{\"sent\": %" PRIu64 ", \"deleted\": %" PRIu64 ", \"seconds\": %.6f}\n", run.sent, run.deleted,
           seconds_now() - began);
    free(workers);
    free(run.seen);
}
