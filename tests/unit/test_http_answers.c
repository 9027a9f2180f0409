/* Answers that outlive the handler, on a real loop whose client is the other end of a socket pair. */
#include <sys/socket.h>
#include <unistd.h>

#include "net/http_server.h"
#include "unit/unit.h"

#define GET(path) "GET " path " HTTP/1.1\r\nHost: a\r\n\r\n"

struct rig {
    struct loop loop;
    struct logger logger;
    struct http_service service;
    struct http_waiter waiter;
    struct http_request *request; /* the last that was handled */
    int handled, abandoned, drained, sessions_ended;
    int client;
    char heard[4096];
};

static void on_abandoned(struct http_waiter *waiter)
{
    container_of(waiter, struct rig, waiter)->abandoned++;
}

static void on_drained(struct http_waiter *waiter)
{
    container_of(waiter, struct rig, waiter)->drained++;
}

static void handle(struct http_request *request)
{
    struct rig *rig = container_of(request->service, struct rig, service);
    rig->request = request;
    rig->handled++;
    request->session = rig;
    http_defer(request, &rig->waiter);
}

static void end_session(void *session)
{
    ((struct rig *)session)->sessions_ended++;
}

static void do_nothing(UNUSED struct loop *loop)
{
}

static int64_t never(UNUSED struct loop *loop)
{
    return NEVER;
}

static int set_up(void **state)
{
    static const struct loop_owner owner = {do_nothing, do_nothing, never, do_nothing, do_nothing};
    struct rig *rig = *state = memory_new(struct rig);
    rig->service = (struct http_service){handle, end_session, .max_body_size = 8};
    rig->waiter = (struct http_waiter){on_abandoned, on_drained};
    struct error error;
    assert_true(loop_open(&rig->loop, &owner, (struct loop_options){60000, 1}, &rig->logger, &error));
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    rig->client = pair[1];
    connection_open(&rig->loop, (struct transport){.fd = pair[0]}, &http_protocol, &rig->service);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    loop_close(&rig->loop);
    close(rig->client);
    free(rig);
    return 0;
}

/* Sends the text, lets the loop come to rest, and returns the start of what the client can then read. */
static const char *say(struct rig *rig, const char *text)
{
    assert_int_equal(write(rig->client, text, strlen(text)), strlen(text));
    for (int turn = 0; turn < 4; turn++)
        uv_run(&rig->loop.uv, UV_RUN_NOWAIT);
    rig->heard[max_i64(read(rig->client, rig->heard, sizeof rig->heard - 1), 0)] = '\0';
    return rig->heard;
}

static void the_next_request_waits_for_a_late_answer(void **state)
{
    struct rig *rig = *state;
    assert_string_equal(say(rig, GET("/first") GET("/second")), "");
    assert_int_equal(rig->handled, 1);
    assert_slice_equal(rig->request->path, SLICE("/first"));
    http_respond(rig->request, &(struct http_response){.status = 204});
    assert_null(strstr(say(rig, ""), "Content-Length"));
    assert_non_null(strstr(rig->heard, "204 No Content"));
    assert_slice_equal(rig->request->path, SLICE("/second"));
}

static void an_answer_waits_for_its_position(void **state)
{
    struct rig *rig = *state;
    say(rig, GET("/"));
    http_respond(rig->request, &(struct http_response){.status = 201, .position = 7});
    loop_set_durable(&rig->loop, 6);
    assert_string_equal(say(rig, ""), "");
    loop_set_durable(&rig->loop, 7);
    assert_non_null(strstr(say(rig, ""), "201 Created"));
}

static void a_request_is_taken_apart(void **state)
{
    struct rig *rig = *state;
    say(rig, "POST /a%2Fb?x&k%65y=a+b%21%zz&key=2 HTTP/1.1\r\nHost: a\r\nEmpty:\r\nX-List:  a , B \r\n"
             "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n5\r\ndefgh\r\n0\r\nLate: 1\r\n\r\n");
    const struct http_request *request = rig->request;
    assert_slice_equal(request->method, SLICE("POST"));
    assert_slice_equal(request->body, SLICE("abcdefgh"));
    assert_slice_equal(http_request_header(request, "x-list"), SLICE("a , B"));
    assert_true(http_request_has_token(request, "x-list", "b"));
    assert_non_null(http_request_header(request, "empty").data);
    assert_null(http_request_header(request, "late").data);

    struct buffer text = {0};
    assert_true(http_percent_decode(&text, request->path, false));
    assert_slice_equal(buffer_slice(&text), SLICE("/a/b"));
    assert_false(http_percent_decode(&text, SLICE("%4"), false));
    assert_true(http_query_find(request->query, "key", &text));
    assert_slice_equal(buffer_slice(&text), SLICE("a b!%zz"));
    assert_true(http_query_find(request->query, "x", &text) && !text.length);
    assert_false(http_query_find(request->query, "y", &text));
    buffer_free(&text);
}

