#include "cli/report.h"

#include <stdarg.h>
#include <unistd.h>

#include "base/logger.h"
#include "base/text.h"

enum { FORMATTED_MAX = 2048 };

void sheet_add_bytes(struct sheet *sheet, struct slice bytes)
{
    struct buffer cell = {0};
    logger_escape(&cell, bytes);
    array_push(&sheet->cells, buffer_slice(&cell));
}

void sheet_begin(struct sheet *sheet, const char *heading)
{
    *sheet = (struct sheet){.columns = heading ? 0 : 2};
    struct slice rest = slice_of_string(heading ? heading : "");
    for (struct slice name; rest.length; sheet->columns++) {
        assert(sheet->columns < SHEET_COLUMNS_MAX);
        slice_cut(&rest, '\t', &name);
        sheet->is_numeric[sheet->columns] = slice_starts_with(name, SLICE(">"));
        sheet_add_bytes(sheet, slice_after(name, sheet->is_numeric[sheet->columns]));
    }
}

void sheet_add(struct sheet *sheet, const char *format, ...)
{
    char text[FORMATTED_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sheet_add_bytes(sheet, slice_of_string(text));
}

static void put_plain(struct buffer *out, json_t *value)
{
    if (json_is_string(value))
        buffer_append(out, json_slice(value));
    else if (value && !json_is_null(value))
        json_write(out, json_incref(value));
}

void sheet_add_value(struct sheet *sheet, json_t *value)
{
    struct buffer text = {0};
    size_t index;
    const char *key;
    json_t *part;
    json_array_foreach (value, index, part) {
        buffer_printf(&text, "%s", index ? ", " : "");
        put_plain(&text, part);
    }
    json_object_foreach (value, key, part) {
        buffer_printf(&text, "%s%s=", text.length ? " " : "", key);
        put_plain(&text, part);
    }
    if (!json_is_array(value) && !json_is_object(value))
        put_plain(&text, value);
    sheet_add_bytes(sheet, buffer_slice(&text));
    buffer_free(&text);
}

static void print_row(const struct sheet *sheet, const struct slice *cells, const size_t *widths)
{
    int owed = 0; /* spaces, printed only if something follows them */
    for (size_t i = 0; i < sheet->columns; i++) {
        int padding = (int)(widths[i] - text_count_characters(cells[i]));
        owed += sheet->is_numeric[i] ? padding : 0;
        if (cells[i].length) {
            printf("%*s%.*s", owed, "", SLICE_ARGS(cells[i]));
            owed = 0;
        }
        owed += 2 + (sheet->is_numeric[i] ? 0 : padding);
    }
    putchar('\n');
}

void sheet_print(struct sheet *sheet)
{
    size_t widths[SHEET_COLUMNS_MAX] = {0};
    assert(sheet->cells.count % sheet->columns == 0);
    for (size_t i = 0; i < sheet->cells.count; i++)
        widths[i % sheet->columns] =
            max_u64(widths[i % sheet->columns], text_count_characters(sheet->cells.items[i]));
    for (size_t i = 0; i < sheet->cells.count; i += sheet->columns)
        print_row(sheet, sheet->cells.items + i, widths);
    for (size_t i = 0; i < sheet->cells.count; i++)
        slice_free(&sheet->cells.items[i]);
    free(sheet->cells.items);
    *sheet = (struct sheet){0};
}

void report_line(const char *format, ...)
{
    char text[FORMATTED_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct buffer line = {0};
    logger_escape(&line, slice_of_string(text));
    printf("%.*s\n", SLICE_ARGS(buffer_slice(&line)));
    buffer_free(&line);
}

bool report_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENCODE_ANY | (isatty(STDOUT_FILENO) ? JSON_INDENT(2) : JSON_COMPACT));
    putchar('\n');
    json_decref(value);
    return true;
}

void report_progress_end(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

void report_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    report_progress_end();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

struct short_text report_duration(double milliseconds)
{
    struct short_text result;
    long long seconds = (long long)(milliseconds / 1000);
    if (milliseconds < 1000)
        snprintf(result.text, sizeof result.text, "%.0fms", milliseconds);
    else if (seconds < 60)
        snprintf(result.text, sizeof result.text, "%.1fs", milliseconds / 1000);
    else if (seconds < 3600)
        snprintf(result.text, sizeof result.text, "%lldm %llds", seconds / 60, seconds % 60);
    else if (seconds < 86400)
        snprintf(result.text, sizeof result.text, "%lldh %lldm", seconds / 3600, seconds / 60 % 60);
    else
        snprintf(result.text, sizeof result.text, "%lldd %lldh", seconds / 86400, seconds / 3600 % 24);
    return result;
}

struct short_text report_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < count_of(units); unit++)
        bytes /= 1024;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return result;
}
