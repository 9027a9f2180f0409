#include "fuzz/stage.h"

#include <err.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CONVERSATIONS_MAX = 100, TURNS_MAX = 100 };

static struct stage *current;

static void ignore_line(UNUSED const struct logger *logger, UNUSED enum log_level level,
                        UNUSED const char *line)
{
}

const struct logger stage_logger = {LOG_DEBUG, ignore_line};

static void require(bool holds, const struct error *error)
{
    if (holds)
        return;
    warnx("%s", error->text);
    abort();
}

struct broker_options stage_options(void)
{
    struct broker_options options = broker_default_options(256 * MiB);
    options.store.log_file_size = options.store.segment_size = 16 * KiB;
    options.max_message_size = 64 * KiB;
    options.cache_size = 4 * KiB;
    options.page_size = KiB;
    return options;
}

/* Turns */

static void begin_turn(UNUSED struct loop *loop)
{
    broker_set_time(&current->broker, broker_now(&current->broker) + 10);
}

static void end_turn(struct loop *loop)
{
    broker_end_turn(&current->broker);
    bus_end_turn(&current->bus);
    require(!broker_failure(&current->broker), broker_failure(&current->broker));
    loop_set_durable(loop, broker_durable(&current->broker));
}

static int64_t next_turn(UNUSED struct loop *loop)
{
    return NEVER;
}

static void settle(int socket)
{
    uint8_t answer[16 * KiB];
    for (int turn = 0, quiet = 0; turn < TURNS_MAX && quiet < 2; turn++, quiet++) {
        uv_run(&current->loop.uv, UV_RUN_NOWAIT);
        while (fake_disk_step(&current->disk) || read(socket, answer, sizeof answer) > 0)
            quiet = 0;
    }
}

/* Its life */

/* Routes and links are left out: what a fuzzer defines must not reach any host or file. */
static enum http_diversion keep_inside(struct http_request *request)
{
    static const char *const harmless[] = {"/v1/",           "/api/queues/",   "/api/exchanges/",
                                           "/api/bindings/", "/api/policies/", "/api/schemas/",
                                           "/api/workflows/"};
    bool is_harmless = slice_is(request->method, "GET");
    for (size_t i = 0; i < count_of(harmless); i++)
        is_harmless |= slice_starts_with(request->path, slice_of_string(harmless[i]));
    if (!is_harmless)
        request->method = SLICE("GET");
    return HTTP_KEPT;
}

static void open_broker(struct stage *stage, int64_t now)
{
    struct broker_options options = stage_options();
    struct error error;
    require(
        broker_open(&stage->broker, &options, &stage->disk.disk, &stage->random, &stage_logger, now, &error),
        &error);
}

static void close_broker(struct stage *stage)
{
    struct error error;
    require(broker_close(&stage->broker, &error), &error);
}

struct stage *stage_get(void)
{
    static const struct loop_owner owner = {begin_turn, end_turn, .next_turn = next_turn};
    static struct settings settings = {.mqtt_max_in_flight = 4,
                                       .xmpp_domain = "localhost"}; /* no port is on */
    if (current && current->conversations >= CONVERSATIONS_MAX)
        stage_strike(NULL);
    if (current)
        return current;
    struct stage *stage = current = memory_new(struct stage);
    struct error error;
    stage->random = random_seeded(1);
    fake_disk_init(&stage->disk, &stage->random, &stage->counts);
    require(loop_open(&stage->loop, &owner, (struct loop_options){10000, 100}, &stage_logger, &error),
            &error);
    open_broker(stage, STAGE_MOMENT);
    bus_open(&stage->bus, &stage->broker, &stage->loop);
    listeners_begin_serving(&stage->services, &stage->broker, &settings);
    require(listeners_open(&stage->services, &stage->loop, &stage->broker, NULL, &settings, &error), &error);
    stage->services.api.http.divert = keep_inside;
    return stage;
}

void stage_strike(void (*keep)(struct fake_disk *disk))
{
    struct stage *stage = current;
    if (!stage)
        return;
    int64_t now = broker_now(&stage->broker);
    broker_begin_stop(&stage->broker);
    listeners_end_serving(&stage->services);
    bus_close(&stage->bus);
    loop_close(&stage->loop);
    listeners_close(&stage->services);
    stage->disk.disk.ops->drain(&stage->disk.disk);
    close_broker(stage);
    if (keep)
        keep(&stage->disk);
    fake_disk_restart(&stage->disk);
    open_broker(stage, now);
    close_broker(stage);
    fake_disk_free(&stage->disk);
    free(stage);
    current = NULL;
}

void stage_converse(const struct protocol *protocol, void *service, struct slice prelude, struct slice input)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) < 0)
        err(1, "socketpair");
    struct transport transport = {.fd = pair[0], .scratch = &current->loop.scratch};
    address_parse(&transport.peer, "127.0.0.1", 1);
    transport.local = transport.peer;
    connection_open(&current->loop, transport, protocol, service);
    size_t cut = input.length * (input.length % 7) / 7;
    struct slice pieces[] = {prelude, slice_of(input.data, cut), slice_after(input, cut)};
    for (size_t i = 0; i < count_of(pieces); i++) {
        send(pair[1], pieces[i].data, pieces[i].length, MSG_NOSIGNAL);
        settle(pair[1]);
    }
    close(pair[1]);
    settle(-1);
    list_each_safe (connection, &current->loop.connections, struct connection, link)
        connection_destroy(connection);
    current->conversations++;
}
