#include "cli/command.h"

#include <stdarg.h>

#include "base/logger.h"
#include "base/units.h"
#include "cli/spelling.h"

static const struct remote_command *const tables[] = {
    status_commands,   queue_commands, publish_commands, consume_commands,     peek_commands,
    redrive_commands,  user_commands,  sqs_key_commands, definitions_commands, backup_commands,
    workflow_commands, route_commands, cluster_commands,
};

static const struct flag common_flags[COMMAND_FLAGS_MAX] = {
    {"url", "URL", "The broker, as in https://USER:PASSWORD@HOST:15671; also HEADRACE_URL"},
    {"ca-file", "FILE", "The authority that signed the broker's certificate; also HEADRACE_CA_FILE"},
    {"vhost", "NAME", "The virtual host; / by default"},
    {"json", NULL, "Print JSON, for scripts"},
    {"help", NULL, "Print this"},
};

/* The commands in order, and then NULL. */
static const struct remote_command *command_at(size_t index)
{
    for (size_t i = 0; i < count_of(tables); i++) {
        for (const struct remote_command *command = tables[i]; command->name; command++) {
            if (index-- == 0)
                return command;
        }
    }
    return NULL;
}

static void write_complaint(UNUSED const struct logger *logger, UNUSED enum log_level level, const char *line)
{
    fprintf(stderr, "headrace: %s\n", line);
}

/* A logger keeps it on one line, whatever the user typed or the broker said. */
void command_complain(const char *format, ...)
{
    static const struct logger logger = {LOG_ERROR, write_complaint};
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fflush(stdout);
    logger_say(&logger, LOG_ERROR, "%s", text);
}

/* What follows `word` in the command's name, or NULL if that does not begin with it. */
static const char *after_word(const struct remote_command *command, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(command->name, word, length) != 0 || (command->name[length] && command->name[length] != ' '))
        return NULL;
    return command->name + length + (command->name[length] == ' ');
}

bool command_exists(struct spelling *spelling)
{
    const struct remote_command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (after_word(command, spelling->typed))
            return true;
        spelling_consider(spelling, command->name);
    }
    return false;
}

void command_print_list(const char *prefix, FILE *out)
{
    const struct remote_command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (!*prefix || after_word(command, prefix))
            fprintf(out, "  %-16s  %s\n", command->name, command->summary);
    }
}

static void print_flags(const struct flag *flags)
{
    for (const struct flag *flag = flags; flag < flags + COMMAND_FLAGS_MAX && flag->name; flag++) {
        char form[64];
        snprintf(form, sizeof form, "--%s %s", flag->name, flag->placeholder ? flag->placeholder : "");
        printf("  %-24s%s\n", form, flag->summary);
    }
}

static void print_help(const struct remote_command *command)
{
    printf("Usage: headrace %s %s%s[FLAGS]\n\n%s.\n\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    print_flags(command->flags);
    print_flags(common_flags);
}

static const struct flag *find_flag(const struct flag *flags, struct spelling *spelling)
{
    for (const struct flag *flag = flags; flag < flags + COMMAND_FLAGS_MAX && flag->name; flag++) {
        spelling_consider(spelling, flag->name);
        if (spelling->distance == 0)
            return flag;
    }
    return NULL;
}

/* Moves `*at` to the last argument that it takes. */
static bool take_flag(const struct remote_command *command, char *const **at, struct invocation *invocation,
                      struct error *error)
{
    const char *text = **at + 2;
    const char *equals = strchr(text, '=');
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(text, "="), text);
    struct spelling spelling = spelling_of(name);
    const struct flag *flag = find_flag(command->flags, &spelling);
    if (!flag)
        flag = find_flag(common_flags, &spelling);
    if (!flag)
        return error_set(error, ERROR_INVALID, "unknown flag --%s; the nearest is --%s", name,
                         spelling.nearest);
    if (!flag->placeholder && equals)
        return error_set(error, ERROR_INVALID, "--%s takes no value", name);
    if (flag->placeholder && !equals && !(*at)[1])
        return error_set(error, ERROR_INVALID, "--%s needs a value", name);
    const char *value = !flag->placeholder ? "" : equals ? equals + 1 : *++*at;
    array_push(&invocation->flags, (struct given_flag){flag->name, value});
    return true;
}

