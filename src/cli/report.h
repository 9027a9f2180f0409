/* What the commands print for people. Names and other text from users never reach the terminal as control
 * characters. */
#pragma once

#include "cli/remote.h"

enum { SHEET_COLUMNS_MAX = 10 };

/* A table, printed when it is whole so that its columns line up. Zeroed, it is empty. */
struct sheet {
    ARRAY_OF(struct slice) cells;
    size_t columns;
    bool is_numeric[SHEET_COLUMNS_MAX];
};

/* `heading` has the names of the columns, separated by tabs; a name that begins with '>' is of a column of
 * numbers. With no heading it is a list of labels and values. */
void sheet_begin(struct sheet *sheet, const char *heading);

void sheet_add(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
void sheet_add_bytes(struct sheet *sheet, struct slice bytes);

/* A string as it is, an array with commas, an object as KEY=VALUE, and nothing for NULL. */
void sheet_add_value(struct sheet *sheet, json_t *value);

/* Prints it, and leaves it zeroed. */
void sheet_print(struct sheet *sheet);

void report_line(const char *format, ...) PRINTF_LIKE(1);

/* On one line, unless the output is a terminal. It takes over `value`, and is true. */
bool report_json(json_t *value);

/* Shown on a terminal's standard error, in place of the last, until it is ended. */
void report_progress(const char *format, ...) PRINTF_LIKE(1);
void report_progress_end(void);

struct short_text {
    char text[32];
};

/* Rounded, as in "3m 20s" and "1.5 GiB". */
struct short_text report_duration(double milliseconds);
struct short_text report_size(double bytes);
