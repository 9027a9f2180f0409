#include "cli/settings.h"

#include <ctype.h>
#include <uv.h>

#include "base/units.h"
#include "cli/config_file.h"
#include "cli/setting.h"
#include "cli/spelling.h"

#define VARIABLE_PREFIX "HEADRACE_"

/* In rising order of rank. */
enum source { FROM_DEFAULT, FROM_FILE, FROM_VARIABLE, FROM_FLAG };

struct loader {
    struct settings *settings;
    enum source sources[SETTING_TABLE_MAX]; /* of each setting's present value */
    const char *config_path;
    enum settings_request request;
};

struct name_text {
    char text[128];
};

static void set_defaults(struct settings *settings)
{
    uint64_t memory = uv_get_total_memory(), allowed = uv_get_constrained_memory();
    *settings = (struct settings){
        .broker = broker_default_options(allowed ? min_u64(memory, allowed) : memory),
        .cluster = {.port = 25672, .timeout = 1000, .etcd_prefix = "/headrace"},
        .handshake_timeout = 10000,
        .heartbeat = 60000,
        .max_connections = 100000,
        .mqtt_max_in_flight = 1024,
        .xmpp_domain = "localhost",
        .log_level = LOG_INFO,
    };
    for (enum port port = 0; port < PORT_COUNT; port++)
        settings->ports[port] = port_descriptions[port].usual;
}

/* NULL if there is none of that name; `spelling` then has the nearest. */
static const struct setting *find_setting(struct spelling *spelling)
{
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        spelling_consider(spelling, setting->name);
        if (spelling->distance == 0)
            return setting;
    }
    return NULL;
}

static bool was_given(const struct loader *loader, const char *name)
{
    struct spelling spelling = spelling_of(name);
    return loader->sources[find_setting(&spelling) - setting_table] != FROM_DEFAULT;
}

/* A value that is overruled is checked all the same. The error lacks its subject, which the caller adds. */
static bool assign(struct loader *loader, const struct setting *setting, const char *text, enum source source,
                   struct error *error)
{
    enum source *present = &loader->sources[setting - setting_table];
    if (!*text)
        return error_set(error, ERROR_INVALID, "needs a value");
    if (*present == source && source == FROM_FILE && !setting->kind->is_list)
        return error_set(error, ERROR_INVALID, "is set twice; remove one of the lines");
    struct settings overruled;
    void *member = setting_member(setting, source < *present ? &overruled : loader->settings);
    if (source != *present)
        memset(member, 0, setting->size);
    if (source > *present)
        *present = source;
    return setting->kind->parse(setting, text, member, error);
}

static bool take_flag(struct loader *loader, const char *name, const char *value, struct error *error)
{
    struct spelling spelling = spelling_of(name);
    const struct setting *setting = find_setting(&spelling);
    if (setting && !*value && setting->kind->bare)
        value = setting->kind->bare;
    if (setting)
        return assign(loader, setting, value, FROM_FLAG, error) || error_prefix(error, "--%s ", name);
    if (!strcmp(name, "config")) {
        loader->config_path = value;
        return *value || error_set(error, ERROR_INVALID, "--config needs the name of a file");
    }
    if (!strcmp(name, "check") || !strcmp(name, "help"))
        return error_set(error, ERROR_INVALID, "--%s takes no value", name);
    spelling_consider(&spelling, "config");
    spelling_consider(&spelling, "check");
    spelling_consider(&spelling, "help");
    return error_set(error, ERROR_INVALID,
                     "unknown flag --%s; the nearest is --%s, and --help lists them all", name,
                     spelling.nearest);
}

/* Returns what follows the '=' of "name=value", or NULL if there is none. */
static const char *split_assignment(const char *text, struct name_text *name)
{
    size_t length = strcspn(text, "=");
    snprintf(name->text, sizeof name->text, "%.*s", (int)min_u64(length, sizeof name->text - 1), text);
    return text[length] ? text + length + 1 : NULL;
}

static bool is_flag(const char *argument)
{
    return strncmp(argument, "--", 2) == 0;
}

