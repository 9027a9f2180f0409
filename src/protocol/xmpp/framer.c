#include "protocol/xmpp/framer.h"

#include "protocol/xmpp/markup.h"

/* The steps below move `scanned` on. This is their answer when they did, and the frame goes on. */
#define GOES_ON XMPP_FRAME_SPACE

static bool may_become(struct slice bytes, struct slice wanted)
{
    return bytes.length < wanted.length && slice_starts_with(wanted, bytes);
}

/* `tag` begins with '<'. GOES_ON if it is whole. */
static enum xmpp_frame measure_tag(struct slice tag, size_t *length)
{
    size_t end = min_u64(tag.length, XMPP_TAG_MAX);
    uint8_t quote = 0;
    for (size_t i = 1; i < end; i++) {
        uint8_t byte = tag.data[i];
        if (byte == '<')
            return XMPP_FRAME_MALFORMED;
        if (quote) {
            quote = byte == quote ? 0 : quote;
        } else if (byte == '\'' || byte == '"') {
            quote = byte;
        } else if (byte == '>') {
            *length = i + 1;
            return GOES_ON;
        }
    }
    return end == XMPP_TAG_MAX ? XMPP_FRAME_TAG_TOO_LARGE : XMPP_FRAME_PARTIAL;
}

static enum xmpp_frame scan_cdata(struct xmpp_framer *framer, struct slice rest)
{
    const uint8_t *end = memmem(rest.data, rest.length, "]]>", 3);
    if (!end) {
        framer->scanned += rest.length > 2 ? rest.length - 2 : 0;
        return XMPP_FRAME_PARTIAL;
    }
    framer->scanned += end + 3 - rest.data;
    framer->in_cdata = false;
    return GOES_ON;
}

/* After "<!" or "<?", of which a stream may hold only CDATA sections and its declaration. */
static enum xmpp_frame scan_special(struct xmpp_framer *framer, struct slice tag)
{
    struct slice allowed = framer->has_header ? SLICE("<![CDATA[") : SLICE("<?xml ");
    if (!slice_starts_with(tag, allowed))
        return may_become(tag, allowed) ? XMPP_FRAME_PARTIAL : XMPP_FRAME_RESTRICTED;
    if (framer->has_header) {
        framer->scanned += allowed.length;
        framer->in_cdata = true;
        return framer->depth ? GOES_ON : XMPP_FRAME_MALFORMED;
    }
    size_t length = 0;
    enum xmpp_frame frame = measure_tag(tag, &length);
    framer->scanned += length;
    return frame == GOES_ON ? XMPP_FRAME_DECLARATION : frame;
}

static enum xmpp_frame close_element(struct xmpp_framer *framer, struct slice bytes, struct slice tag)
{
    struct slice name = xml_leading_name(slice_after(tag, 2));
    if (!framer->depth)
        return framer->has_header ? XMPP_FRAME_END : XMPP_FRAME_MALFORMED;
    if (!slice_equal(name, xml_leading_name(slice_after(bytes, framer->open_tags[--framer->depth]))))
        return XMPP_FRAME_MALFORMED;
    return framer->depth ? GOES_ON : XMPP_FRAME_ELEMENT;
}

static enum xmpp_frame scan_tag(struct xmpp_framer *framer, struct slice bytes)
{
    struct slice tag = slice_after(bytes, framer->scanned);
    if (tag.length > 1 && (tag.data[1] == '!' || tag.data[1] == '?'))
        return scan_special(framer, tag);
    enum xmpp_frame frame = measure_tag(tag, &tag.length);
    if (frame != GOES_ON)
        return frame;
    uint32_t name_at = framer->scanned + 1;
    framer->scanned += tag.length;
    if (tag.data[1] == '/')
        return close_element(framer, bytes, tag);
    if (!framer->has_header) {
        framer->has_header = true;
        return XMPP_FRAME_HEADER;
    }
    if (framer->depth == XMPP_DEPTH_MAX)
        return XMPP_FRAME_TOO_DEEP;
    if (tag.data[tag.length - 2] != '/')
        framer->open_tags[framer->depth++] = name_at;
    return framer->depth ? GOES_ON : XMPP_FRAME_ELEMENT;
}

static enum xmpp_frame step(struct xmpp_framer *framer, struct slice bytes)
{
    struct slice rest = slice_after(bytes, framer->scanned);
    if (framer->in_cdata)
        return scan_cdata(framer, rest);
    const uint8_t *tag = memchr(rest.data, '<', rest.length);
    framer->scanned = tag ? (size_t)(tag - bytes.data) : bytes.length;
    return tag ? scan_tag(framer, bytes) : XMPP_FRAME_PARTIAL;
}

static enum xmpp_frame skip_space(const struct xmpp_framer *framer, struct slice bytes, size_t *length)
{
    static const struct slice byte_order_mark = SLICE_INIT(BYTE_ORDER_MARK);
    if (!framer->has_header && may_become(bytes, byte_order_mark))
        return XMPP_FRAME_PARTIAL;
    *length = !framer->has_header && slice_starts_with(bytes, byte_order_mark) ? byte_order_mark.length : 0;
    while (*length < bytes.length && text_is_space(bytes.data[*length]))
        ++*length;
    return *length ? XMPP_FRAME_SPACE : XMPP_FRAME_MALFORMED;
}

enum xmpp_frame xmpp_framer_next(struct xmpp_framer *framer, struct slice bytes, size_t limit, size_t *length)
{
    if (!bytes.length)
        return XMPP_FRAME_PARTIAL;
    if (bytes.data[0] != '<')
        return skip_space(framer, bytes, length);
    bytes.length = min_u64(bytes.length, limit);
    enum xmpp_frame frame;
    while ((frame = step(framer, bytes)) == GOES_ON)
        continue;
    if (frame == XMPP_FRAME_PARTIAL)
        return bytes.length == limit ? XMPP_FRAME_TOO_LARGE : frame;
    *length = framer->scanned;
    framer->scanned = 0;
    return frame;
}