static void chunks_count_towards_the_limit(void **state)
{
    struct rig *rig = *state;
    say(rig, "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nabcde\r\n4\r\nfghi\r\n");
    assert_non_null(strstr(rig->heard, "HTTP/1.1 413"));
    assert_int_equal(rig->handled, 0);
}

static void large_bodies_share_a_budget(void **state)
{
    struct rig *rig = *state;
    static char body[64 * KiB + 1];
    memset(body, 'x', sizeof body - 1);
    rig->service.max_body_size = MiB;
    rig->service.body_bytes = 256 * MiB; /* held by others */
    say(rig, "PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 65536\r\n\r\n");
    say(rig, body);
    assert_int_equal(rig->service.body_bytes, 256 * MiB + 64 * KiB);
    http_respond(rig->request, &(struct http_response){.status = 204});
    say(rig, "PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 65537\r\n\r\nx");
    assert_non_null(strstr(say(rig, body), "HTTP/1.1 503"));
    assert_int_equal(rig->service.body_bytes, 256 * MiB);
}

static void a_value_cannot_end_its_header(void **state)
{
    struct rig *rig = *state;
    say(rig, GET("/"));
    struct http_header header = {SLICE("Name"), SLICE("a\r\nB:\0c")};
    http_respond(rig->request, &(struct http_response){200, "a\nb", &header, .header_count = 1});
    assert_non_null(strstr(say(rig, ""), "\r\nName: a  B: c\r\n"));
    assert_non_null(strstr(rig->heard, "\r\nContent-Type: a b\r\n"));
}

static void a_stream_is_chunked_and_each_piece_is_gated(void **state)
{
    struct rig *rig = *state;
    say(rig, GET("/") "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n");
    struct http_response response = {200, .body = SLICE("one")};
    assert_true(http_stream_begin(rig->request, &response, &rig->waiter));
    http_stream_write(rig->request, SLICE(""), 0);
    http_stream_write(rig->request, SLICE("0123456789"), 3);
    http_stream_end(rig->request);
    assert_string_equal(strstr(say(rig, ""), "chunked"), "chunked\r\n\r\n3\r\none\r\n");
    loop_set_durable(&rig->loop, 3);
    assert_string_equal(say(rig, ""), "a\r\n0123456789\r\n0\r\n\r\n");
    assert_false(http_stream_begin(rig->request, &response, &rig->waiter));
    assert_string_equal(strstr(say(rig, ""), "chunked"), "chunked\r\n\r\n");
}

static void a_stream_is_told_when_there_is_room(void **state)
{
    static const uint8_t piece[64 * KiB];
    struct rig *rig = *state;
    say(rig, GET("/"));
    http_stream_begin(rig->request, &(struct http_response){.status = 200}, &rig->waiter);
    http_stream_yield(rig->request);
    say(rig, "");
    assert_int_equal(rig->drained, 1);
    http_stream_write(rig->request, slice_of(piece, sizeof piece), 0);
    while (http_stream_has_room(rig->request))
        http_stream_write(rig->request, slice_of(piece, sizeof piece), 0);
    say(rig, "");
    assert_int_equal(rig->drained, 1);
    while (*say(rig, "") || rig->drained == 1)
        continue;
    assert_true(http_stream_has_room(rig->request));
}

static void the_handler_is_told_when_the_client_leaves(void **state)
{
    struct rig *rig = *state;
    say(rig, GET("/poll") GET("/next"));
    shutdown(rig->client, SHUT_WR);
    for (int turn = 0; turn < 4; turn++)
        uv_run(&rig->loop.uv, UV_RUN_NOWAIT);
    assert_int_equal(rig->abandoned, 1);
    assert_int_equal(rig->sessions_ended, 1);
    assert_int_equal(rig->handled, 1);
}

static void a_waiting_client_is_told_that_the_broker_stops(void **state)
{
    struct rig *rig = *state;
    say(rig, GET("/poll"));
    connection_stop(rig->request->connection);
    assert_non_null(strstr(say(rig, ""), "HTTP/1.1 503"));
    assert_int_equal(rig->abandoned, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_next_request_waits_for_a_late_answer),
        TEST(an_answer_waits_for_its_position),
        TEST(a_request_is_taken_apart),
        TEST(chunks_count_towards_the_limit),
        TEST(large_bodies_share_a_budget),
        TEST(a_value_cannot_end_its_header),
        TEST(a_stream_is_chunked_and_each_piece_is_gated),
        TEST(a_stream_is_told_when_there_is_room),
        TEST(the_handler_is_told_when_the_client_leaves),
        TEST(a_waiting_client_is_told_that_the_broker_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
