/* export and apply: the broker's definitions as a file. */
#include "cli/command.h"
#include "cli/definitions_file.h"
#include "cli/report.h"

static void path_of_definitions(struct invocation *invocation)
{
    bool of_vhost = invocation_flag(invocation, "vhost");
    remote_path(&invocation->remote, of_vhost ? "/api/definitions/{}" : "/api/definitions",
                invocation->vhost);
}

static bool run_export(struct invocation *invocation, struct error *error)
{
    path_of_definitions(invocation);
    json_t *definitions = remote_call(&invocation->remote, "GET", NULL, error);
    if (!definitions)
        return false;
    json_dumpf(definitions, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(definitions);
    return true;
}

static void print_changes(json_t *result, bool is_dry)
{
    json_t *changes = json_object_get(result, "changes");
    struct sheet sheet;
    size_t index;
    json_t *item;
    if (json_array_size(changes)) {
        sheet_begin(&sheet, "ACTION\tKIND\tVHOST\tNAME");
        json_array_foreach (changes, index, item) {
            static const char *const names[] = {"action", "kind", "vhost", "name"};
            for (size_t i = 0; i < count_of(names); i++)
                sheet_add_value(&sheet, json_object_get(item, names[i]));
        }
        sheet_print(&sheet);
    }
    json_array_foreach (json_object_get(result, "warnings"), index, item)
        command_complain("warning: %s", json_string_value(item));
    if (!json_array_size(changes))
        puts("nothing to change");
    else if (is_dry)
        puts("nothing was changed, since this is a dry run");
}

static bool apply(struct invocation *invocation, const struct definitions_file *file, struct error *error)
{
    struct remote *remote = &invocation->remote;
    bool is_dry = invocation_flag(invocation, "dry-run");
    path_of_definitions(invocation);
    remote_query(remote, "dry_run", is_dry ? "true" : "false");
    remote_query(remote, "prune", invocation_flag(invocation, "prune") ? "true" : "false");
    report_progress("checking %s", file->path);
    json_t *result = remote_call(remote, "POST", json_incref(file->json), error);
    report_progress_end();
    if (!result)
        return remote->status == 400 ? definitions_file_blame(file, error) : false;
    if (invocation->prints_json)
        return report_json(result);
    print_changes(result, is_dry);
    json_decref(result);
    return true;
}

static bool run_apply(struct invocation *invocation, struct error *error)
{
    struct definitions_file file;
    bool ok =
        definitions_file_read(&file, invocation->operands.items[0], error) && apply(invocation, &file, error);
    definitions_file_free(&file);
    return ok;
}

const struct remote_command definitions_commands[] = {
    {"export", "", 0, 0, "Print the definitions, of the whole broker or of one --vhost", .run = run_export},
    {"apply",
     "FILE",
     1,
     1,
     "Make the broker match a file of definitions in YAML or JSON, all or nothing",
     run_apply,
     {{"dry-run", NULL, "Show what would change, and change nothing"},
      {"prune", NULL, "Also delete what the file does not have"}}},
    {0},
};
