/* An import is rehearsed on a copy of the broker's definitions. What succeeds there succeeds on the broker
 * itself, since nothing runs in between, and being one call it is one record in the log. */
#include "api/definitions.h"

#include "api/call.h"
#include "api/export.h"
#include "api/import/import.h"
#include "bus/vetting.h"
#include "core/access/hashing.h"
#include "core/access/user.h"
#include "core/rehearsal.h"

struct importing {
    struct import_request request;
    struct hashing *hashing;
    struct call_waiter waiter;
};

/* A password that is wrong in itself gets no hash, and import_user says why. */
static void add_passwords(struct importing *importing, struct broker *broker)
{
    const json_t *users =
        importing->request.vhost.data ? NULL : json_object_get(importing->request.document, "users");
    importing->hashing = hashing_create(broker);
    importing->request.passwords = memory_zeroed((json_array_size(users) + 1) * sizeof(struct password *));
    for (size_t i = 0; i < json_array_size(users); i++) {
        const json_t *item = json_array_get(users, i);
        struct slice text = json_slice(json_object_get(item, "password"));
        const struct user *user = user_find(broker, json_slice(json_object_get(item, "name")));
        struct error unused;
        if (text.data && password_check_text(text, &unused))
            importing->request.passwords[i] =
                hashing_add(importing->hashing, text, user ? &user->password : NULL);
    }
}

static void drop_preparations(struct importing *importing)
{
    hashing_free(importing->hashing);
    free(importing->request.passwords);
    vetting_free(importing->request.vetting);
}

static json_t *rehearse(struct broker *broker, const struct import_request *request, struct error *error)
{
    struct broker *copy = rehearsal_open(broker);
    json_t *report = import_run(copy, request, error);
    rehearsal_close(copy);
    return report;
}

static json_t *apply(struct broker *broker, const struct import_request *request, struct error *error)
{
    json_t *report = rehearse(broker, request, error);
    if (!report)
        return NULL;
    json_decref(report);
    report = import_run(broker, request, error);
    if (!report) {
        error_format_prefix(error, "the definitions are only partly applied: ");
        error->kind = ERROR_SYSTEM;
        return NULL;
    }
    const json_t *warnings = json_object_get(report, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        logger_say(broker->logger, LOG_WARNING, "definitions: %s",
                   json_string_value(json_array_get(warnings, i)));
    logger_say(broker->logger, LOG_INFO, "applied definitions, with %zu changes",
               json_array_size(json_object_get(report, "changes")));
    return report;
}

bool definitions_apply_at_start(struct broker *broker, json_t *document, struct error *error)
{
    struct importing importing = {.request = {document, .vetting = import_vetting_of(document)}};
    add_passwords(&importing, broker);
    hashing_run(importing.hashing);
    vetting_run(importing.request.vetting);
    json_t *report = apply(broker, &importing.request, error);
    drop_preparations(&importing);
    bool applied = report != NULL;
    json_decref(report);
    return applied;
}

static void abandoned(struct call_waiter *waiter)
{
    struct importing *importing = container_of(waiter, struct importing, waiter);
    drop_preparations(importing);
    free(importing);
}

static bool finish_import(struct call *call, struct error *error)
{
    struct importing *importing = container_of(call->waiter, struct importing, waiter);
    bool is_dry = call_query_flag(call, "dry_run");
    json_t *report = NULL;
    if (call_may(call, ROUTE_ADMINISTRATOR))
        report = (is_dry ? rehearse : apply)(call->broker, &importing->request, error);
    else
        error_format(error, ERROR_DENIED, "the user is no longer an administrator");
    abandoned(&importing->waiter);
    if (!report)
        return false;
    json_put_boolean(report, "dry_run", is_dry);
    return call_answer_json(call, 200, report);
}

static void vetted(void *call)
{
    call_run(call, finish_import);
}

static bool vet(struct call *call, struct error *error)
{
    struct importing *importing = container_of(call->waiter, struct importing, waiter);
    return vetting_start(importing->request.vetting, call->api->loop, vetted, call) ||
           finish_import(call, error);
}

static void passwords_hashed(void *call)
{
    call_run(call, vet);
}

static bool import_definitions(struct call *call, struct error *error)
{
    json_t *document = call_body(call, error);
    if (!document)
        return false;
    /* A slip in either of these would delete what was meant to stay. */
    for (struct slice rest = call->request->query, name, value; http_query_next(&rest, &name, &value);) {
        if ((!slice_is(name, "dry_run") && !slice_is(name, "prune")) ||
            (!slice_is(value, "true") && !slice_is(value, "false")))
            return error_set(error, ERROR_INVALID,
                             "the query may have dry_run and prune, each true or false");
    }
    struct buffer user = {0};
    buffer_append(&user, call->client.user);
    struct importing *importing = memory_alloc(sizeof *importing);
    *importing = (struct importing){
        .request = {document, call_parameter(call, "vhost"), call_keep(call, &user),
                    .prunes = call_query_flag(call, "prune"), .vetting = import_vetting_of(document)},
        .waiter.abandoned = abandoned,
    };
    add_passwords(importing, call->broker);
    call_defer(call, &importing->waiter);
    return hashing_start(importing->hashing, passwords_hashed, call) || vet(call, error);
}

const struct route definition_routes[] = {
    {"GET", "/api/definitions", ROUTE_ADMINISTRATOR, ROUTE_BROKER, export_definitions},
    {"GET", "/api/definitions/{vhost}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, export_definitions},
    {"POST", "/api/definitions", ROUTE_ADMINISTRATOR, ROUTE_BROKER, import_definitions},
    {"POST", "/api/definitions/{vhost}", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST, import_definitions},
    {0},
};
