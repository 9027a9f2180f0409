#include "protocol/sqs/reply.h"

#include <ctype.h>

#include "base/base64.h"
#include "protocol/sqs/text.h"

#define XML_START "<?xml version=\"1.0\"?>"
#define XML_NAMESPACE " xmlns=\"http://queue.amazonaws.com/doc/2012-11-05/\""

/* An XML parser would turn a bare carriage return into a line feed. */
static const char *const xml_escapes[256] = {
    ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\r'] = "&#xD;"};
static const char *const json_escapes[256] = {
    ['"'] = "\\\"", ['\\'] = "\\\\", ['\n'] = "\\n", ['\r'] = "\\r", ['\t'] = "\\t"};

static void put(struct sqs_reply *reply, const char *text)
{
    buffer_append(&reply->out, slice_of_string(text));
}

static void put_text(struct sqs_reply *reply, struct slice text)
{
    const char *const *escapes = reply->is_json ? json_escapes : xml_escapes;
    if (reply->is_json)
        put(reply, "\"");
    while (text.length) {
        size_t plain = 0;
        while (plain < text.length && !escapes[text.data[plain]])
            plain++;
        buffer_append(&reply->out, slice_of(text.data, plain));
        if (plain < text.length)
            put(reply, escapes[text.data[plain++]]);
        text = slice_after(text, plain);
    }
    if (reply->is_json)
        put(reply, "\"");
}

static void put_tag(struct sqs_reply *reply, const char *opening, struct slice name)
{
    put(reply, opening);
    buffer_append(&reply->out, name);
    put(reply, ">");
}

static struct reply_level *top(struct sqs_reply *reply)
{
    return &reply->levels[reply->depth];
}

static void begin_member(struct sqs_reply *reply, struct slice name)
{
    struct reply_level *level = top(reply);
    if (reply->is_json) {
        if (level->count)
            put(reply, ",");
        if (level->kind != LEVEL_LIST) {
            put_text(reply, name);
            put(reply, ":");
        }
    } else {
        put_tag(reply, "<", level->kind == LEVEL_STRUCTURE ? name : slice_of_string(level->element));
        if (level->kind == LEVEL_MAP) {
            put_tag(reply, "<", slice_of_string(level->key));
            put_text(reply, name);
            put_tag(reply, "</", slice_of_string(level->key));
            put(reply, "<Value>");
        }
    }
}

static void end_member(struct sqs_reply *reply, struct slice name)
{
    struct reply_level *level = top(reply);
    level->count++;
    if (reply->is_json)
        return;
    if (level->kind == LEVEL_MAP)
        put(reply, "</Value>");
    put_tag(reply, "</", level->kind == LEVEL_STRUCTURE ? name : slice_of_string(level->element));
}

/* In XML, lists and maps are flattened: they have no element of their own. */
static void begin(struct sqs_reply *reply, struct slice name, struct reply_level level)
{
    level.start = reply->out.length;
    if (reply->is_json || level.kind == LEVEL_STRUCTURE)
        begin_member(reply, name);
    if (reply->is_json)
        put(reply, level.kind == LEVEL_LIST ? "[" : "{");
    assert(reply->depth + 1 < REPLY_DEPTH_MAX);
    reply->levels[++reply->depth] = level;
}

void sqs_reply_begin_structure(struct sqs_reply *reply, struct slice name)
{
    assert(top(reply)->kind != LEVEL_STRUCTURE);
    begin(reply, name, (struct reply_level){.kind = LEVEL_STRUCTURE});
}

void sqs_reply_begin_list(struct sqs_reply *reply, struct slice name, const char *element)
{
    begin(reply, name, (struct reply_level){LEVEL_LIST, .element = element});
}

void sqs_reply_begin_map(struct sqs_reply *reply, struct slice name, const char *element, const char *key)
{
    begin(reply, name, (struct reply_level){LEVEL_MAP, element, .key = key});
}

void sqs_reply_end_even_if_empty(struct sqs_reply *reply)
{
    const struct reply_level *level = &reply->levels[reply->depth--];
    if (reply->is_json)
        put(reply, level->kind == LEVEL_LIST ? "]" : "}");
    if (reply->is_json || level->kind == LEVEL_STRUCTURE)
        end_member(reply, (struct slice){0});
}

void sqs_reply_end(struct sqs_reply *reply)
{
    if (top(reply)->count)
        sqs_reply_end_even_if_empty(reply);
    else
        reply->out.length = reply->levels[reply->depth--].start;
}

void sqs_reply_text(struct sqs_reply *reply, struct slice name, struct slice text)
{
    begin_member(reply, name);
    put_text(reply, text);
    end_member(reply, name);
}

void sqs_reply_any_text(struct sqs_reply *reply, struct slice name, struct slice bytes)
{
    struct buffer mended = {0};
    if (!sqs_is_text(bytes)) {
        for (size_t i = 0; i < bytes.length; i++)
            buffer_u8(&mended, isprint(bytes.data[i]) ? bytes.data[i] : '?');
        bytes = buffer_slice(&mended);
    }
    sqs_reply_text(reply, name, bytes);
    buffer_free(&mended);
}

void sqs_reply_binary(struct sqs_reply *reply, struct slice name, struct slice bytes)
{
    const char *quote = reply->is_json ? "\"" : "";
    begin_member(reply, name);
    put(reply, quote);
    base64_encode(&reply->out, bytes);
    put(reply, quote);
    end_member(reply, name);
}

static void put_literal(struct sqs_reply *reply, struct slice name, struct slice literal)
{
    begin_member(reply, name);
    buffer_append(&reply->out, literal);
    end_member(reply, name);
}

void sqs_reply_number(struct sqs_reply *reply, struct slice name, int64_t number)
{
    struct digits room;
    put_literal(reply, name, text_of_integer(&room, number));
}

void sqs_reply_boolean(struct sqs_reply *reply, struct slice name, bool value)
{
    put_literal(reply, name, value ? SLICE("true") : SLICE("false"));
}

void sqs_reply_open(struct sqs_reply *reply, const char *action, bool has_result)
{
    reply->action = action;
    reply->has_result = has_result;
    if (reply->is_json) {
        put(reply, "{");
        return;
    }
    buffer_printf(&reply->out, XML_START "<%sResponse" XML_NAMESPACE ">", action);
    if (has_result)
        buffer_printf(&reply->out, "<%sResult>", action);
}

void sqs_reply_close(struct sqs_reply *reply, const char *request_id)
{
    assert(!reply->depth);
    if (reply->is_json) {
        put(reply, "}");
        return;
    }
    if (reply->has_result)
        buffer_printf(&reply->out, "</%sResult>", reply->action);
    buffer_printf(&reply->out, "<ResponseMetadata><RequestId>%s</RequestId></ResponseMetadata></%sResponse>",
                  request_id, reply->action);
}

void sqs_reply_fault(struct sqs_reply *reply, const struct sqs_fault *fault, const char *request_id)
{
    const struct sqs_code_description *code = &sqs_codes[fault->code];
    struct slice sentence = slice_of_string(fault->error.text);
    *reply = (struct sqs_reply){reply->out, .is_json = reply->is_json};
    reply->out.length = 0;
    if (reply->is_json) {
        put(reply, "{");
        sqs_reply_string(reply, SLICE("__type"), code->type);
        sqs_reply_any_text(reply, SLICE("message"), sentence);
        put(reply, "}");
        return;
    }
    put(reply, XML_START "<ErrorResponse" XML_NAMESPACE "><Error>");
    sqs_reply_string(reply, SLICE("Type"), sqs_culprit(fault->code));
    sqs_reply_string(reply, SLICE("Code"), code->query);
    sqs_reply_any_text(reply, SLICE("Message"), sentence);
    buffer_printf(&reply->out, "<Detail/></Error><RequestId>%s</RequestId></ErrorResponse>", request_id);
}
