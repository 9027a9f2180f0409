/* route list and test. */
#include <unistd.h>

#include "bus/route/parts.h"
#include "bus/route/route.h"
#include "bus/route/target.h"
#include "bus/vetting.h"
#include "cli/command.h"
#include "cli/definitions_file.h"
#include "cli/read_file.h"
#include "cli/report.h"
#include "core/message/json_fields.h"

/* A source or a sink, as in "queue jobs". Of one outside only the type is told, since the rest is secret. */
static void describe_end(struct buffer *out, json_t *end)
{
    static const char *const local[] = {"queue", "exchange", "routing_key"};
    size_t start = out->length;
    for (size_t i = 0; i < count_of(local); i++) {
        if (json_member(end, local[i]))
            buffer_printf(out, "%s%s %s", out->length > start ? " " : "", local[i],
                          answer_text(end, local[i]));
    }
    for (void *at = json_object_iter(end); at && out->length == start; at = json_object_iter_next(end, at)) {
        if (json_is_among(" amqp webhook outbox inbox ", json_object_iter_key(at)))
            buffer_printf(out, "%s", json_object_iter_key(at));
    }
}

/* "to" may be one or a list, and "from" is one. */
static size_t count_ends(const json_t *ends)
{
    return json_is_array(ends) ? json_array_size(ends) : 1;
}

static json_t *end_at(json_t *ends, size_t index)
{
    return json_is_array(ends) ? json_array_get(ends, index) : ends;
}

static void add_ends(struct sheet *sheet, json_t *ends)
{
    struct buffer text = {0};
    for (size_t i = 0; i < count_ends(ends); i++) {
        buffer_printf(&text, "%s", i ? ", " : "");
        describe_end(&text, end_at(ends, i));
    }
    sheet_add_bytes(sheet, buffer_slice(&text));
    buffer_free(&text);
}

static bool run_list(struct invocation *invocation, struct error *error)
{
    static const char *const facts[] = {"state", "moved", "filtered", "failed", "last_error"};
    remote_path(&invocation->remote, "/api/routes/{}", invocation->vhost);
    remote_query(&invocation->remote, "sort", "name");
    json_t *routes = remote_call(&invocation->remote, "GET", NULL, error);
    if (!routes || invocation->prints_json)
        return routes && report_json(routes);
    struct sheet sheet;
    size_t index;
    json_t *route;
    sheet_begin(&sheet, "NAME\tFROM\tTO\tSTATE\t>MOVED\t>FILTERED\t>FAILED\tLAST ERROR");
    json_array_foreach (routes, index, route) {
        sheet_add_value(&sheet, json_member(route, "name"));
        add_ends(&sheet, json_member(json_member(route, "definition"), "from"));
        add_ends(&sheet, json_member(json_member(route, "definition"), "to"));
        for (size_t i = 0; i < count_of(facts); i++)
            sheet_add_value(&sheet, json_member(route, facts[i]));
    }
    sheet_print(&sheet);
    json_decref(routes);
    return true;
}

/* The route to test */

static json_t *fetch_route(struct invocation *invocation, struct error *error)
{
    remote_path(&invocation->remote, "/api/routes/{}/{}", invocation->vhost, invocation->operands.items[0]);
    json_t *answer = remote_call(&invocation->remote, "GET", NULL, error);
    json_t *route = json_incref(json_member(answer, "definition"));
    json_decref(answer);
    return route;
}

/* As `apply` would, but for what only a broker knows. */
static bool check_route(const char *name, const json_t *route, struct error *error)
{
    struct needs needs;
    struct vetting *vetting = vetting_create();
    bool is_good = needs_find(&needs, &route_kind, slice_of_string(name), route, error);
    if (is_good) {
        vetting_add(vetting, &needs);
        vetting_run(vetting);
        is_good = vetting_check(vetting, &needs, error);
    }
    vetting_free(vetting);
    needs_free(&needs);
    return is_good;
}

static json_t *find_route(const struct invocation *invocation, const struct definitions_file *file,
                          struct error *error)
{
    const char *name = invocation->operands.items[0];
    const char *vhost = invocation_flag(invocation, "vhost");
    size_t index;
    json_t *route;
    json_array_foreach (json_member(file->json, "routes"), index, route) {
        if (strcmp(answer_text(route, "name"), name) != 0 ||
            (vhost && json_member(route, "vhost") && strcmp(answer_text(route, "vhost"), vhost) != 0))
            continue;
        json_object_del(route, "name");
        json_object_del(route, "vhost");
        if (check_route(name, route, error))
            return json_incref(route);
        error_format_prefix(error, "routes[%zu]: ", index);
        definitions_file_blame(file, error);
        return NULL;
    }
    error_format(error, ERROR_NOT_FOUND, "%s has no route '%s'", file->path, name);
    return NULL;
}

