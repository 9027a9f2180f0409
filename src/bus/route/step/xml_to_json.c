/* xml_to_json: see xml.h. All values are strings, so 007 and a long number stay as they are. */
#include <expat.h>

#include "base/memory.h"
#include "base/text.h"
#include "bus/route/step/step.h"
#include "bus/route/step/xml.h"

struct xml_to_json {
    struct step step;
    json_t *lists; /* has a member for each name that is a list even where it comes once */
};

struct element {
    json_t *members;   /* NULL until it has one */
    size_t text_start; /* in the conversion's `text` */
};

struct conversion {
    XML_Parser parser;
    const json_t *lists;
    struct element open[XML_DEPTH_MAX + 1]; /* the first is the document */
    size_t depth;
    struct buffer text, name;
    const char *refusal;
};

static void refuse(struct conversion *conversion, const char *refusal)
{
    conversion->refusal = refusal;
    XML_StopParser(conversion->parser, XML_FALSE);
}

static json_t *members_of(struct element *element)
{
    if (!element->members)
        element->members = json_object();
    return element->members;
}

static void on_start(void *context, UNUSED const char *name, const char **attributes)
{
    struct conversion *conversion = context;
    if (conversion->depth == XML_DEPTH_MAX) {
        refuse(conversion, "its elements are nested too deeply");
        return;
    }
    struct element *element = &conversion->open[++conversion->depth];
    *element = (struct element){.text_start = conversion->text.length};
    for (; *attributes; attributes += 2) {
        conversion->name.length = 0;
        buffer_printf(&conversion->name, "%c%s", XML_ATTRIBUTE_MARK, attributes[0]);
        json_put_string(members_of(element), (const char *)conversion->name.data, attributes[1]);
    }
}

static void on_text(void *context, const char *text, int length)
{
    buffer_append(&((struct conversion *)context)->text, slice_of(text, (size_t)length));
}

static void add_child(json_t *parent, const char *name, json_t *value, bool is_list)
{
    json_t *held = json_object_get(parent, name);
    if (json_is_array(held))
        json_array_append_new(held, value);
    else if (held)
        json_put(parent, name, json_pack("[Oo]", held, value));
    else
        json_put(parent, name, is_list ? json_pack("[o]", value) : value);
}

static void on_end(void *context, const char *name)
{
    struct conversion *conversion = context;
    if (conversion->refusal)
        return;
    struct element element = conversion->open[conversion->depth--];
    struct slice text = text_trim(slice_after(buffer_slice(&conversion->text), element.text_start));

    if (element.members && text.length)
        json_put_text(element.members, XML_TEXT_MEMBER, text);
    add_child(members_of(&conversion->open[conversion->depth]), name,
              element.members ? element.members : json_of_slice(text),
              json_object_get(conversion->lists, name));
    conversion->text.length = element.text_start;
}

/* With no declarations there is nothing to expand, and Expat itself never fetches anything. */
static void on_doctype(void *context, UNUSED const char *name, UNUSED const char *system_id,
                       UNUSED const char *public_id, int has_declarations)
{
    if (has_declarations)
        refuse(context, "its DOCTYPE has declarations, and those are not read");
}

static void on_unknown_entity(void *context, UNUSED const char *name, UNUSED int is_parameter)
{
    refuse(context, "it uses an entity of its DTD, which is not fetched");
}

static bool parse(struct conversion *conversion, struct slice text, struct error *error)
{
    XML_Parser parser = conversion->parser;
    XML_SetUserData(parser, conversion);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    XML_SetSkippedEntityHandler(parser, on_unknown_entity);
    return XML_Parse(parser, slice_chars(text), (int)text.length, XML_TRUE) == XML_STATUS_OK ||
           error_set(error, ERROR_INVALID, "the body cannot be read as XML: line %lu, column %lu: %s",
                     XML_GetCurrentLineNumber(parser), XML_GetCurrentColumnNumber(parser) + 1,
                     conversion->refusal ? conversion->refusal : XML_ErrorString(XML_GetErrorCode(parser)));
}

static bool apply_xml_to_json(struct step *step, struct message *message, struct messages *out,
                              struct error *error)
{
    if (!step_check_size(message, XML_INPUT_MAX, error))
        return false;
    struct conversion conversion = {XML_ParserCreate(NULL),
                                    .lists = container_of(step, struct xml_to_json, step)->lists};
    /* Templates often leave an empty line before the declaration. The end may be half a character of UTF-16.
     */
    struct slice body = message_body(message);
    while (body.length && text_is_space(body.data[0]))
        body = slice_after(body, 1);
    bool applied = parse(&conversion, body, error);
    if (applied) {
        json_write(&conversion.text, json_incref(conversion.open[0].members));
        applied = step_emit_as(message, SLICE(JSON_CONTENT_TYPE), buffer_slice(&conversion.text), out, error);
    }
    for (size_t i = 0; i <= conversion.depth; i++)
        json_decref(conversion.open[i].members);
    buffer_free(&conversion.text);
    buffer_free(&conversion.name);
    XML_ParserFree(conversion.parser);
    return applied;
}

static struct step *open_xml_to_json(const json_t *settings, struct error *error)
{
    const json_t *names = json_member(settings, "lists");
    if (settings && !json_check_members(settings, " lists ", error))
        return NULL;
    bool are_names = !names || json_is_array(names);
    for (size_t i = 0; i < json_array_size(names); i++)
        are_names &= json_is_string(json_array_get(names, i));
    if (!are_names) {
        error_format(error, ERROR_INVALID, "lists must be a list of the names of elements, as in [item]");
        return NULL;
    }
    struct xml_to_json *converter = memory_new(struct xml_to_json);
    converter->lists = json_object();
    for (size_t i = 0; i < json_array_size(names); i++)
        json_put_boolean(converter->lists, json_string_value(json_array_get(names, i)), true);
    return &converter->step;
}

static void close_xml_to_json(struct step *step)
{
    struct xml_to_json *converter = container_of(step, struct xml_to_json, step);
    json_decref(converter->lists);
    free(converter);
}

const struct step_type xml_to_json_step = {"xml_to_json", open_xml_to_json, apply_xml_to_json,
                                           .close = close_xml_to_json};
