/* json_to_xml: see xml.h. */
#include <ctype.h>
#include <expat.h>

#include "base/memory.h"
#include "base/text.h"
#include "bus/route/step/step.h"
#include "bus/route/step/xml.h"

/* A name is written twice for each item of its list, so the result can be far longer than the body. */
#define OUTPUT_MAX (4 * XML_INPUT_MAX)

struct json_to_xml {
    struct step step;
    struct slice root; /* it has no data if the body's one member is the root */
};

/* Which characters beyond ASCII a name may have is left to check_well_formed. */
static bool check_name(struct slice name, struct error *error)
{
    bool is_good = name.length;
    for (size_t i = 0; i < name.length; i++) {
        uint8_t c = name.data[i];
        is_good &=
            c >= 0x80 || isalpha(c) || c == '_' || (i && (isdigit(c) || c == '-' || c == '.' || c == ':'));
    }
    return is_good || error_set(error, ERROR_INVALID, "'%.*s' cannot be a name in XML",
                                (int)min_u64(name.length, 80), slice_chars(name));
}

static void put_escaped(struct buffer *out, struct slice text, bool is_attribute)
{
    for (size_t i = 0; i < text.length; i++) {
        uint8_t c = text.data[i];
        if (c == '&' || c == '<' || c == '>')
            buffer_append(out, c == '&' ? SLICE("&amp;") : c == '<' ? SLICE("&lt;") : SLICE("&gt;"));
        else if (c == '\r' || (is_attribute && (c == '"' || c == '\n' || c == '\t')))
            buffer_printf(out, "&#%d;", c);
        else
            buffer_u8(out, c);
    }
}

static bool put_scalar(struct buffer *out, struct slice member, json_t *value, struct error *error)
{
    if (json_is_object(value) || json_is_array(value))
        return error_set(error, ERROR_INVALID, "'%.*s' must be text, a number or a boolean",
                         SLICE_ARGS(member));
    if (json_is_string(value))
        put_escaped(out, json_slice(value), member.data[0] == XML_ATTRIBUTE_MARK);
    else if (json_is_real(value))
        buffer_append(out, text_of_real(&(struct digits){0}, json_real_value(value)));
    else if (!json_is_null(value))
        json_write(out, json_incref(value));
    return true;
}

static struct slice name_at(void *member)
{
    return slice_of(json_object_iter_key(member), json_object_iter_key_len(member));
}

static bool is_attribute(struct slice name)
{
    return name.length && name.data[0] == XML_ATTRIBUTE_MARK;
}

static bool put_attributes(struct buffer *out, json_t *object, struct error *error)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        if (!is_attribute(name_at(at)))
            continue;
        struct slice name = slice_after(name_at(at), 1);
        buffer_printf(out, " %.*s=\"", SLICE_ARGS(name));
        if (!check_name(name, error) || !put_scalar(out, name_at(at), json_object_iter_value(at), error))
            return false;
        buffer_u8(out, '"');
    }
    return true;
}

static bool put_element(struct buffer *out, struct slice name, json_t *value, int depth, struct error *error);

static bool put_member(struct buffer *out, struct slice name, json_t *value, int depth, struct error *error)
{
    if (slice_is(name, XML_TEXT_MEMBER))
        return put_scalar(out, name, value, error);
    if (!json_is_array(value))
        return put_element(out, name, value, depth, error);
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!put_element(out, name, json_array_get(value, i), depth, error))
            return false;
    }
    return true;
}

static bool put_element(struct buffer *out, struct slice name, json_t *value, int depth, struct error *error)
{
    if (!check_name(name, error))
        return false;
    if (json_is_array(value))
        return error_set(error, ERROR_INVALID, "'%.*s' is a list %s, for which XML has no form",
                         SLICE_ARGS(name), depth == 1 ? "at the root" : "within a list");
    if (depth > XML_DEPTH_MAX || out->length > OUTPUT_MAX)
        return error_set(error, ERROR_LIMIT,
                         "the XML would be nested more than %d deep, or take over %zu MiB", XML_DEPTH_MAX,
                         OUTPUT_MAX / MiB);
    buffer_printf(out, "<%.*s", SLICE_ARGS(name));
    bool is_good = put_attributes(out, value, error);
    buffer_u8(out, '>');
    if (!json_is_object(value))
        put_scalar(out, name, value, error);
    for (void *at = json_object_iter(value); is_good && at; at = json_object_iter_next(value, at))
        is_good = is_attribute(name_at(at)) ||
                  put_member(out, name_at(at), json_object_iter_value(at), depth + 1, error);
    buffer_printf(out, "</%.*s>", SLICE_ARGS(name));
    return is_good;
}

static bool put_document(struct buffer *out, struct slice root, json_t *value, struct error *error)
{
    buffer_append(out, SLICE("<?xml version=\"1.0\" encoding=\"UTF-8\"?>"));
    if (root.data)
        return put_element(out, root, value, 1, error);
    if (json_object_size(value) != 1)
        return error_set(error, ERROR_INVALID,
                         "the body must be an object with one member, or the step must name a root");
    void *only = json_object_iter(value);
    return put_element(out, name_at(only), json_object_iter_value(only), 1, error);
}

static bool check_well_formed(struct slice text, struct error *error)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    bool is_good = XML_Parse(parser, slice_chars(text), (int)text.length, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(parser);
    return is_good || error_set(error, ERROR_INVALID, "a name or a string has a character that XML forbids");
}

static bool apply_json_to_xml(struct step *step, struct message *message, struct messages *out,
                              struct error *error)
{
    if (!step_check_size(message, XML_INPUT_MAX, error))
        return false;
    json_t *value = json_parse(message_body(message), error);
    if (!value)
        return error_prefix(error, "the body is ");
    struct buffer text = {0};
    bool applied = put_document(&text, container_of(step, struct json_to_xml, step)->root, value, error) &&
                   check_well_formed(buffer_slice(&text), error) &&
                   step_emit_as(message, SLICE("application/xml"), buffer_slice(&text), out, error);
    buffer_free(&text);
    json_decref(value);
    return applied;
}

static struct step *open_json_to_xml(const json_t *settings, struct error *error)
{
    struct slice root = {0};
    if (settings &&
        (!json_check_members(settings, " root ", error) || !json_get_text(settings, "root", &root, error) ||
         (root.data && !check_name(root, error))))
        return NULL;
    struct json_to_xml *converter = memory_new(struct json_to_xml);
    converter->root = root;
    return &converter->step;
}

static void close_json_to_xml(struct step *step)
{
    free(container_of(step, struct json_to_xml, step));
}

const struct step_type json_to_xml_step = {"json_to_xml", open_json_to_xml, apply_json_to_xml,
                                           .close = close_json_to_xml};
