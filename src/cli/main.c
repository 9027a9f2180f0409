#include <unistd.h>

#include "bus/route/jq/process.h"
#include "cli/admin.h"
#include "cli/check.h"
#include "cli/cluster_settings.h"
#include "cli/command.h"
#include "cli/found.h"
#include "cli/key_file.h"
#include "cli/listeners.h"
#include "cli/serve.h"
#include "cli/settings.h"
#include "cli/spelling.h"

struct command {
    const char *name;
    const char *summary;
    int (*run)(char *const *arguments); /* those after its name, ending with NULL */
};

static int run_serve(char *const *arguments);
static int run_version(char *const *arguments);
static int run_help(char *const *arguments);

static const struct command commands[] = {
    {"serve", "Run the broker in the foreground", run_serve},
    {"check", "Verify a stopped broker's data, or salvage what is readable", check_run},
    {"rekey", "Encrypt a stopped broker's data, or change its key", check_and_rekey},
    {"reset-password", "Set a user's password while the broker is stopped", admin_reset_password},
    {"cluster init", "Found a cluster, from a new or a stopped broker", found_first},
    {"cluster recover", "Go on from one stopped node, after losing etcd or the others", found_again},
    {"version", "Print the version", run_version},
    {"help", "Print this list, or the help of one command", run_help},
};

static const struct logger warnings = {LOG_WARNING, logger_write_stderr};

static void print_commands(FILE *out)
{
    fputs("Usage: headrace COMMAND [FLAGS]\n\n", out);
    for (size_t i = 0; i < count_of(commands); i++)
        fprintf(out, "  %-16s  %s\n", commands[i].name, commands[i].summary);
    fputs("\nFor a running broker:\n", out);
    command_print_list("", out);
    fputs("\n'headrace help COMMAND' lists the flags of a command.\n", out);
}

static bool has_words(const struct command *command, const char *first, const char *second)
{
    struct slice rest = slice_of_string(command->name), word;
    slice_cut(&rest, ' ', &word);
    return rest.length && slice_is(word, first) && slice_is(rest, second);
}

static int run_command(const char *name, char *const *arguments)
{
    if (!strcmp(name, "--help") || !strcmp(name, "-h"))
        name = "help";
    if (!strcmp(name, "--version"))
        name = "version";
    struct spelling spelling = spelling_of(name);
    for (size_t i = 0; i < count_of(commands); i++) {
        if (!strcmp(name, commands[i].name))
            return commands[i].run(arguments);
        if (*arguments && has_words(&commands[i], name, *arguments))
            return commands[i].run(arguments + 1);
        spelling_consider(&spelling, commands[i].name);
    }
    if (command_exists(&spelling))
        return command_run(name, arguments);
    if (spelling_is_near_miss(&spelling))
        command_complain("unknown command '%s'; did you mean '%s'?", name, spelling.nearest);
    else
        command_complain("unknown command '%s'; 'headrace help' lists them", name);
    return EXIT_USAGE;
}

static int run_serve(char *const *arguments)
{
    struct settings settings;
    enum settings_request request;
    struct error error;
    if (!settings_load(&settings, arguments, environ, &warnings, &request, &error) ||
        (request == SETTINGS_CHECK &&
         (!listeners_check(&settings, &error) || !admin_check(&settings, &error) ||
          !key_file_check(&settings, &error) || !cluster_settings_check(&settings, &error)))) {
        command_complain("%s", error.text);
        return EXIT_USAGE;
    }
    if (request == SETTINGS_RUN)
        return serve_run(&settings);
    if (request == SETTINGS_CHECK)
        settings_print(&settings, stdout);
    else
        settings_print_help(stdout);
    return EXIT_SUCCESS;
}

static int run_version(UNUSED char *const *arguments)
{
    puts("headrace " HEADRACE_VERSION);
    return EXIT_SUCCESS;
}

static int run_help(char *const *arguments)
{
    char flag[] = "--help";
    if (arguments[0] && arguments[0][0] != '-')
        return run_command(arguments[0],
                           arguments[1] ? (char *[]){arguments[1], flag, NULL} : (char *[]){flag, NULL});
    print_commands(stdout);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], JQ_WORKER_COMMAND) == 0)
        return jq_worker_run();
    return run_command(argv[1], argv + 2);
}