static bool take_arguments(struct loader *loader, char *const *arguments, struct error *error)
{
    while (*arguments) {
        const char *argument = *arguments++;
        if (!strcmp(argument, "--help") || !strcmp(argument, "-h")) {
            loader->request = SETTINGS_HELP;
            return true;
        }
        if (!strcmp(argument, "--check")) {
            loader->request = SETTINGS_CHECK;
            continue;
        }
        if (!is_flag(argument))
            return error_set(error, ERROR_INVALID, "unexpected '%s'; a setting is given as --name VALUE",
                             argument);
        struct name_text name;
        const char *value = split_assignment(argument + 2, &name);
        if (!value)
            value = *arguments && !is_flag(*arguments) ? *arguments++ : "";
        if (!take_flag(loader, name.text, value, error))
            return false;
    }
    return true;
}

static struct name_text variable_name(const char *setting_name)
{
    struct name_text name;
    snprintf(name.text, sizeof name.text, VARIABLE_PREFIX "%s", setting_name);
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper(*letter));
    return name;
}

/* The client commands' variable, or one that Kubernetes or Docker sets for a service whose name begins with
 * "headrace". One named headrace-amqp even brings HEADRACE_AMQP_PORT=tcp://... */
static bool is_for_others(const char *name, const char *value)
{
    return !strcmp(name, VARIABLE_PREFIX "URL") || !strncmp(value, "tcp://", 6) ||
           strstr(name, "_SERVICE_") || strstr(name, "_TCP_");
}

static bool take_variable(struct loader *loader, const char *name, const char *value,
                          const struct logger *logger, struct error *error)
{
    struct spelling spelling = spelling_of(name + strlen(VARIABLE_PREFIX));
    const struct setting *setting = find_setting(&spelling);
    if (setting)
        return assign(loader, setting, value, FROM_VARIABLE, error) || error_prefix(error, "%s ", name);
    spelling_consider(&spelling, "config");
    if (spelling.distance == 0) {
        if (!loader->config_path)
            loader->config_path = value;
        return true;
    }
    if (spelling_is_near_miss(&spelling))
        return error_set(error, ERROR_INVALID, "unknown variable %s; did you mean %s?", name,
                         variable_name(spelling.nearest).text);
    logger_say(logger, LOG_WARNING, "%s is not a setting, and is ignored", name);
    return true;
}

static bool take_environment(struct loader *loader, char *const *environment, const struct logger *logger,
                             struct error *error)
{
    for (; *environment; environment++) {
        struct name_text name;
        const char *value = split_assignment(*environment, &name);
        if (!slice_starts_with(slice_of_string(name.text), SLICE(VARIABLE_PREFIX)) || !value || !*value)
            continue;
        if (!is_for_others(name.text, value) && !take_variable(loader, name.text, value, logger, error))
            return false;
    }
    return true;
}

static bool take_entry(void *context, const char *name, const char *value, struct error *error)
{
    struct spelling spelling = spelling_of(name);
    const struct setting *setting = find_setting(&spelling);
    if (!setting)
        return error_set(error, ERROR_INVALID, "unknown setting '%s'; the nearest is '%s'", name,
                         spelling.nearest);
    return assign(context, setting, value, FROM_FILE, error) || error_prefix(error, "%s ", name);
}

/* NULL unless the variable is an absolute path. */
static const char *path_variable(char *const *environment, const char *wanted)
{
    for (; *environment; environment++) {
        struct name_text name;
        const char *value = split_assignment(*environment, &name);
        if (value && value[0] == '/' && !strcmp(name.text, wanted))
            return value;
    }
    return NULL;
}

static bool choose_data_dir(struct settings *settings, char *const *environment, struct error *error)
{
    const char *data_home = path_variable(environment, "XDG_DATA_HOME");
    const char *base = data_home ? data_home : path_variable(environment, "HOME");
    if (!base || (size_t)snprintf(settings->data_dir, sizeof settings->data_dir, "%s%s/headrace", base,
                                  data_home ? "" : "/.local/share") >= sizeof settings->data_dir)
        return error_set(error, ERROR_INVALID,
                         "neither XDG_DATA_HOME nor HOME names a place for the data; give --data-dir");
    return true;
}

