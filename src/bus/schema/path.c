#include "bus/schema/path.h"

#include <stdio.h>

#include "base/logger.h"
#include "base/text.h"

enum { SHOWN_MAX = sizeof(struct short_text) - sizeof "..." };

struct short_text short_text_of(struct slice text)
{
    struct buffer line = {0};
    logger_escape(&line, text_beginning(text, 2 * SHOWN_MAX));
    struct slice shown = text_beginning(buffer_slice(&line), SHOWN_MAX);
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*s%s", SLICE_ARGS(shown),
             shown.length < line.length ? "..." : "");
    buffer_free(&line);
    return result;
}

static void put_path(struct buffer *out, const struct path *path)
{
    if (!path)
        return;
    put_path(out, path->parent);
    if (path->name.data)
        buffer_printf(out, "%s%s", path->parent ? "." : "", short_text_of(path->name).text);
    else
        buffer_printf(out, "[%zu]", path->index);
}

struct short_text path_text(const struct path *path)
{
    struct buffer whole = {0};
    put_path(&whole, path);
    size_t start = whole.length - min_u64(whole.length, SHOWN_MAX);
    while (start && text_is_continuation(whole.data[start]))
        start++;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%s%.*s", start ? "..." : "",
             SLICE_ARGS(slice_after(buffer_slice(&whole), start)));
    buffer_free(&whole);
    return result;
}
