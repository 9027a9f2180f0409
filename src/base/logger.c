#include "base/logger.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void logger_escape(struct buffer *out, struct slice text)
{
    bool is_text = slice_is_utf8(text);
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        /* U+0080 to U+009F are controls too. */
        if (is_text && byte == 0xC2 && text.data[i + 1] < 0xA0)
            buffer_printf(out, "\\u%04x", text.data[++i]);
        else if (byte < ' ' || byte == 0x7F || (byte > 0x7F && !is_text))
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_u8(out, byte);
    }
}

void logger_say(const struct logger *logger, enum log_level level, const char *format, ...)
{
    if (!logger->write || level < logger->threshold)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct buffer line = {0};
    logger_escape(&line, slice_of_string(text));
    buffer_u8(&line, '\0');
    logger->write(logger, level, (const char *)line.data);
    buffer_free(&line);
}

static const char *const level_names[] = {"debug", "info", "warning", "error"};

struct stamp {
    char text[40];
};

static struct stamp stamp_now(void)
{
    struct stamp stamp;
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03ldZ", now.tv_nsec / 1000000);
    return stamp;
}

void logger_write_stderr(UNUSED const struct logger *logger, enum log_level level, const char *line)
{
    fprintf(stderr, "%s %s: %s\n", stamp_now().text, level_names[level], line);
}

void logger_write_json(UNUSED const struct logger *logger, enum log_level level, const char *line)
{
    json_t *event =
        json_pack("{s:s, s:s, s:s}", "time", stamp_now().text, "level", level_names[level], "message", line);
    char *text = json_dumps(event, JSON_COMPACT);
    fprintf(stderr, "%s\n", text);
    free(text);
    json_decref(event);
}
