#include "cli/config_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdio.h>

#include "base/memory.h"

struct reading {
    const char *rest; /* of the file's text */
    int line;
    config_entry_fn *entry;
    void *context;
    struct error *error;
};

/* Feeds inih, which by itself would split a long line, and would not say which line it is on. */
static char *next_line(char *line, int size, void *stream)
{
    struct reading *reading = stream;
    if (!*reading->rest || reading->error->kind)
        return NULL;
    reading->line++;
    size_t length = strcspn(reading->rest, "\r\n");
    if (length > CONFIG_LINE_MAX) {
        error_format(reading->error, ERROR_LIMIT, "the line is longer than %d bytes", CONFIG_LINE_MAX);
        return NULL;
    }
    snprintf(line, (size_t)size, "%.*s", (int)length, reading->rest);
    reading->rest += length;
    reading->rest += *reading->rest == '\r';
    reading->rest += *reading->rest == '\n';
    return line;
}

static bool begins_comment(const char *text)
{
    text += strspn(text, " \t");
    return !*text || *text == '#' || *text == ';';
}

/* Takes off the quotes, or a comment that follows a space. */
static bool bare_value(const char *text, char *value, size_t size, struct error *error)
{
    const char *end = text;
    if (*text == '"' || *text == '\'') {
        end = strchr(text + 1, *text);
        if (!end || !begins_comment(end + 1))
            return error_set(error, ERROR_INVALID, "a value that begins with a quote must end with one");
        text++;
    } else {
        while (*end && !((end == text || isblank((unsigned char)*end)) && begins_comment(end)))
            end++;
    }
    snprintf(value, size, "%.*s", (int)(end - text), text);
    if (strstr(value, "\u00A0"))
        return error_set(error, ERROR_INVALID, "the value has a no-break space in it; type a plain one");
    return true;
}

static int take_entry(void *user, const char *section, const char *name, const char *text)
{
    struct reading *reading = user;
    if (*section)
        return error_set(reading->error, ERROR_INVALID,
                         "'%s' is under [%s], but this file has no sections; remove that heading", name,
                         section);
    char value[CONFIG_LINE_MAX + 1];
    return bare_value(text, value, sizeof value, reading->error) &&
           reading->entry(reading->context, name, value, reading->error);
}

static bool parse(const char *path, struct reading *reading)
{
    ini_max_line = CONFIG_LINE_MAX + 1;
    ini_allow_multiline = false;       /* an indented line is a line like any other */
    ini_allow_inline_comments = false; /* inih would find them within quotes too */
    ini_stop_on_first_error = true;
    int failed = ini_parse_stream(next_line, reading, take_entry, reading);
    if (failed && !reading->error->kind)
        error_format(reading->error, ERROR_INVALID, "expected 'name = value', or a comment after '#'");
    return !reading->error->kind || error_prefix(reading->error, "%s:%d: ", path, reading->line);
}

/* `text` has room for CONFIG_FILE_MAX bytes and a NUL. */
static bool read_text(const char *path, char *text, struct error *error)
{
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, CONFIG_FILE_MAX + 1, file) : 0;
    int code = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (code)
        return error_set(error, ERROR_SYSTEM, "cannot read the configuration file %s: %s", path,
                         strerror(code));
    if (length > CONFIG_FILE_MAX)
        return error_set(error, ERROR_LIMIT, "%s is larger than the 1MiB that a configuration file may be",
                         path);
    if (memchr(text, '\0', length))
        return error_set(error, ERROR_INVALID, "%s is UTF-16, or not text at all; save it as UTF-8", path);
    text[length] = '\0';
    return true;
}

bool config_file_read(const char *path, config_entry_fn *entry, void *context, struct error *error)
{
    char *text = memory_alloc(CONFIG_FILE_MAX + 1);
    struct reading reading = {.rest = text, .entry = entry, .context = context, .error = error};
    error->kind = ERROR_NONE;
    bool ok = read_text(path, text, error) && parse(path, &reading);
    free(text);
    return ok;
}
