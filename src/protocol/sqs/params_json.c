/* The JSON protocol. A string without escapes, as most are, is not copied. */
#include <ctype.h>

#include "base/hex.h"
#include "base/input.h"
#include "base/text.h"
#include "protocol/sqs/params.h"

struct json_reader {
    struct input in;
    struct params *params;
    struct sqs_fault *fault;
    size_t length; /* of the whole body */
    bool is_too_much;
};

/* The next byte that is no white space, which stays unread. 0 at the end. */
static uint8_t peek(struct input *in)
{
    while (in->left && text_is_space(*in->at))
        input_skip(in, 1);
    return in->left ? *in->at : 0;
}

static bool take(struct input *in, uint8_t mark)
{
    return peek(in) == mark && input_u8(in);
}

static void expect(struct input *in, uint8_t mark)
{
    if (!take(in, mark))
        input_fail(in);
}

static uint32_t read_code_unit(struct input *in)
{
    uint8_t bytes[2] = {0};
    if (hex_read(bytes, sizeof bytes, input_bytes(in, 4)).length != sizeof bytes)
        input_fail(in);
    return (uint32_t)bytes[0] << 8 | bytes[1];
}

/* Half a surrogate pair is written as it is, so that it fails only the entry that has it. */
static void put_code_point(struct input *in, struct buffer *out)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    uint32_t code = read_code_unit(in);
    struct input ahead = *in;
    if (code >> 10 == 0xD800 >> 10 && slice_is(input_bytes(&ahead, 2), "\\u")) {
        uint32_t low = read_code_unit(&ahead);
        if (low >> 10 == 0xDC00 >> 10) {
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
            *in = ahead;
        }
    }
    size_t more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_u8(out, (uint8_t)(leads[more] | code >> 6 * more));
    while (more--)
        buffer_u8(out, 0x80 | (code >> 6 * more & 0x3F));
}

static void put_escaped(struct input *in, struct buffer *out)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    uint8_t letter = input_u8(in);
    const char *found = letter ? strchr(letters, letter) : NULL;
    if (found)
        buffer_u8(out, (uint8_t)meanings[found - letters]);
    else if (letter == 'u')
        put_code_point(in, out);
    else
        input_fail(in);
}

static struct slice read_plain(struct input *in)
{
    size_t length = 0;
    while (length < in->left && in->at[length] != '"' && in->at[length] != '\\' && in->at[length] >= ' ')
        length++;
    return input_bytes(in, length);
}

static struct slice read_string(struct json_reader *reader)
{
    struct input *in = &reader->in;
    expect(in, '"');
    struct slice plain = read_plain(in);
    uint8_t stop = input_u8(in);
    if (stop == '"')
        return plain;
    struct buffer *out = &reader->params->decoded;
    if (!out->capacity)
        buffer_reserve(out, reader->length + VARINT_MAX); /* no escape is shorter than its meaning */
    size_t start = out->length;
    for (buffer_append(out, plain); stop == '\\'; stop = input_u8(in)) {
        put_escaped(in, out);
        buffer_append(out, read_plain(in));
    }
    if (stop != '"')
        input_fail(in);
    return slice_after(buffer_slice(out), start);
}

/* A number is checked by whoever wants its value. */
static struct slice read_literal(struct input *in)
{
    size_t length = 0;
    while (length < in->left &&
           (isalnum(in->at[length]) || (in->at[length] && strchr("+-.", in->at[length]))))
        length++;
    struct slice word = input_bytes(in, length);
    if (slice_is(word, "null"))
        return (struct slice){0};
    if (!length ||
        !(isdigit(*word.data) || *word.data == '-' || slice_is(word, "true") || slice_is(word, "false")))
        input_fail(in);
    return word;
}

static void read_value(struct json_reader *reader, struct param *param, size_t depth)
{
    struct input *in = &reader->in;
    bool is_object = take(in, '{');
    if (!is_object && !take(in, '[')) {
        param->text = peek(in) == '"' ? read_string(reader) : read_literal(in);
        return;
    }
    uint8_t closing = is_object ? '}' : ']';
    if (take(in, closing))
        return;
    do {
        struct slice name = {0};
        if (is_object) {
            name = read_string(reader);
            expect(in, ':');
        }
        struct param *member = params_add(reader->params, param, name, reader->fault);
        reader->is_too_much |= !member;
        if (member && depth < PARAMS_DEPTH_MAX)
            read_value(reader, member, depth + 1);
        else
            input_fail(in);
    } while (take(in, ','));
    expect(in, closing);
}

bool params_read_json(struct params *params, struct slice body, struct sqs_fault *fault)
{
    struct json_reader reader = {input_of(body), params, fault, .length = body.length};
    if (peek(&reader.in) == '{')
        read_value(&reader, &params->root, 0);
    peek(&reader.in);
    if (input_finished(&reader.in))
        return true;
    return !reader.is_too_much &&
           sqs_fail(fault, SQS_MALFORMED_JSON,
                    "The body must be a JSON object, nested at most %d deep; see byte %zu.", PARAMS_DEPTH_MAX,
                    (size_t)(reader.in.at - body.data));
}
