#include "protocol/stomp/frame.h"

#include <inttypes.h>

#include "base/map.h"

enum { FEW_HEADERS = 16 };

static const struct slice commands[STOMP_COMMAND_COUNT] = {
    [STOMP_SEND] = SLICE_INIT("SEND"),
    [STOMP_ACK] = SLICE_INIT("ACK"),
    [STOMP_NACK] = SLICE_INIT("NACK"),
    [STOMP_BEGIN] = SLICE_INIT("BEGIN"),
    [STOMP_COMMIT] = SLICE_INIT("COMMIT"),
    [STOMP_ABORT] = SLICE_INIT("ABORT"),
    [STOMP_SUBSCRIBE] = SLICE_INIT("SUBSCRIBE"),
    [STOMP_UNSUBSCRIBE] = SLICE_INIT("UNSUBSCRIBE"),
    [STOMP_DISCONNECT] = SLICE_INIT("DISCONNECT"),
    [STOMP_CONNECT] = SLICE_INIT("CONNECT"),
    [STOMP_STOMP] = SLICE_INIT("STOMP"),
};

const struct slice stomp_names[STOMP_OTHER_NAME] = {
    [STOMP_DESTINATION] = SLICE_INIT("destination"),
    [STOMP_CONTENT_LENGTH] = SLICE_INIT("content-length"),
    [STOMP_RECEIPT] = SLICE_INIT("receipt"),
    [STOMP_TRANSACTION] = SLICE_INIT("transaction"),
    [STOMP_MESSAGE_ID] = SLICE_INIT("message-id"),
    [STOMP_SUBSCRIPTION] = SLICE_INIT("subscription"),
    [STOMP_ACK_ID] = SLICE_INIT("ack"),
    [STOMP_REDELIVERED] = SLICE_INIT("redelivered"),
    [STOMP_PERSISTENT] = SLICE_INIT("persistent"),
    [STOMP_USER_ID] = SLICE_INIT("user-id"),
    [STOMP_CONTENT_TYPE] = SLICE_INIT("content-type"),
    [STOMP_CONTENT_ENCODING] = SLICE_INIT("content-encoding"),
    [STOMP_PRIORITY] = SLICE_INIT("priority"),
    [STOMP_CORRELATION_ID] = SLICE_INIT("correlation-id"),
    [STOMP_REPLY_TO] = SLICE_INIT("reply-to"),
    [STOMP_EXPIRATION] = SLICE_INIT("expiration"),
    [STOMP_AMQP_MESSAGE_ID] = SLICE_INIT("amqp-message-id"),
    [STOMP_TIMESTAMP] = SLICE_INIT("timestamp"),
    [STOMP_TYPE] = SLICE_INIT("type"),
    [STOMP_APP_ID] = SLICE_INIT("app-id"),
};

/* The index of `word`, or else `count`. */
static inline size_t index_of(struct slice word, const struct slice *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (word.length == words[i].length && word.data[0] == words[i].data[0] && slice_equal(word, words[i]))
            return i;
    }
    return count;
}

enum stomp_name stomp_name_of(struct slice name)
{
    return (enum stomp_name)index_of(name, stomp_names, count_of(stomp_names));
}

const char *stomp_command_name(enum stomp_command command)
{
    return slice_chars(commands[command]);
}

void stomp_frame_free(struct stomp_frame *frame)
{
    free(frame->others.items);
    buffer_free(&frame->unescaped);
    buffer_free(&frame->scratch);
}

/* Lines */

/* False if the line has no end yet. */
static inline bool take_line(struct slice *rest, struct slice *line)
{
    bool is_whole = slice_cut(rest, '\n', line);
    line->length -= line->length && line->data[line->length - 1] == '\r';
    return is_whole;
}

static bool may_become_command(struct slice start)
{
    for (size_t i = 0; i < count_of(commands); i++) {
        if (slice_starts_with(commands[i], start))
            return true;
    }
    return false;
}

