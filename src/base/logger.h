/* What the broker tells its operator: one line for each event. */
#pragma once

#include "base/buffer.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR };

/* Zeroed, it discards everything. */
struct logger {
    enum log_level threshold;
    /* `line` is UTF-8 with no control characters, whatever clients put into it, and has no line end. */
    void (*write)(const struct logger *logger, enum log_level level, const char *line);
};

RARE void logger_say(const struct logger *logger, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);

/* Appends the text as it would stand in a line. */
void logger_escape(struct buffer *out, struct slice text);

/* A `write` that puts the time, the level and the line on standard error. */
void logger_write_stderr(const struct logger *logger, enum log_level level, const char *line);

/* The same as a JSON object with the members time, level and message. */
void logger_write_json(const struct logger *logger, enum log_level level, const char *line);
