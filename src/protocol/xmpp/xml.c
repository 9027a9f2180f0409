#include "protocol/xmpp/xml.h"

#include <expat.h>

#include "base/memory.h"

#define CONTEXT "<stream:stream xmlns='" NS_CLIENT "' xmlns:stream='" NS_STREAM "'>"

enum {
    BLOCK_SIZE = 32 * KiB,
    SEPARATOR = '\x01',    /* between a namespace and a name; XML cannot hold it */
    RENEW_AFTER = 1 * MiB, /* Expat remembers every name that it has seen */
};

struct xml_block {
    struct xml_block *next;
    uint8_t bytes[];
};

struct xml_parser {
    XML_Parser expat; /* NULL until it is needed, and after a fault */
    size_t fed;
    struct buffer text;
    size_t namespace_count;

    /* During xml_parse. */
    struct xml_document *document;
    struct slice input;
    struct xml_element *open, *last_closed;
    struct xml_fault fault;
};

/* Memory */

void xml_document_init(struct xml_document *document)
{
    document->unused = document->first;
    document->end = document->first + sizeof document->first;
    document->blocks = NULL;
}

void xml_document_free(struct xml_document *document)
{
    for (struct xml_block *block; (block = document->blocks);) {
        document->blocks = block->next;
        free(block);
    }
}

void *xml_document_alloc(struct xml_document *document, size_t size)
{
    size = round_up(size, alignof(void *));
    if (unlikely(size > (size_t)(document->end - document->unused))) {
        struct xml_block *block = memory_alloc(sizeof *block + size + BLOCK_SIZE);
        block->next = document->blocks;
        document->blocks = block;
        document->unused = block->bytes;
        document->end = block->bytes + size + BLOCK_SIZE;
    }
    document->unused += size;
    return document->unused - size;
}

static struct slice keep(struct xml_parser *parser, struct slice bytes)
{
    uint8_t *copy = xml_document_alloc(parser->document, bytes.length);
    slice_put(copy, bytes);
    return slice_of(copy, bytes.length);
}

/* Expat's callbacks */

/* The bytes of the tag that is being reported. The end of an empty element has none. */
static struct slice current_tag(const struct xml_parser *parser)
{
    size_t offset = (size_t)XML_GetCurrentByteIndex(parser->expat) - parser->fed;
    return slice_of(parser->input.data + offset, (size_t)XML_GetCurrentByteCount(parser->expat));
}

static void read_name(struct xml_parser *parser, struct xml_element *element, const char *expanded)
{
    struct slice name = slice_of_string(expanded);
    struct slice space = {0};
    if (strchr(expanded, SEPARATOR))
        slice_cut(&name, SEPARATOR, &space);
    bool inherits = element->parent && slice_equal(element->parent->space, space);
    element->space = inherits ? element->parent->space : keep(parser, space);
    element->name = keep(parser, name);
}

static void read_attributes(struct xml_parser *parser, struct xml_element *element, const char **pairs)
{
    size_t count = (size_t)XML_GetSpecifiedAttributeCount(parser->expat) / 2;
    element->attributes = xml_document_alloc(parser->document, count * sizeof *element->attributes);
    for (; *pairs; pairs += 2) {
        if (!strchr(pairs[0], SEPARATOR))
            element->attributes[element->attribute_count++] = (struct xml_attribute){
                keep(parser, slice_of_string(pairs[0])), keep(parser, slice_of_string(pairs[1]))};
    }
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct xml_parser *parser = context;
    struct xml_element *element = xml_document_alloc(parser->document, sizeof *element);
    struct slice tag = current_tag(parser);
    *element =
        (struct xml_element){.parent = parser->open, .outer = tag, .inner.data = tag.data + tag.length};
    read_name(parser, element, name);
    read_attributes(parser, element, attributes);
    if (parser->last_closed)
        parser->last_closed->next = element;
    else if (parser->open)
        parser->open->children = element;
    parser->open = element;
    parser->last_closed = NULL;
    parser->text.length = 0;
}

static void on_end(void *context, UNUSED const char *name)
{
    struct xml_parser *parser = context;
    struct xml_element *element = parser->open;
    struct slice tag = current_tag(parser);
    if (tag.length) {
        element->inner.length = (size_t)(tag.data - element->inner.data);
        element->outer.length += element->inner.length + tag.length;
    }
    if (!element->children)
        element->text = keep(parser, buffer_slice(&parser->text));
    parser->open = element->parent;
    parser->last_closed = element;
}

static void on_text(void *context, const char *text, int length)
{
    struct xml_parser *parser = context;
    buffer_append(&parser->text, slice_of(text, (size_t)length));
}

/* Other parsers choose separators of their own among the characters that no URI has, and fail on a
 * namespace that holds theirs. Passing such a name on would end its recipient's stream. */
static void on_namespace(void *context, UNUSED const char *prefix, const char *uri)
{
    struct xml_parser *parser = context;
    if (++parser->namespace_count > XML_NAMESPACES_MAX)
        parser->fault =
            (struct xml_fault){"policy-violation", "at most 64 namespaces may be declared at once"};
    else if (uri && strlen(uri) > XML_NAMESPACE_LENGTH_MAX)
        parser->fault = (struct xml_fault){"policy-violation", "a namespace may have at most 256 bytes"};
    else if (uri && strpbrk(uri, " \t\r\n\"<>\\^`{|}\x7F"))
        parser->fault = (struct xml_fault){"not-well-formed", "a namespace must be a URI"};
    if (parser->fault.condition)
        XML_StopParser(parser->expat, XML_FALSE);
}

