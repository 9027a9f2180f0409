#include "cli/offline.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report.h"
#include "store/files.h"

static const struct logger warnings = {LOG_WARNING, logger_write_stderr};

/* Moves `*at` to the last argument that it takes. */
static bool take_flag(struct offline_flag *flag, char *const **at)
{
    const char *text = **at;
    size_t length = flag->name ? strlen(flag->name) : 0;
    if (!length || strncmp(text, "--", 2) != 0 || strncmp(text + 2, flag->name, length) != 0)
        return false;
    const char *rest = text + 2 + length;
    if (*rest && (*rest != '=' || !flag->takes_value))
        return false;
    bool takes_next = flag->takes_value && (*at)[1] && strncmp((*at)[1], "--", 2) != 0;
    flag->value = *rest ? rest + 1 : takes_next ? *++*at : "";
    return true;
}

/* Takes the command's own out of the arguments, leaving the broker's settings in `rest`. */
static void split(struct offline *offline, char *const *arguments, char **rest)
{
    for (char *const *at = arguments; *at; at++) {
        if (take_flag(&offline->flags[0], &at) || take_flag(&offline->flags[1], &at))
            continue;
        if (**at != '-' && !offline->operand) {
            offline->operand = *at;
            continue;
        }
        *rest++ = *at;
        if (**at == '-' && !strchr(*at, '=') && at[1] && strncmp(at[1], "--", 2) != 0)
            *rest++ = *++at;
    }
    *rest = NULL;
}

static bool check_flags(const struct offline *offline, struct error *error)
{
    for (size_t i = 0; i < count_of(offline->flags); i++) {
        const struct offline_flag *flag = &offline->flags[i];
        if (flag->takes_value && flag->value && !*flag->value)
            return error_set(error, ERROR_INVALID, "--%s needs a value", flag->name);
    }
    return true;
}

bool offline_parse(struct offline *offline, char *const *arguments, int *status)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    char **rest = memory_alloc((count + 1) * sizeof *rest);
    split(offline, arguments, rest);
    enum settings_request request;
    struct error error;
    bool loaded = settings_load(&offline->settings, rest, environ, &warnings, &request, &error) &&
                  check_flags(offline, &error);
    free(rest);
    *status = loaded && request == SETTINGS_HELP ? EXIT_SUCCESS : EXIT_USAGE;
    if (!loaded)
        command_complain("%s", error.text);
    else if (request != SETTINGS_RUN)
        fputs(offline->usage, request == SETTINGS_HELP ? stdout : stderr);
    return loaded && request == SETTINGS_RUN;
}

int offline_misused(const struct offline *offline)
{
    fputs(offline->usage, stderr);
    return EXIT_USAGE;
}

static int is_data(const struct dirent *entry)
{
    return !strcmp(entry->d_name, FILE_FORMAT) || !strcmp(entry->d_name, FILE_CHECKPOINT) ||
           file_number(entry->d_name, FILE_LOG_PREFIX);
}

static int is_anything(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
           strcmp(entry->d_name, "lost+found") != 0;
}

/* Or -errno. */
static int count_entries(const char *path, int (*counts)(const struct dirent *entry))
{
    struct dirent **entries;
    int count = scandir(path, &entries, counts, NULL);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count;
}

bool offline_find_data(const struct settings *settings, struct error *error)
{
    return count_entries(settings->data_dir, is_data) > 0 ||
           error_set(error, ERROR_NOT_FOUND, "%s holds no broker's data that can be read; check --data-dir",
                     settings->data_dir);
}

bool offline_check_vacant(const char *path, struct error *error)
{
    int count = count_entries(path, is_anything);
    return count == 0 || count == -ENOENT ||
           error_set(error, ERROR_CONFLICT, "cannot write to %s: %s; name a new or an empty directory", path,
                     count > 0 ? "it is not empty" : strerror(-count));
}

static void show(struct progress *progress, uint64_t done, uint64_t total)
{
    struct meter *meter = container_of(progress, struct meter, progress);
    uint64_t percent = min_u64(100 * done / max_u64(total, 1), 100);
    if (percent != meter->shown)
        report_progress("%s: %" PRIu64 "%% of %s", meter->doing, percent, report_size((double)total).text);
    meter->shown = percent;
}

struct meter meter_of(const char *doing)
{
    return (struct meter){{show}, doing, UINT64_MAX};
}