/* What counts towards the memory limit must leave room below it, or publishers would stay blocked. */
static bool fit_memory(const struct loader *loader, const char *name, uint64_t *share, struct error *error)
{
    uint64_t limit = loader->settings->broker.memory_limit;
    if (!was_given(loader, name) && was_given(loader, "memory-limit"))
        *share = min_u64(*share, limit / 4);
    if (was_given(loader, name) && *share > limit / 2)
        return error_set(error, ERROR_INVALID,
                         "%s (%s) must be at most half of memory-limit (%s); lower it, or raise that", name,
                         units_format(units_of_size, *share).text, units_format(units_of_size, limit).text);
    return true;
}

/* An offset that suits the other ports may be too much for STOMP's, which the user may not want at all. */
static bool fit_port(const struct loader *loader, enum port port, const struct logger *logger,
                     struct error *error)
{
    struct settings *settings = loader->settings;
    struct name_text name;
    snprintf(name.text, sizeof name.text, "%s-port", port_descriptions[port].name);
    bool lacks_tls = port == port_with_tls(port) && !*settings->tls_cert;
    if (lacks_tls || settings->ports[port] + settings->port_offset <= UINT16_MAX)
        return true;
    error_format(error, ERROR_INVALID, "%s %u plus port-offset %u is past the last port, 65535", name.text,
                 settings->ports[port], settings->port_offset);
    if (port == PORT_AMQP || was_given(loader, name.text))
        return false;
    logger_say(logger, LOG_INFO, "%s, so it is switched off", error->text);
    settings->ports[port] = PORT_OFF;
    return true;
}

static bool fit_ports(const struct loader *loader, const struct logger *logger, struct error *error)
{
    const struct settings *settings = loader->settings;
    if (!*settings->tls_cert != !*settings->tls_key || (*settings->tls_client_ca && !*settings->tls_cert))
        return error_set(error, ERROR_INVALID,
                         "TLS needs both tls-cert and tls-key; they may name the same file");
    for (enum port port = 0; port < PORT_COUNT; port++) {
        if (!fit_port(loader, port, logger, error))
            return false;
    }
    return true;
}

static bool reconcile(const struct loader *loader, char *const *environment, struct error *error)
{
    struct settings *settings = loader->settings;
    return fit_memory(loader, "cache-size", &settings->broker.cache_size, error) &&
           fit_memory(loader, "table-limit", &settings->broker.table_limit, error) &&
           (was_given(loader, "data-dir") || choose_data_dir(settings, environment, error));
}

bool settings_load(struct settings *settings, char *const *arguments, char *const *environment,
                   const struct logger *logger, enum settings_request *request, struct error *error)
{
    struct loader loader = {.settings = settings, .request = SETTINGS_RUN};
    set_defaults(settings);
    if (!take_arguments(&loader, arguments, error))
        return false;
    *request = loader.request;
    if (loader.request == SETTINGS_HELP)
        return true;
    return take_environment(&loader, environment, logger, error) &&
           (!loader.config_path || config_file_read(loader.config_path, take_entry, &loader, error)) &&
           fit_ports(&loader, logger, error) && reconcile(&loader, environment, error);
}

void settings_print(const struct settings *settings, FILE *out)
{
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        fprintf(out, "%s = ", setting->name);
        setting->kind->print(setting, setting_member(setting, settings), out);
        fputc('\n', out);
    }
}

void settings_print_help(FILE *out)
{
    struct settings defaults;
    set_defaults(&defaults);
    snprintf(defaults.data_dir, sizeof defaults.data_dir, "$XDG_DATA_HOME/headrace");
    fputs("Usage: headrace serve [FLAGS]\n\n"
          "Runs the broker in the foreground.\n\n"
          "  --config FILE\n      Read settings from lines of 'name = value'\n"
          "  --check\n      Print the settings that would be used, and exit\n\n"
          "Settings:\n\n",
          out);
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        fprintf(out, "  --%s %s\n      %s [", setting->name, setting->kind->placeholder, setting->summary);
        setting->kind->print(setting, setting_member(setting, &defaults), out);
        fputs("]\n", out);
    }
    fputs("\nA setting can also be a variable: --data-dir is HEADRACE_DATA_DIR. A flag beats a variable, "
          "which\n"
          "beats the file. Sizes and durations take units, as in 512MiB and 30s.\n",
          out);
}