static enum stomp_head_status read_command(struct stomp_frame *frame, struct slice *rest, struct error *error)
{
    struct slice line;
    bool is_whole = take_line(rest, &line);
    if (!is_whole && may_become_command(line))
        return STOMP_HEAD_PARTIAL;
    frame->command = (enum stomp_command)index_of(line, commands, count_of(commands));
    if (likely(frame->command != STOMP_COMMAND_COUNT))
        return STOMP_HEAD_WHOLE;
    error_format(error, ERROR_INVALID, "'%.*s' is not a command that a client can send", STOMP_QUOTE(line));
    return STOMP_HEAD_BAD;
}

/* Puts every header into `others`, as it stands. */
static enum stomp_head_status read_lines(struct stomp_frame *frame, struct slice *rest, struct error *error)
{
    for (struct slice line, name; take_line(rest, &line);) {
        if (!line.length)
            return STOMP_HEAD_WHOLE;
        if (unlikely(!slice_cut(&line, ':', &name) || !name.length)) {
            error_format(error, ERROR_INVALID, "a header must be name:value, not '%.*s'", STOMP_QUOTE(name));
            return STOMP_HEAD_BAD;
        }
        if (unlikely(frame->others.count == STOMP_HEADERS_MAX)) {
            error_format(error, ERROR_LIMIT, "a frame may have at most %d headers", STOMP_HEADERS_MAX);
            return STOMP_HEAD_BAD;
        }
        array_push(&frame->others, (struct stomp_header){name, line});
    }
    return STOMP_HEAD_PARTIAL;
}

/* Whether anything after the first `searched` bytes could end the head, or is a NUL in it. */
static bool has_news(struct slice bytes, size_t searched)
{
    struct slice fresh = slice_after(bytes, searched - min_u64(searched, 2));
    return memmem(fresh.data, fresh.length, "\n\n", 2) || memmem(fresh.data, fresh.length, "\n\r\n", 3) ||
           memchr(fresh.data, '\0', fresh.length);
}

/* Headers */

/* `out` has room for it. */
static bool unescape(struct slice *text, struct buffer *out, struct error *error)
{
    static const char letters[] = {'\\', 'c', 'n', 'r'};
    static const char meanings[] = {'\\', ':', '\n', '\r'};
    size_t start = out->length;
    for (size_t i = 0; i < text->length; i++) {
        uint8_t byte = text->data[i];
        if (byte == '\\') {
            const char *letter = ++i < text->length ? memchr(letters, text->data[i], sizeof letters) : NULL;
            if (!letter)
                return error_set(error, ERROR_INVALID,
                                 "'%.*s' in a header has an undefined escape; write a backslash twice",
                                 STOMP_QUOTE(*text));
            byte = (uint8_t)meanings[letter - letters];
        }
        out->data[out->length++] = byte;
    }
    *text = slice_of(out->data + start, out->length - start);
    return true;
}

static bool unescape_headers(struct stomp_frame *frame, struct error *error)
{
    frame->unescaped.length = 0;
    buffer_reserve(&frame->unescaped, frame->head.length);
    for (size_t i = 0; i < frame->others.count; i++) {
        struct stomp_header *header = &frame->others.items[i];
        if (!unescape(&header->name, &frame->unescaped, error) ||
            !unescape(&header->value, &frame->unescaped, error))
            return false;
    }
    return true;
}

static struct slice find_among(const struct stomp_header *headers, size_t count, struct slice name)
{
    for (size_t i = 0; i < count; i++) {
        if (slice_equal(headers[i].name, name))
            return headers[i].value;
    }
    return (struct slice){0};
}