static json_t *load_route(struct invocation *invocation, struct error *error)
{
    const char *path = invocation_flag(invocation, "file");
    if (!path)
        return fetch_route(invocation, error);
    struct definitions_file file;
    json_t *route = definitions_file_read(&file, path, error) ? find_route(invocation, &file, error) : NULL;
    definitions_file_free(&file);
    return route;
}

/* The sample */

static bool read_properties(const struct invocation *invocation, struct buffer *out, struct error *error)
{
    json_t *properties = json_object();
    json_t *headers = json_object();
    bool is_good = true;
    for (size_t i = 0; is_good && i < invocation->flags.count; i++) {
        struct given_flag flag = invocation->flags.items[i];
        struct slice value = slice_of_string(flag.value);
        struct slice name;
        if (strcmp(flag.name, "id") == 0 || strcmp(flag.name, "content-type") == 0)
            json_put_text(properties, strcmp(flag.name, "id") == 0 ? "message_id" : "content_type", value);
        else if (strcmp(flag.name, "header") == 0)
            is_good =
                (slice_cut(&value, '=', &name) &&
                 json_object_setn_new(headers, slice_chars(name), name.length, json_of_slice(value)) == 0) ||
                error_set(error, ERROR_INVALID, "--header must be NAME=VALUE, not '%s'", flag.value);
    }
    if (json_object_size(headers))
        json_put(properties, "headers", json_incref(headers));
    is_good = is_good && json_to_properties(properties, out, error);
    json_decref(headers);
    json_decref(properties);
    return is_good;
}

static bool read_body(const struct invocation *invocation, struct buffer *body, struct error *error)
{
    if (invocation->operands.count == 2) {
        buffer_append(body, slice_of_string(invocation->operands.items[1]));
        return true;
    }
    if (isatty(STDIN_FILENO))
        fputs("Type the message, and end it with Ctrl-D.\n", stderr);
    return read_file("-", GiB, body, error);
}

static struct message *read_sample(const struct invocation *invocation, struct pool *pool,
                                   struct error *error)
{
    const char *key = invocation_flag(invocation, "key");
    struct buffer properties = {0};
    struct buffer body = {0};
    struct message *sample = NULL;
    if (read_properties(invocation, &properties, error) && read_body(invocation, &body, error))
        sample = message_create(pool,
                                &(struct message_parts){.key = slice_of_string(key ? key : ""),
                                                        .properties = buffer_slice(&properties),
                                                        .body = buffer_slice(&body)},
                                error);
    buffer_free(&properties);
    buffer_free(&body);
    return sample;
}

/* The trial. It is a list of stages, each {stage, messages}, that ends where the sample fails or is dropped.
 */

static json_t *add_stage(json_t *trial, const char *name, size_t index, const char *type)
{
    json_t *messages = json_array();
    json_t *stage = type ? json_sprintf("%s[%zu]: %s", name, index, type) : json_string(name);
    json_array_append_new(trial, json_pack("{s:o,s:o}", "stage", stage, "messages", messages));
    return messages;
}

static json_t *add_message(json_t *messages, const struct message *message)
{
    json_t *item = json_object();
    json_put(item, "properties", json_of_properties(message_properties(message)));
    json_put_text(item, "body", message_body(message));
    json_array_append_new(messages, item);
    return item;
}

static bool try_step(struct step *step, size_t index, struct messages *messages, json_t *trial,
                     struct error *error)
{
    struct messages made = {0};
    bool applied = true;
    for (size_t i = 0; applied && i < messages->count; i++)
        applied = step->type->apply(step, messages->items[i], &made, error);
    messages_free(messages);
    *messages = made;
    if (!applied)
        return error_prefix(error, "steps[%zu]: %s: ", index, step->type->key);
    json_t *shown = add_stage(trial, "steps", index, step->type->key);
    for (size_t i = 0; i < made.count; i++)
        add_message(shown, made.items[i]);
    return true;
}

