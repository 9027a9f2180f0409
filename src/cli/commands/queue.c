/* queue list, create, alter, purge and delete. */
#include "base/units.h"
#include "cli/command.h"
#include "cli/report.h"

static void path_of_queue(struct invocation *invocation, const char *pattern)
{
    remote_path(&invocation->remote, pattern, invocation->vhost, invocation->operands.items[0]);
}

/* With --json, the queue as it is now. */
static bool report_change(struct invocation *invocation, const char *change, struct error *error)
{
    if (!invocation->prints_json) {
        report_line("queue '%s' %s", invocation->operands.items[0], change);
        return true;
    }
    path_of_queue(invocation, "/api/queues/{}/{}");
    json_t *queue = remote_call(&invocation->remote, "GET", NULL, error);
    return queue && report_json(queue);
}

static bool run_list(struct invocation *invocation, struct error *error)
{
    static const char *const columns[] = {
        "name", "type", "messages_ready", "messages_unacknowledged", "consumers", "arguments"};
    remote_path(&invocation->remote, "/api/queues/{}", invocation->vhost);
    remote_query(&invocation->remote, "sort", "name");
    json_t *queues = remote_call(&invocation->remote, "GET", NULL, error);
    if (!queues)
        return false;
    if (invocation->prints_json)
        return report_json(queues);
    struct sheet sheet;
    size_t index;
    json_t *queue;
    sheet_begin(&sheet, "NAME\tTYPE\t>READY\t>UNACKNOWLEDGED\t>CONSUMERS\tARGUMENTS");
    json_array_foreach (queues, index, queue) {
        json_object_del(json_object_get(queue, "arguments"), "x-queue-type");
        for (size_t i = 0; i < count_of(columns); i++)
            sheet_add_value(&sheet, json_object_get(queue, columns[i]));
    }
    sheet_print(&sheet);
    json_decref(queues);
    return true;
}

/* A quantity may have a unit. Whatever is no quantity is left as text, for the broker to accept or refuse. */
static json_t *value_of(const char *name, const char *text)
{
    int64_t number;
    uint64_t quantity;
    if (strstr(name, "dead-letter") || strcmp(name, "x-max-age") == 0)
        return json_of_slice(slice_of_string(text));
    if (slice_to_integer(slice_of_string(text), &number))
        return json_integer(number);
    if (units_parse(strstr(name, "bytes") ? units_of_size : units_of_time, text, &quantity) &&
        quantity <= INT64_MAX)
        return json_integer((json_int_t)quantity);
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        return json_boolean(text[0] == 't');
    return json_of_slice(slice_of_string(text));
}

/* The operands after the queue's name. NAME= stands for null. */
static json_t *read_arguments(const struct invocation *invocation, struct error *error)
{
    json_t *arguments = json_object();
    for (size_t i = 1; i < invocation->operands.count; i++) {
        const char *operand = invocation->operands.items[i];
        const char *equals = strchr(operand, '=');
        if (!equals || equals == operand || !slice_is_utf8(slice_of_string(operand))) {
            error_format(error, ERROR_INVALID, "'%s' is not an argument; write it as in max-length=1000",
                         operand);
            json_decref(arguments);
            return NULL;
        }
        struct buffer name = {0};
        buffer_printf(&name, "%s%.*s", strncmp(operand, "x-", 2) ? "x-" : "", (int)(equals - operand),
                      operand);
        const char *key = (const char *)name.data;
        json_put(arguments, key, equals[1] ? value_of(key, equals + 1) : json_null());
        buffer_free(&name);
    }
    return arguments;
}

static bool run_create(struct invocation *invocation, struct error *error)
{
    json_t *arguments = read_arguments(invocation, error);
    if (!arguments)
        return false;
    if (invocation_flag(invocation, "type"))
        json_put_string(arguments, "x-queue-type", invocation_flag(invocation, "type"));
    path_of_queue(invocation, "/api/queues/{}/{}");
    return remote_do(&invocation->remote, "PUT",
                     json_pack("{s:b, s:o}", "durable", true, "arguments", arguments), error) &&
           report_change(invocation, invocation->remote.status == 201 ? "is created" : "exists already",
                         error);
}

static bool run_alter(struct invocation *invocation, struct error *error)
{
    bool pauses = invocation_flag(invocation, "pause");
    bool resumes = invocation_flag(invocation, "resume");
    if (pauses && resumes)
        return error_set(error, ERROR_INVALID, "give either --pause or --resume");
    if (!pauses && !resumes && invocation->operands.count == 1)
        return error_set(error, ERROR_INVALID,
                         "nothing to change; give arguments such as max-length=1000, or --pause or --resume");
    json_t *arguments = read_arguments(invocation, error);
    if (!arguments)
        return false;
    json_t *change = json_pack("{s:o}", "arguments", arguments);
    if (pauses || resumes)
        json_put_boolean(change, "paused", pauses);
    path_of_queue(invocation, "/api/queues/{}/{}");
    return remote_do(&invocation->remote, "PATCH", change, error) &&
           report_change(invocation, "is altered", error);
}

static bool run_purge(struct invocation *invocation, struct error *error)
{
    path_of_queue(invocation, "/api/queues/{}/{}/contents");
    return remote_do(&invocation->remote, "DELETE", NULL, error) &&
           report_change(invocation, "is purged", error);
}

static bool run_delete(struct invocation *invocation, struct error *error)
{
    path_of_queue(invocation, "/api/queues/{}/{}");
    remote_query(&invocation->remote, "if-empty", invocation_flag(invocation, "if-empty") ? "true" : NULL);
    remote_query(&invocation->remote, "if-unused", invocation_flag(invocation, "if-unused") ? "true" : NULL);
    if (!remote_do(&invocation->remote, "DELETE", NULL, error))
        return false;
    if (invocation->prints_json)
        return report_json(json_pack("{s:s}", "deleted", invocation->operands.items[0]));
    return report_change(invocation, "is deleted", error);
}

const struct remote_command queue_commands[] = {
    {"queue list", "", 0, 0, "List the queues", .run = run_list},
    {"queue create",
     "QUEUE [ARGUMENT=VALUE...]",
     1,
     SIZE_MAX,
     "Create a durable queue, with arguments such as message-ttl=1h",
     run_create,
     {{"type", "TYPE", "classic, quorum or stream"}}},
    {"queue alter",
     "QUEUE [ARGUMENT=VALUE...]",
     1,
     SIZE_MAX,
     "Override a live queue's arguments; ARGUMENT= removes an override",
     run_alter,
     {{"pause", NULL, "Stop its deliveries"}, {"resume", NULL, "Let them go on"}}},
    {"queue purge", "QUEUE", 1, 1, "Remove a queue's messages, but for those that consumers hold",
     .run = run_purge},
    {"queue delete",
     "QUEUE",
     1,
     1,
     "Delete a queue",
     run_delete,
     {{"if-empty", NULL, "Only if it has no messages"}, {"if-unused", NULL, "Only if it has no consumers"}}},
    {0},
};
