/* user list, add, password, grant, revoke and delete. */
#include "cli/command.h"
#include "cli/password.h"
#include "cli/report.h"

static bool report_change(const struct invocation *invocation, const char *change)
{
    if (invocation->prints_json)
        return report_json(json_pack("{s:s, s:s}", "user", invocation->operands.items[0], "result", change));
    report_line("user '%s' %s", invocation->operands.items[0], change);
    return true;
}

/* Leaves out the password hashes, which `export` has. */
static json_t *list_users(json_t *users, json_t *permissions)
{
    json_t *by_name = json_object();
    json_t *list = json_array();
    size_t index;
    json_t *item;
    json_array_foreach (users, index, item) {
        json_t *user = json_pack("{s:O, s:O, s:[]}", "name", json_object_get(item, "name"), "tags",
                                 json_object_get(item, "tags"), "vhosts");
        json_array_append(list, user);
        json_put(by_name, answer_text(item, "name"), user);
    }
    json_array_foreach (permissions, index, item)
        json_array_append(json_object_get(json_object_get(by_name, answer_text(item, "user")), "vhosts"),
                          json_object_get(item, "vhost"));
    json_decref(by_name);
    return list;
}

static bool run_list(struct invocation *invocation, struct error *error)
{
    remote_path(&invocation->remote, "/api/users");
    json_t *users = remote_call(&invocation->remote, "GET", NULL, error);
    remote_path(&invocation->remote, "/api/permissions");
    json_t *permissions = users ? remote_call(&invocation->remote, "GET", NULL, error) : NULL;
    json_t *list = permissions ? list_users(users, permissions) : NULL;
    json_decref(users);
    json_decref(permissions);
    if (!list)
        return false;
    if (invocation->prints_json)
        return report_json(list);
    struct sheet sheet;
    size_t index;
    json_t *user;
    sheet_begin(&sheet, "NAME\tTAGS\tVHOSTS");
    json_array_foreach (list, index, user) {
        sheet_add_value(&sheet, json_object_get(user, "name"));
        sheet_add_value(&sheet, json_object_get(user, "tags"));
        sheet_add_value(&sheet, json_object_get(user, "vhosts"));
    }
    sheet_print(&sheet);
    json_decref(list);
    return true;
}

static json_t *call_user(struct invocation *invocation, const char *method, json_t *body, struct error *error)
{
    remote_path(&invocation->remote, "/api/users/{}", invocation->operands.items[0]);
    return remote_call(&invocation->remote, method, body, error);
}

/* Takes over `user`, and stores it with a password that it asks for. */
static bool put_with_password(struct invocation *invocation, json_t *user, struct error *error)
{
    struct buffer password = {0};
    json_t *answer = NULL;
    if (password_read(invocation_flag(invocation, "password-file"), &password, error)) {
        json_put_text(user, "password", buffer_slice(&password));
        answer = call_user(invocation, "PUT", json_incref(user), error);
    }
    bool ok = answer != NULL;
    json_decref(answer);
    json_decref(user);
    buffer_free(&password);
    return ok;
}

static const char *flag_or(const struct invocation *invocation, const char *name, const char *otherwise)
{
    return invocation_flag(invocation, name) ? invocation_flag(invocation, name) : otherwise;
}

static bool run_add(struct invocation *invocation, struct error *error)
{
    json_t *existing = call_user(invocation, "GET", NULL, error);
    if (existing) {
        json_decref(existing);
        return error_set(error, ERROR_CONFLICT,
                         "user '%s' exists; 'headrace user password' changes its password",
                         invocation->operands.items[0]);
    }
    return error->kind == ERROR_NOT_FOUND &&
           put_with_password(invocation, json_pack("{s:s}", "tags", flag_or(invocation, "tags", "")),
                             error) &&
           report_change(invocation, "is added; 'headrace user grant' lets it into a vhost");
}

static bool run_password(struct invocation *invocation, struct error *error)
{
    json_t *existing = call_user(invocation, "GET", NULL, error);
    if (!existing)
        return false;
    json_t *user = json_pack("{s:O}", "tags", json_object_get(existing, "tags"));
    json_decref(existing);
    return put_with_password(invocation, user, error) && report_change(invocation, "has the new password");
}

static bool run_tags(struct invocation *invocation, struct error *error)
{
    json_t *user = call_user(invocation, "GET", NULL, error);
    if (!user)
        return false;
    json_put_string(user, "tags", invocation->operands.items[1]);
    return remote_do(&invocation->remote, "PUT", user, error) &&
           report_change(invocation, "has the new tags");
}

static bool call_permissions(struct invocation *invocation, const char *method, json_t *body,
                             struct error *error)
{
    remote_path(&invocation->remote, "/api/permissions/{}/{}", invocation->vhost,
                invocation->operands.items[0]);
    return remote_do(&invocation->remote, method, body, error);
}

/* With no pattern it grants everything. With some, it grants only those. */
static bool run_grant(struct invocation *invocation, struct error *error)
{
    static const char *const rights[] = {"configure", "write", "read"};
    bool names_any = false;
    for (size_t i = 0; i < count_of(rights); i++)
        names_any |= invocation_flag(invocation, rights[i]) != NULL;
    json_t *patterns = json_object();
    for (size_t i = 0; i < count_of(rights); i++)
        json_put_string(patterns, rights[i], flag_or(invocation, rights[i], names_any ? "" : ".*"));
    return call_permissions(invocation, "PUT", patterns, error) &&
           report_change(invocation, "has these permissions");
}

static bool run_revoke(struct invocation *invocation, struct error *error)
{
    return call_permissions(invocation, "DELETE", NULL, error) &&
           report_change(invocation, "has no permissions in the vhost");
}

static bool run_delete(struct invocation *invocation, struct error *error)
{
    remote_path(&invocation->remote, "/api/users/{}", invocation->operands.items[0]);
    return remote_do(&invocation->remote, "DELETE", NULL, error) && report_change(invocation, "is deleted");
}

#define PASSWORD_FILE                                                                                        \
    {                                                                                                        \
        "password-file", "FILE", "Read the password from here, and not from standard input"                  \
    }

const struct remote_command user_commands[] = {
    {"user list", "", 0, 0, "List the users", .run = run_list},
    {"user add",
     "USER",
     1,
     1,
     "Add a user, with a password from standard input",
     run_add,
     {{"tags", "TAGS", "Any of management, policymaker, monitoring and administrator, with commas"},
      PASSWORD_FILE}},
    {"user password", "USER", 1, 1, "Change a user's password", run_password, {PASSWORD_FILE}},
    {"user tags", "USER TAGS", 2, 2, "Replace a user's tags", .run = run_tags},
    {"user grant",
     "USER",
     1,
     1,
     "Let a user do everything in the vhost, or only what the flags say",
     run_grant,
     {
         {"configure", "PATTERN", "The queues and exchanges that it may declare and delete"},
         {"write", "PATTERN", "Those that it may publish to"},
         {"read", "PATTERN", "Those that it may consume from"},
     }},
    {"user revoke", "USER", 1, 1, "Take away a user's permissions in the vhost", .run = run_revoke},
    {"user delete", "USER", 1, 1, "Delete a user", .run = run_delete},
    {0},
};
