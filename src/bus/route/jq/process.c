#include "bus/route/jq/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/input.h"

enum { READ_SIZE = 64 * KiB };

void jq_frame_put(struct buffer *out, enum jq_frame_kind kind, struct slice text)
{
    buffer_le32(out, (uint32_t)text.length);
    buffer_u8(out, (uint8_t)kind);
    buffer_append(out, text);
}

bool jq_frame_next(struct slice *bytes, struct jq_frame *frame)
{
    struct input in = input_of(*bytes);
    size_t length = input_le32(&in);
    frame->kind = (enum jq_frame_kind)input_u8(&in);
    frame->text = input_bytes(&in, length);
    if (!input_ok(&in))
        return false;
    *bytes = input_rest(&in);
    return true;
}

bool jq_answer_next(struct slice *bytes, struct slice *outputs, struct jq_frame *last)
{
    struct slice rest = *bytes;
    do {
        *outputs = slice_of(bytes->data, bytes->length - rest.length);
        if (!jq_frame_next(&rest, last))
            return false;
    } while (last->kind == JQ_OUTPUT);
    *bytes = rest;
    return true;
}

static int spawn(pid_t *id, int socket)
{
    char name[] = "headrace";
    char command[] = JQ_WORKER_COMMAND;
#ifdef __SANITIZE_ADDRESS__
    /* AddressSanitizer cannot live within a limit on address space, and has its own. */
    char options[] =
        "ASAN_OPTIONS=max_allocation_size_mb=128:allocator_may_return_null=1:quarantine_size_mb=8";
    char *environment[] = {options, NULL};
#else
    char *environment[] = {NULL};
#endif
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    int failure =
        posix_spawn(id, "/proc/self/exe", &actions, NULL, (char *[]){name, command, NULL}, environment);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

bool jq_process_start(struct jq_process *process, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, ERROR_SYSTEM, "cannot start a worker for jq: %s", strerror(errno));
    pid_t id;
    int failure = spawn(&id, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return error_set(error, ERROR_SYSTEM, "cannot start a worker for jq: %s", strerror(failure));
    }
    *process = (struct jq_process){id, ends[0]};
    return true;
}

/* A process that is ending already keeps its own status. */
static int reap(struct jq_process *process)
{
    int status = 0;
    kill(process->id, SIGKILL);
    while (waitpid(process->id, &status, 0) < 0 && errno == EINTR) {
    }
    close(process->socket);
    *process = (struct jq_process){0};
    return status;
}

void jq_process_end(struct jq_process *process)
{
    if (process->id)
        reap(process);
}

void jq_process_bury(struct jq_process *process, struct error *cause)
{
    int status = reap(process);
    if (WIFEXITED(status) && WEXITSTATUS(status) == JQ_EXIT_TIME)
        error_format(cause, ERROR_LIMIT,
                     "the program takes too long; it has a second, and one more for each MiB");
    else if (WIFEXITED(status) && WEXITSTATUS(status) == JQ_EXIT_MEMORY)
        error_format(cause, ERROR_LIMIT, "the program takes more than its %zu MiB of memory",
                     JQ_MEMORY_MAX / MiB);
    else
        error_format(cause, ERROR_LIMIT, "the program has crashed jq (%s)",
                     WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it has ended");
}

static bool send_all(int socket, struct slice bytes)
{
    while (bytes.length) {
        ssize_t sent = send(socket, bytes.data, bytes.length, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        bytes = slice_after(bytes, (size_t)max_i64(sent, 0));
    }
    return true;
}

static bool receive_answer(int socket, struct buffer *in, struct slice *outputs, struct jq_frame *last)
{
    for (struct slice rest = {0}; !jq_answer_next(&rest, outputs, last); rest = buffer_slice(in)) {
        ssize_t count = read(socket, buffer_reserve(in, READ_SIZE), READ_SIZE);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        in->length += (size_t)max_i64(count, 0);
    }
    return true;
}

static bool ask(struct jq_process *process, struct jq_frame request, struct buffer *outputs,
                struct error *error)
{
    struct buffer bytes = {0};
    jq_frame_put(&bytes, request.kind, request.text);
    bool sent = send_all(process->socket, buffer_slice(&bytes));
    bytes.length = 0;
    struct slice frames;
    struct jq_frame last;
    bool answered = sent && receive_answer(process->socket, &bytes, &frames, &last);
    if (!answered)
        jq_process_bury(process, error);
    else if (last.kind != JQ_DONE)
        error_format(error, ERROR_INVALID, "%.*s", SLICE_ARGS(last.text));
    else if (outputs)
        buffer_append(outputs, frames);
    buffer_free(&bytes);
    return answered && last.kind == JQ_DONE;
}

bool jq_process_compile(struct jq_process *process, struct slice program, struct error *error)
{
    return (process->id || jq_process_start(process, error)) &&
           ask(process, (struct jq_frame){JQ_COMPILE, program}, NULL, error);
}

bool jq_process_run(struct jq_process *process, struct slice input, struct buffer *outputs,
                    struct error *error)
{
    return ask(process, (struct jq_frame){JQ_INPUT, input}, outputs, error);
}