static void on_namespace_end(void *context, UNUSED const char *prefix)
{
    struct xml_parser *parser = context;
    parser->namespace_count--;
}

/* The parser */

struct xml_parser *xml_parser_create(void)
{
    return memory_new(struct xml_parser);
}

static void discard_expat(struct xml_parser *parser)
{
    XML_ParserFree(parser->expat);
    buffer_free(&parser->text);
    *parser = (struct xml_parser){0};
}

void xml_parser_free(struct xml_parser *parser)
{
    discard_expat(parser);
    free(parser);
}

static void create_expat(struct xml_parser *parser)
{
    static const XML_Memory_Handling_Suite memory = {memory_alloc, memory_resize, free};
    parser->expat = XML_ParserCreate_MM("UTF-8", &memory, (const char[]){SEPARATOR, '\0'});
    parser->fed = strlen(CONTEXT);
    XML_Parse(parser->expat, CONTEXT, (int)parser->fed, XML_FALSE);
    XML_SetUserData(parser->expat, parser);
    XML_SetElementHandler(parser->expat, on_start, on_end);
    XML_SetCharacterDataHandler(parser->expat, on_text);
    XML_SetNamespaceDeclHandler(parser->expat, on_namespace, on_namespace_end);
}

static struct xml_fault fault_of(const struct xml_parser *parser)
{
    enum XML_Error code = XML_GetErrorCode(parser->expat);
    if (parser->fault.condition)
        return parser->fault;
    const char *condition = code == XML_ERROR_UNDEFINED_ENTITY ? "restricted-xml"
                            : code == XML_ERROR_UNBOUND_PREFIX ? "bad-namespace-prefix"
                                                               : "not-well-formed";
    return (struct xml_fault){condition, code ? XML_ErrorString(code) : "the element is not whole"};
}

const struct xml_element *xml_parse(struct xml_parser *parser, struct xml_document *document,
                                    struct slice input, struct xml_fault *fault)
{
    if (unlikely(!parser->expat))
        create_expat(parser);
    parser->document = document;
    parser->input = input;
    parser->last_closed = NULL;
    bool parsed = XML_Parse(parser->expat, slice_chars(input), (int)input.length, XML_FALSE) == XML_STATUS_OK;
    /* Nothing of one client's input may be left in the parser for the next. */
    const struct xml_element *root = parsed && !parser->open ? parser->last_closed : NULL;
    if (unlikely(!root || root->outer.length != input.length)) {
        *fault = fault_of(parser);
        root = NULL;
    }
    parser->fed += input.length;
    if (unlikely(!root || parser->fed > RENEW_AFTER))
        discard_expat(parser);
    return root;
}

/* The tree */

const struct xml_element *xml_child(const struct xml_element *element, const char *space, const char *name)
{
    const struct xml_element *child = element ? element->children : NULL;
    while (child && !xml_is(child, space, name))
        child = child->next;
    return child;
}

struct slice xml_attribute(const struct xml_element *element, const char *name)
{
    for (size_t i = 0; i < element->attribute_count; i++) {
        if (slice_is(element->attributes[i].name, name))
            return element->attributes[i].value;
    }
    return (struct slice){0};
}

bool xml_number(const struct xml_element *element, const char *name, int64_t most, int64_t *number)
{
    int64_t value;
    if (!slice_to_integer(xml_attribute(element, name), &value) || value < 0 || value > most)
        return false;
    *number = value;
    return true;
}

struct slice xml_raw_attributes(const struct xml_element *element)
{
    struct slice tag =
        slice_of(element->outer.data + 1, (size_t)(element->inner.data - element->outer.data) - 1);
    return slice_after(tag, xml_leading_name(tag).length);
}

/* Whether `element`, or an ancestor of it that is below `above`, has this attribute. */
static bool is_declared_below(const struct xml_element *element, const struct xml_element *above,
                              struct slice name)
{
    for (; element != above; element = element->parent) {
        struct xml_raw_attribute attribute;
        for (struct slice rest = xml_raw_attributes(element); xml_next_raw_attribute(&rest, &attribute);) {
            if (slice_equal(attribute.name, name))
                return true;
        }
    }
    return false;
}

void xml_extract(struct buffer *out, const struct xml_element *element)
{
    size_t head = (size_t)(xml_raw_attributes(element).data - element->outer.data);
    buffer_append(out, slice_of(element->outer.data, head));
    for (const struct xml_element *above = element->parent; above; above = above->parent) {
        struct xml_raw_attribute attribute;
        for (struct slice rest = xml_raw_attributes(above); xml_next_raw_attribute(&rest, &attribute);) {
            bool declares =
                slice_is(attribute.name, "xmlns") || slice_starts_with(attribute.name, SLICE("xmlns:"));
            if (declares && !is_declared_below(element, above, attribute.name))
                buffer_append(out, attribute.whole);
        }
    }
    if (!is_declared_below(element, NULL, SLICE("xmlns")))
        xml_put(out, " xmlns='" NS_CLIENT "'");
    buffer_append(out, slice_after(element->outer, head));
}
