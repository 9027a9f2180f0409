/* sqs-key list, add, import and delete. */
#include "cli/command.h"
#include "cli/password.h"
#include "cli/report.h"

static bool run_list(struct invocation *invocation, struct error *error)
{
    static const char *const columns[] = {"id", "user", "vhost"};
    remote_path(&invocation->remote, "/api/access-keys");
    json_t *keys = remote_call(&invocation->remote, "GET", NULL, error);
    if (!keys || invocation->prints_json)
        return keys && report_json(keys);
    struct sheet sheet;
    sheet_begin(&sheet, "ID\tUSER\tVHOST");
    for (size_t row = 0; row < json_array_size(keys); row++) {
        for (size_t i = 0; i < count_of(columns); i++)
            sheet_add_value(&sheet, json_object_get(json_array_get(keys, row), columns[i]));
    }
    sheet_print(&sheet);
    json_decref(keys);
    return true;
}

static json_t *owners_of(const struct invocation *invocation)
{
    json_t *owners = json_object();
    json_put_string(owners, "user", invocation->operands.items[0]);
    json_put_string(owners, "vhost", invocation->vhost);
    return owners;
}

/* It prints what a shell, systemd or Docker can read as variables. */
static bool run_add(struct invocation *invocation, struct error *error)
{
    remote_path(&invocation->remote, "/api/access-keys");
    json_t *key = remote_call(&invocation->remote, "POST", owners_of(invocation), error);
    if (!key || invocation->prints_json)
        return key && report_json(key);
    report_line("AWS_ACCESS_KEY_ID=%s", answer_text(key, "id"));
    report_line("AWS_SECRET_ACCESS_KEY=%s", answer_text(key, "secret"));
    json_decref(key);
    return true;
}

static bool change(struct invocation *invocation, const char *method, json_t *body, const char *result,
                   struct error *error)
{
    const char *id = invocation->operands.items[invocation->operands.count - 1];
    remote_path(&invocation->remote, "/api/access-keys/{}", id);
    if (!remote_do(&invocation->remote, method, body, error))
        return false;
    if (invocation->prints_json)
        return report_json(json_pack("{s:s, s:s}", "id", id, "result", result));
    report_line("access key '%s' %s", id, result);
    return true;
}

static bool run_import(struct invocation *invocation, struct error *error)
{
    struct buffer secret = {0};
    bool ok = password_read(invocation_flag(invocation, "secret-file"), &secret, error);
    if (ok) {
        json_t *key = owners_of(invocation);
        json_put_text(key, "secret", buffer_slice(&secret));
        ok = change(invocation, "PUT", key, "is stored", error);
    }
    buffer_free(&secret);
    return ok;
}

static bool run_delete(struct invocation *invocation, struct error *error)
{
    return change(invocation, "DELETE", NULL, "is deleted", error);
}

const struct remote_command sqs_key_commands[] = {
    {"sqs-key list", "", 0, 0, "List the access keys for SQS", .run = run_list},
    {"sqs-key add", "USER", 1, 1, "Make a key for a user in the vhost, and print its secret", .run = run_add},
    {"sqs-key import",
     "USER ID",
     2,
     2,
     "Store a key that a program has already, with its secret from standard input",
     run_import,
     {{"secret-file", "FILE", "Read the secret from here, and not from standard input"}}},
    {"sqs-key delete", "ID", 1, 1, "Delete a key", .run = run_delete},
    {0},
};
