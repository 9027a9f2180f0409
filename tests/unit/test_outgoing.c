/* Dialling and the HTTP client, against a listener on the same loop. */
#include <stdio.h>

#include "net/dial.h"
#include "net/http_client.h"
#include "net/listener.h"
#include "unit/unit.h"

enum { PATIENCE_MS = 60000 };

struct scene {
    struct loop loop;
    struct logger logger;
    uint16_t port;
    int accepted, outcomes;
    struct connection *served;
    struct http_client client;
    struct http_fetch fetch;
    int status;
    char text[sizeof(struct error)];
};

static void do_nothing(UNUSED struct loop *loop)
{
}

static int64_t never(UNUSED struct loop *loop)
{
    return NEVER;
}

static void ignore(UNUSED void *state)
{
}

static void *on_accepted(struct connection *connection, void *service)
{
    struct scene *scene = service;
    scene->accepted++;
    scene->served = connection;
    return scene;
}

static size_t answer_with_redirect(void *state, struct slice bytes)
{
    if (!memmem(bytes.data, bytes.length, "\r\n\r\n", 4))
        return 0;
    connection_send(((struct scene *)state)->served,
                    SLICE("HTTP/1.1 302 Found\r\nLocation: /\r\nContent-Length: 5\r\n\r\nmoved"));
    return bytes.length;
}

static const struct protocol server = {.name = "test",
                                       .opened = on_accepted,
                                       .received = answer_with_redirect,
                                       .drained = ignore,
                                       .closed = ignore};

static int set_up(void **state)
{
    static const struct loop_owner owner = {
        .begin_turn = do_nothing, .end_turn = do_nothing, .next_turn = never};
    struct scene *scene = *state = memory_new(struct scene);
    struct error error;
    assert_true(
        loop_open(&scene->loop, &owner, (struct loop_options){PATIENCE_MS, 10}, &scene->logger, &error));
    struct listener_options options = {.name = "test", .protocol = &server, .service = scene};
    assert_true(listener_bind(&scene->loop, "127.0.0.1", 0, &options, &error));
    struct listener *listener = list_first(&scene->loop.listeners, struct listener, link);
    assert_true(listener_start_all(&scene->loop, &error));
    struct sockaddr_in address = {0};
    getsockname(listener->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    scene->port = ntohs(address.sin_port);
    scene->client.loop = &scene->loop;
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    http_client_close(&scene->client);
    loop_close(&scene->loop);
    free(scene);
    return 0;
}

static void note_outcome(struct scene *scene, struct slice text)
{
    snprintf(scene->text, sizeof scene->text, "%.*s", SLICE_ARGS(text));
    scene->outcomes++;
    uv_stop(&scene->loop.uv);
}

static void *on_dialled(struct connection *connection, void *scene)
{
    connection_send(connection, SLICE("GET / HTTP/1.1\r\n\r\n"));
    return scene;
}

static size_t note_bytes(void *scene, struct slice bytes)
{
    note_outcome(scene, bytes);
    return bytes.length;
}

static void note_failure(void *scene, const struct error *error)
{
    note_outcome(scene, slice_of_string(error->text));
}

static struct dial *dial(struct scene *scene, const char *host)
{
    static const struct protocol caller = {
        .name = "test", .opened = on_dialled, .received = note_bytes, .drained = ignore, .closed = ignore};
    struct dial_options options = {
        host, scene->port, PATIENCE_MS, .protocol = &caller, .service = scene, .failed = note_failure};
    return dial_start(&scene->loop, &options);
}

static void a_name_is_dialled_and_cancelled_dials_are_not(void **state)
{
    struct scene *scene = *state;
    dial_cancel(dial(scene, "localhost"));
    dial_cancel(dial(scene, "127.0.0.1"));
    dial(scene, "localhost");
    loop_run(&scene->loop);
    assert_non_null(strstr(scene->text, "302 Found"));
    assert_int_equal(scene->accepted, 1);
}

static void a_refused_dial_says_why(void **state)
{
    struct scene *scene = *state;
    listener_close(list_first(&scene->loop.listeners, struct listener, link));
    dial(scene, "127.0.0.1");
    assert_int_equal(scene->outcomes, 0);
    loop_run(&scene->loop);
    assert_non_null(strstr(scene->text, "cannot connect to 127.0.0.1:"));
    assert_non_null(strstr(scene->text, "refused"));
}

static void note_answer(struct http_fetch *fetch, const struct http_answer *answer)
{
    struct scene *scene = container_of(fetch, struct scene, fetch);
    scene->status = answer->status;
    note_outcome(scene, answer->failure ? slice_of_string(answer->failure->text) : answer->body);
}

static void get(struct scene *scene, const char *scheme, size_t answer_max)
{
    char url[64];
    snprintf(url, sizeof url, "%s://127.0.0.1:%u/", scheme, scene->port);
    scene->fetch.done = note_answer;
    http_fetch_start(
        &scene->fetch, &scene->client,
        &(struct http_fetch_options){"GET", url, .timeout = PATIENCE_MS, .answer_max = answer_max});
}

static void requests_share_a_connection_and_follow_no_redirect(void **state)
{
    struct scene *scene = *state;
    get(scene, "http", 5);
    http_fetch_cancel(&scene->fetch);
    for (int i = 1; i <= 3; i++) {
        get(scene, "http", 5);
        loop_run(&scene->loop);
        assert_int_equal(scene->outcomes, i);
        assert_int_equal(scene->status, 302);
        assert_string_equal(scene->text, "moved");
    }
    assert_int_equal(scene->accepted, 1);
}

static void long_answers_and_other_schemes_fail(void **state)
{
    struct scene *scene = *state;
    get(scene, "ftp", 5);
    loop_run(&scene->loop);
    assert_non_null(strstr(scene->text, "ftp"));
    assert_int_equal(scene->accepted, 0);
    get(scene, "http", 4);
    loop_run(&scene->loop);
    assert_string_equal(scene->text, "the answer is longer than 4 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_name_is_dialled_and_cancelled_dials_are_not, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_refused_dial_says_why, set_up, tear_down),
        cmocka_unit_test_setup_teardown(requests_share_a_connection_and_follow_no_redirect, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(long_answers_and_other_schemes_fail, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
