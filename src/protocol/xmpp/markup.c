#include "protocol/xmpp/markup.h"

/* The length of the character that `text` begins with, or 0 if XML has no such character. */
static size_t character_length(struct slice text)
{
    uint8_t first = text.data[0];
    if (likely(first < 0x80))
        return first >= ' ' || text_is_space(first);
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
    struct slice character = slice_of(text.data, min_u64(length, text.length));
    bool is_excluded = slice_is(character, "\xEF\xBF\xBE") || slice_is(character, "\xEF\xBF\xBF");
    return slice_is_utf8(character) && !is_excluded ? length : 0;
}

bool xml_is_text(struct slice text)
{
    for (size_t length; text.length && (length = character_length(text));)
        text = slice_after(text, length);
    return !text.length;
}

/* A parser would change white space other than blanks, in an attribute or at a line's end. */
static void put_text(struct buffer *out, struct slice text)
{
    static const char *const escapes[UINT8_MAX + 1] = {
        ['&'] = "&amp;",  ['<'] = "&lt;",  ['>'] = "&gt;",   ['\''] = "&apos;",
        ['"'] = "&quot;", ['\t'] = "&#9;", ['\n'] = "&#10;", ['\r'] = "&#13;",
    };
    size_t plain = 0;
    while (plain < text.length) {
        size_t length = character_length(slice_after(text, plain));
        const char *substitute = length ? escapes[text.data[plain]] : "\xEF\xBF\xBD";
        if (likely(!substitute)) {
            plain += length;
            continue;
        }
        buffer_append(out, slice_of(text.data, plain));
        buffer_append(out, slice_of_string(substitute));
        text = slice_after(text, plain + 1);
        plain = 0;
    }
    buffer_append(out, text);
}

void xml_fill(struct buffer *out, const char *template, const struct slice *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *gap = strchr(template, '%');
        assert(gap);
        buffer_append(out, slice_of(template, (size_t)(gap - template)));
        put_text(out, values[i]);
        template = gap + 1;
    }
    buffer_append(out, slice_of_string(template));
}

void xml_put_attribute(struct buffer *out, const char *name, struct slice value)
{
    if (value.data)
        xml_put(out, " %='%'", slice_of_string(name), value);
}

static bool ends_name(uint8_t byte)
{
    return text_is_space(byte) || byte == '>' || byte == '/' || byte == '=';
}

struct slice xml_leading_name(struct slice markup)
{
    size_t length = 0;
    while (length < markup.length && !ends_name(markup.data[length]))
        length++;
    return slice_of(markup.data, length);
}

bool xml_next_raw_attribute(struct slice *rest, struct xml_raw_attribute *attribute)
{
    size_t at = 0;
    while (text_is_space(rest->data[at]))
        at++;
    attribute->name = xml_leading_name(slice_after(*rest, at));
    if (!attribute->name.length)
        return false;
    for (at += attribute->name.length; rest->data[at] != '\'' && rest->data[at] != '"';)
        at++;
    const uint8_t *start = rest->data;
    *rest = slice_after(*rest, at + 1);
    slice_cut(rest, start[at], &attribute->value);
    attribute->whole = slice_of(start, (size_t)(rest->data - start));
    return true;
}