/* The sinks' conditions, each with a queue in place of settings that the broker may have hidden. */
static json_t *conditions_of(json_t *to)
{
    json_t *sinks = json_array();
    for (size_t i = 0; i < count_ends(to); i++)
        json_array_append_new(sinks, json_pack("{s:s,s:O?,s:O?}", "queue", "any", "when",
                                               json_member(end_at(to, i), "when"), "otherwise",
                                               json_member(end_at(to, i), "otherwise")));
    return json_pack("{s:o}", "to", sinks);
}

static json_t *describe_chosen(json_t *to, uint64_t chosen)
{
    json_t *sinks = json_array();
    for (; chosen; chosen &= chosen - 1) {
        struct buffer text = {0};
        describe_end(&text, end_at(to, (size_t)__builtin_ctzll(chosen)));
        json_array_append_new(sinks, json_of_slice(buffer_slice(&text)));
        buffer_free(&text);
    }
    return sinks;
}

static bool try_sinks(json_t *to, struct messages *messages, json_t *trial, struct error *error)
{
    json_t *conditions = conditions_of(to);
    json_t *shown = add_stage(trial, "to", 0, NULL);
    struct needs unused = {0};
    struct targets targets;
    bool is_good = targets_read(&targets, conditions, false, &unused, error);
    parts_tell_apart(messages);
    for (size_t i = 0; is_good && i < messages->count; i++) {
        uint64_t chosen;
        is_good = targets_choose(&targets, messages->items[i], &chosen, error);
        json_put(add_message(shown, messages->items[i]), "sinks", describe_chosen(to, chosen));
    }
    if (!is_good)
        json_array_remove(trial, json_array_size(trial) - 1);
    targets_free(&targets);
    needs_free(&unused);
    json_decref(conditions);
    return is_good;
}

static bool try_route(json_t *route, struct message *sample, json_t *trial, struct error *error)
{
    struct messages messages = {0};
    array_push(&messages, message_retain(sample));
    struct steps steps;
    bool is_good = steps_open(&steps, route, error);
    for (size_t i = 0; is_good && messages.count && i < steps.count; i++)
        is_good = try_step(steps.items[i], i, &messages, trial, error);
    is_good = is_good && (!messages.count || try_sinks(json_member(route, "to"), &messages, trial, error));
    steps_close(&steps);
    messages_free(&messages);
    return is_good;
}

static void print_trial(const json_t *trial)
{
    struct sheet sheet;
    size_t index;
    json_t *stage;
    sheet_begin(&sheet, "STAGE\tHEADERS\tRESULT");
    json_array_foreach (trial, index, stage) {
        const json_t *messages = json_member(stage, "messages");
        for (size_t i = 0; i < max_u64(json_array_size(messages), 1); i++) {
            const json_t *message = json_array_get(messages, i);
            json_t *sinks = json_member(message, "sinks");
            sheet_add_value(&sheet, json_member(stage, "stage"));
            sheet_add_value(&sheet, json_member(json_member(message, "properties"), "headers"));
            if (message)
                sheet_add_value(&sheet, sinks ? sinks : json_member(message, "body"));
            else
                sheet_add(&sheet, "(dropped)");
        }
    }
    sheet_print(&sheet);
}

static bool run_test(struct invocation *invocation, struct error *error)
{
    struct pool pool = {0};
    json_t *route = load_route(invocation, error);
    struct message *sample = route ? read_sample(invocation, &pool, error) : NULL;
    json_t *trial = json_array();
    bool is_good = sample && try_route(route, sample, trial, error);
    if (sample && invocation->prints_json)
        report_json(json_incref(trial));
    else if (json_array_size(trial))
        print_trial(trial);
    if (sample)
        message_release(sample);
    pool_trim(&pool);
    json_decref(trial);
    json_decref(route);
    return is_good;
}

const struct remote_command route_commands[] = {
    {"route list", "", 0, 0, "List the routes, and what each has moved", .run = run_list},
    {"route test",
     "ROUTE [BODY]",
     1,
     2,
     "Show what each step makes of a sample, or of standard input; nothing is sent",
     run_test,
     {
         {"file", "FILE", "Take the route from a file of definitions, and use no broker"},
         {"header", "NAME=VALUE", "Give the sample a header; repeatable"},
         {"key", "KEY", "Its routing key"},
         {"id", "ID", "Its id"},
         {"content-type", "TYPE", "As in application/xml"},
     }},
    {0},
};
