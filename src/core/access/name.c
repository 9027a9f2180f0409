#include "core/access/name.h"

#include <ctype.h>

bool name_check_text(const char *what, struct slice text, size_t most, struct error *error)
{
    if (text.length > most)
        return error_set(error, ERROR_LIMIT, "%s may have at most %zu bytes, not %zu", what, most,
                         text.length);
    return slice_is_utf8(text) || error_set(error, ERROR_INVALID, "%s must be UTF-8", what);
}

bool name_check(const char *what, struct slice name, struct error *error)
{
    if (!name.length)
        return error_set(error, ERROR_INVALID, "%s cannot be empty", what);
    for (size_t i = 0; i < name.length; i++) {
        if (iscntrl(name.data[i]))
            return error_set(error, ERROR_INVALID, "%s cannot hold a control character", what);
    }
    return name_check_text(what, name, NAME_LENGTH_MAX, error);
}

bool name_next_tag(struct slice *tags, struct slice *tag)
{
    while (tags->length) {
        slice_cut(tags, ',', tag);
        while (tag->length && isspace(tag->data[0]))
            *tag = slice_after(*tag, 1);
        while (tag->length && isspace(tag->data[tag->length - 1]))
            tag->length--;
        if (tag->length)
            return true;
    }
    return false;
}
