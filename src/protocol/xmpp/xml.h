/* Parses one whole element at a time into a tree, as if it stood in a client's stream. Each element of the
 * tree also points at its own bytes, so that what is only passed on is passed on exactly as it came. */
#pragma once

#include <stdalign.h>

#include "protocol/xmpp/markup.h"
#include "protocol/xmpp/namespaces.h"

enum { XML_NAMESPACE_LENGTH_MAX = 256, XML_NAMESPACES_MAX = 64 };

struct xml_attribute {
    struct slice name, value;
};

struct xml_element {
    struct slice space, name;
    struct slice text;         /* unescaped; empty if it has children */
    struct slice outer, inner; /* of the input: with its tags, and without */
    struct xml_attribute *attributes;
    size_t attribute_count;
    struct xml_element *parent, *children, *next;
};

/* The memory of a tree, which also borrows from the input. A common stanza needs no allocation. */
struct xml_document {
    uint8_t *unused, *end;
    struct xml_block *blocks;
    alignas(void *) uint8_t first[2 * KiB];
};

void xml_document_init(struct xml_document *document);
void xml_document_free(struct xml_document *document);
void *xml_document_alloc(struct xml_document *document, size_t size);

/* Why an element is refused. Both are constants. */
struct xml_fault {
    const char *condition; /* of a stream error */
    const char *text;
};

struct xml_parser;

struct xml_parser *xml_parser_create(void);
void xml_parser_free(struct xml_parser *parser);

/* `input` is what the framer took for one element. NULL if it is refused. */
const struct xml_element *xml_parse(struct xml_parser *parser, struct xml_document *document,
                                    struct slice input, struct xml_fault *fault);

static inline bool xml_is(const struct xml_element *element, const char *space, const char *name)
{
    return slice_is(element->name, name) && slice_is(element->space, space);
}

#define xml_each(child, element)                                                                             \
    for (const struct xml_element *child = (element)->children; child; child = child->next)

/* The first such child, or NULL. `element` may be NULL too. */
const struct xml_element *xml_child(const struct xml_element *element, const char *space, const char *name);

/* Its data is NULL if there is no such attribute. */
struct slice xml_attribute(const struct xml_element *element, const char *name);

/* False unless the attribute is a number from 0 to `most`. */
bool xml_number(const struct xml_element *element, const char *name, int64_t most, int64_t *number);

/* The element's start tag after its name, for xml_next_raw_attribute. */
struct slice xml_raw_attributes(const struct xml_element *element);

/* Appends the element with the namespace declarations that it inherits, so that it can stand anywhere. */
void xml_extract(struct buffer *out, const struct xml_element *element);
