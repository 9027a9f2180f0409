/* consume: prints messages, and acknowledges each only once it has been written. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/report.h"

enum { BATCH_MAX = 100, POLL_MS = 20000 };

static bool print_message(const struct invocation *invocation, json_t *message)
{
    struct buffer text = {0};
    if (invocation->prints_json) {
        json_t *shown = json_copy(message);
        json_object_del(shown, "receipt");
        json_write(&text, shown);
    } else {
        answer_message_body(message, &text);
    }
    if (!text.length || text.data[text.length - 1] != '\n')
        buffer_u8(&text, '\n');
    bool is_written = fwrite(text.data, text.length, 1, stdout) == 1 && fflush(stdout) == 0;
    buffer_free(&text);
    return is_written;
}

/* Takes over `request`. */
static bool settle(struct invocation *invocation, const char *pattern, json_t *request, struct error *error)
{
    if (!json_array_size(json_object_get(request, "receipts"))) {
        json_decref(request);
        return true;
    }
    remote_path(&invocation->remote, pattern, invocation->operands.items[0]);
    remote_query(&invocation->remote, "vhost", invocation->vhost);
    json_t *answer = remote_call(&invocation->remote, "POST", request, error);
    if (!answer)
        return false;
    size_t late = json_array_size(json_object_get(answer, "failed"));
    if (late)
        command_complain("%zu messages took longer to print than their lease lasts, and may come again",
                         late);
    json_decref(answer);
    return true;
}

/* What could not be written goes back at once. */
static bool print_batch(struct invocation *invocation, json_t *messages, struct error *error)
{
    json_t *printed = json_array();
    json_t *unprinted = json_array();
    int failure = 0;
    size_t index;
    json_t *message;
    json_array_foreach (messages, index, message) {
        if (!failure && !print_message(invocation, message))
            failure = errno;
        json_array_append(failure ? unprinted : printed, json_object_get(message, "receipt"));
    }
    bool ok = settle(invocation, "/v1/queues/{}/ack", json_pack("{s:o}", "receipts", printed), error);
    ok &= settle(invocation, "/v1/queues/{}/nack",
                 json_pack("{s:o, s:s}", "receipts", unprinted, "delay", "0s"), error);
    return ok &&
           (!failure || error_set(error, ERROR_SYSTEM,
                                  "cannot write the output: %s; what was not written stays in the queue",
                                  strerror(failure)));
}

static json_t *receive(struct invocation *invocation, uint64_t most, uint64_t wait, struct error *error)
{
    struct remote *remote = &invocation->remote;
    remote_path(remote, "/v1/queues/{}/receive", invocation->operands.items[0]);
    remote_query(remote, "vhost", invocation->vhost);
    remote_query(remote, "selector", invocation_flag(invocation, "selector"));
    remote_query(remote, "group", invocation_flag(invocation, "group"));
    remote_query_number(remote, "max", most, "");
    remote_query_number(remote, "wait", wait, "ms");
    return remote_call(remote, "POST", NULL, error);
}

static bool run_consume(struct invocation *invocation, struct error *error)
{
    uint64_t wanted = UINT64_MAX;
    uint64_t patience = UINT64_MAX;
    if (!invocation_quantity(invocation, "count", units_of_count, &wanted, error) ||
        !invocation_quantity(invocation, "wait", units_of_time, &patience, error))
        return false;
    signal(SIGPIPE, SIG_IGN);
    uint64_t taken = 0;
    for (uint64_t waited = 0; taken < wanted;) {
        uint64_t wait = min_u64(patience - waited, POLL_MS);
        json_t *answer = receive(invocation, min_u64(wanted - taken, BATCH_MAX), wait, error);
        size_t count = json_array_size(json_object_get(answer, "messages"));
        bool ok = answer && print_batch(invocation, json_object_get(answer, "messages"), error);
        json_decref(answer);
        if (!ok)
            return false;
        taken += count;
        waited = count ? 0 : waited + wait;
        if (!count && waited >= patience)
            break;
    }
    return taken == wanted || wanted == UINT64_MAX ||
           error_set(error, ERROR_NOT_FOUND,
                     "only %" PRIu64 " of %" PRIu64 " messages came; give a longer --wait", taken, wanted);
}

const struct remote_command consume_commands[] = {
    {"consume",
     "QUEUE",
     1,
     1,
     "Print the bodies of messages, and acknowledge them",
     run_consume,
     {
         {"count", "N", "Stop after so many; without it, go on until interrupted"},
         {"wait", "DURATION", "Stop when none has come for so long; 0 takes what is there"},
         {"selector", "TEXT", "Only those that match, as in \"region = 'eu'\""},
         {"group", "NAME", "For a stream: the reader group"},
     }},
    {0},
};