/* Moves the known headers out of `others`, and drops repeats. */
static void sort_headers(struct stomp_frame *frame)
{
    struct stomp_header *headers = frame->others.items;
    struct map later = {0}; /* the names after the first few */
    size_t kept = 0;
    for (size_t i = 0; i < frame->others.count; i++) {
        struct stomp_header header = headers[i];
        enum stomp_name name = stomp_name_of(header.name);
        if (name != STOMP_OTHER_NAME) {
            if (!frame->known[name].data)
                frame->known[name] = header.value;
        } else if (!find_among(headers, min_u64(kept, FEW_HEADERS), header.name).data &&
                   !(later.count && map_find(&later, header.name, struct stomp_header, name))) {
            headers[kept++] = header;
            if (kept > FEW_HEADERS)
                map_add(&later, &headers[kept - 1].name);
        }
    }
    frame->others.count = kept;
    if (later.count)
        map_free(&later);
}

enum stomp_head_status stomp_frame_read(struct stomp_frame *frame, struct slice bytes, size_t searched,
                                        enum stomp_version version, struct error *error)
{
    memset(frame->known, 0, sizeof frame->known);
    frame->others.count = 0;
    bytes.length = min_u64(bytes.length, STOMP_HEAD_MAX);
    struct slice rest = bytes;
    enum stomp_head_status status = read_command(frame, &rest, error);
    if (status != STOMP_HEAD_WHOLE)
        return status;
    if (unlikely(searched) && bytes.length < STOMP_HEAD_MAX && !has_news(bytes, searched))
        return STOMP_HEAD_PARTIAL;

    status = read_lines(frame, &rest, error);
    frame->head = slice_of(bytes.data, bytes.length - rest.length);
    if (unlikely(memchr(frame->head.data, '\0', frame->head.length))) {
        error_format(error, ERROR_INVALID, "the frame has a NUL before the empty line that ends its headers");
        return STOMP_HEAD_BAD;
    }
    if (unlikely(status == STOMP_HEAD_PARTIAL && bytes.length == STOMP_HEAD_MAX)) {
        error_format(error, ERROR_LIMIT, "the headers of a frame may take at most %d bytes", STOMP_HEAD_MAX);
        return STOMP_HEAD_BAD;
    }
    if (status != STOMP_HEAD_WHOLE)
        return status;

    bool has_escapes = version != STOMP_1_0 || frame->command == STOMP_STOMP;
    if (has_escapes && memchr(frame->head.data, '\\', frame->head.length) && !unescape_headers(frame, error))
        return STOMP_HEAD_BAD;
    sort_headers(frame);
    return STOMP_HEAD_WHOLE;
}

/* Values */

struct slice stomp_frame_find(const struct stomp_frame *frame, const char *name)
{
    return find_among(frame->others.items, frame->others.count, slice_of_string(name));
}

bool stomp_frame_require(const struct stomp_frame *frame, struct slice value, const char *name,
                         struct error *error)
{
    return value.data || error_set(error, ERROR_INVALID, "%s needs the header '%s'",
                                   stomp_command_name(frame->command), name);
}

struct slice stomp_trim(struct slice text)
{
    while (text.length && text.data[0] == ' ')
        text = slice_after(text, 1);
    while (text.length && text.data[text.length - 1] == ' ')
        text.length--;
    return text;
}

bool stomp_read_number(struct slice value, const char *name, int64_t most, int64_t *number,
                       struct error *error)
{
    if (!value.data || (slice_to_integer(stomp_trim(value), number) && *number >= 0 && *number <= most))
        return true;
    return error_set(error, ERROR_INVALID, "%s must be a whole number from 0 to %" PRId64 ", not '%.*s'",
                     name, most, STOMP_QUOTE(value));
}

/* Letter case is ignored because some languages write their own truth as "True". */
bool stomp_read_flag(struct slice value, const char *name, bool *flag, struct error *error)
{
    if (!value.data)
        return true;
    *flag = slice_is_any_case(stomp_trim(value), "true");
    return *flag || slice_is_any_case(stomp_trim(value), "false") ||
           error_set(error, ERROR_INVALID, "%s must be true or false, not '%.*s'", name, STOMP_QUOTE(value));
}
