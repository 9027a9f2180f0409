/* publish: one message from the command line or standard input, or one for each line. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/read_file.h"
#include "cli/report.h"

static bool add_options(struct invocation *invocation, struct error *error)
{
    static const struct {
        const char *flag, *parameter;
    } plain[] = {{"id", "message_id"},     {"content-type", "content_type"},
                 {"priority", "priority"}, {"delay", "delay"},
                 {"ttl", "expiration"},    {"group", "group"}};
    struct remote *remote = &invocation->remote;
    remote_query(remote, "vhost", invocation->vhost);
    for (size_t i = 0; i < count_of(plain); i++)
        remote_query(remote, plain[i].parameter, invocation_flag(invocation, plain[i].flag));
    for (size_t i = 0; i < invocation->flags.count; i++) {
        struct given_flag flag = invocation->flags.items[i];
        const char *equals = strchr(flag.value, '=');
        if (strcmp(flag.name, "header") != 0)
            continue;
        if (!equals)
            return error_set(error, ERROR_INVALID, "--header must be NAME=VALUE, not '%s'", flag.value);
        struct buffer name = {0};
        buffer_printf(&name, "header.%.*s", (int)(equals - flag.value), flag.value);
        remote_query(remote, (const char *)name.data, equals + 1);
        buffer_free(&name);
    }
    return true;
}

static json_t *post(struct invocation *invocation, struct slice body, struct error *error)
{
    remote_path(&invocation->remote, "/v1/queues/{}/messages", invocation->operands.items[0]);
    return add_options(invocation, error) ? remote_send(&invocation->remote, "POST", body, error) : NULL;
}

/* The queue is declared only if it is missing, since one that exists may have any arguments. */
static bool publish(struct invocation *invocation, struct slice body, struct error *error)
{
    json_t *answer = post(invocation, body, error);
    if (!answer && error->kind == ERROR_NOT_FOUND) {
        struct error missing = *error;
        if (!invocation_flag(invocation, "create"))
            return error_set(error, missing.kind, "%s; --create makes a missing queue", missing.text);
        remote_path(&invocation->remote, "/api/queues/{}/{}", invocation->vhost,
                    invocation->operands.items[0]);
        if (remote_do(&invocation->remote, "PUT", json_pack("{s:b}", "durable", true), error))
            answer = post(invocation, body, error);
    }
    if (!answer)
        return false;
    if (invocation->prints_json)
        return report_json(answer);
    json_decref(answer);
    return true;
}

/* Without its line end, and at the start without a byte-order mark. */
static struct slice content_of_line(struct slice line, bool is_first)
{
    if (is_first)
        line = text_without_mark(line);
    line.length -= line.length && line.data[line.length - 1] == '\n';
    line.length -= line.length && line.data[line.length - 1] == '\r';
    return line;
}

static bool publish_lines(struct invocation *invocation, struct error *error)
{
    char *line = NULL;
    size_t capacity = 0;
    uint64_t number = 0;
    bool ok = true;
    for (ssize_t length; ok && (length = getline(&line, &capacity, stdin)) >= 0;) {
        struct slice body = content_of_line(slice_of(line, (size_t)length), number++ == 0);
        ok = !body.length || publish(invocation, body, error);
        if (number % 100 == 0 && !isatty(STDIN_FILENO))
            report_progress("%" PRIu64 " lines published", number);
    }
    report_progress_end();
    free(line);
    if (!ok)
        return error_prefix(error, "line %" PRIu64 " (those before it are published): ", number);
    return !ferror(stdin) ||
           error_set(error, ERROR_SYSTEM, "cannot read standard input: %s", strerror(errno));
}

static bool run_publish(struct invocation *invocation, struct error *error)
{
    bool has_body = invocation->operands.count == 2;
    if (invocation_flag(invocation, "lines")) {
        if (has_body || invocation_flag(invocation, "id"))
            return error_set(
                error, ERROR_INVALID,
                "--lines reads many messages from standard input, so it takes neither a body nor --id");
        return publish_lines(invocation, error);
    }
    if (has_body)
        return publish(invocation, slice_of_string(invocation->operands.items[1]), error);
    if (isatty(STDIN_FILENO))
        fputs("Type the message, and end it with Ctrl-D.\n", stderr);
    struct buffer body = {0};
    bool ok = read_file("-", GiB, &body, error) && publish(invocation, buffer_slice(&body), error);
    buffer_free(&body);
    return ok;
}

const struct remote_command publish_commands[] = {
    {"publish",
     "QUEUE [BODY]",
     1,
     2,
     "Send a persistent message; with no body, standard input is the message",
     run_publish,
     {
         {"create", NULL, "Create the queue if it is missing"},
         {"lines", NULL, "Send each line of standard input that is not empty as a message"},
         {"header", "NAME=VALUE", "Add a header; repeatable"},
         {"id", "ID", "The message's id, by which a queue can deduplicate"},
         {"content-type", "TYPE", "As in application/json"},
         {"priority", "N", "From 0 to 255"},
         {"delay", "DURATION", "Deliver it no sooner, as in 10m"},
         {"ttl", "DURATION", "Let it expire after so long"},
         {"group", "NAME", "Keep it in order with the others of this group"},
     }},
    {0},
};
