#include "cli/read_file.h"

#include <errno.h>
#include <stdio.h>

#include "base/units.h"

bool read_file(const char *path, size_t limit, struct buffer *contents, struct error *error)
{
    enum { PIECE = 64 * KiB };
    bool is_input = strcmp(path, "-") == 0;
    const char *name = is_input ? "standard input" : path;
    FILE *file = is_input ? stdin : fopen(path, "re");
    while (file && contents->length <= limit && !feof(file) && !ferror(file))
        contents->length += fread(buffer_reserve(contents, PIECE), 1, PIECE, file);
    int code = !file || ferror(file) ? errno : 0;
    if (file && !is_input)
        fclose(file);
    if (code)
        return error_set(error, ERROR_SYSTEM, "cannot read %s: %s", name, strerror(code));
    return contents->length <= limit ||
           error_set(error, ERROR_LIMIT, "%s is larger than the %s that it may be", name,
                     units_format(units_of_size, limit).text);
}