static bool parse(const struct remote_command *command, char *const *arguments, struct invocation *invocation,
                  struct error *error)
{
    bool takes_flags = true;
    for (char *const *at = arguments; *at; at++) {
        if (takes_flags && strcmp(*at, "--") == 0)
            takes_flags = false;
        else if (takes_flags && strcmp(*at, "-h") == 0)
            array_push(&invocation->flags, (struct given_flag){"help", ""});
        else if (!takes_flags || strncmp(*at, "--", 2) != 0)
            array_push(&invocation->operands, *at);
        else if (!take_flag(command, &at, invocation, error))
            return false;
    }
    size_t count = invocation->operands.count;
    return invocation_flag(invocation, "help") || (count >= command->least && count <= command->most) ||
           error_set(error, ERROR_INVALID, "too %s arguments; usage: headrace %s %s",
                     count < command->least ? "few" : "many", command->name, command->operands);
}

const char *invocation_flag(const struct invocation *invocation, const char *name)
{
    for (size_t i = invocation->flags.count; i-- > 0;) {
        if (strcmp(invocation->flags.items[i].name, name) == 0)
            return invocation->flags.items[i].value;
    }
    return NULL;
}

bool invocation_quantity(const struct invocation *invocation, const char *name, const struct unit *units,
                         uint64_t *value, struct error *error)
{
    const char *text = invocation_flag(invocation, name);
    return !text || (units_parse(units, text, value) && *value <= INT64_MAX) ||
           error_set(error, ERROR_INVALID, "--%s must be %s, not '%s'", name,
                     units == units_of_time ? "a duration such as 30s" : "a whole number", text);
}

static const char *flag_or_variable(const struct invocation *invocation, const char *flag,
                                    const char *variable)
{
    const char *value = invocation_flag(invocation, flag);
    if (!value)
        value = getenv(variable);
    return value && *value ? value : NULL;
}

static bool execute(const struct remote_command *command, struct invocation *invocation, struct error *error)
{
    const char *vhost = invocation_flag(invocation, "vhost");
    invocation->vhost = vhost ? vhost : "/";
    invocation->prints_json = invocation_flag(invocation, "json");
    bool ok = remote_open(&invocation->remote, flag_or_variable(invocation, "url", "HEADRACE_URL"),
                          flag_or_variable(invocation, "ca-file", "HEADRACE_CA_FILE"), error) &&
              command->run(invocation, error);
    remote_close(&invocation->remote);
    return ok && ((fflush(stdout) == 0 && !ferror(stdout)) ||
                  error_set(error, ERROR_SYSTEM, "cannot write the output"));
}

static int run(const struct remote_command *command, char *const *arguments)
{
    struct invocation invocation = {0};
    struct error error;
    int status = EXIT_SUCCESS;
    if (!parse(command, arguments, &invocation, &error))
        status = EXIT_USAGE;
    else if (invocation_flag(&invocation, "help"))
        print_help(command);
    else if (!execute(command, &invocation, &error))
        status = EXIT_FAILURE;
    if (status != EXIT_SUCCESS)
        command_complain("%s", error.text);
    free(invocation.operands.items);
    free(invocation.flags.items);
    return status;
}

int command_run(const char *name, char *const *arguments)
{
    const struct remote_command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        const char *rest = after_word(command, name);
        if (rest && !*rest)
            return run(command, arguments);
        if (rest && arguments[0] && strcmp(rest, arguments[0]) == 0)
            return run(command, arguments + 1);
    }
    bool asks_for_help = arguments[0] && (!strcmp(arguments[0], "--help") || !strcmp(arguments[0], "-h"));
    FILE *out = asks_for_help ? stdout : stderr;
    fputs("Usage: headrace COMMAND [FLAGS]\n\n", out);
    command_print_list(name, out);
    return asks_for_help ? EXIT_SUCCESS : EXIT_USAGE;
}
