/* Writing XML, and taking apart tags that are known to be well-formed. */
#pragma once

#include "base/buffer.h"
#include "base/text.h"

/* Appends the template with each '%' replaced by the next slice, as text. Whatever bytes that holds, the
 * result is well-formed: markup is escaped, and what XML cannot carry becomes U+FFFD. */
#define xml_put(out, ...) xml_put_listed(out, __VA_ARGS__, (struct slice){0})
#define xml_put_listed(out, template, ...)                                                                   \
    xml_fill(out, template, (const struct slice[]){__VA_ARGS__},                                             \
             count_of(((const struct slice[]){__VA_ARGS__})) - 1)

void xml_fill(struct buffer *out, const char *template, const struct slice *values, size_t count);

/* An attribute with a space before it, or nothing if the value has no data. */
void xml_put_attribute(struct buffer *out, const char *name, struct slice value);

/* Whether xml_put would keep every byte. */
bool xml_is_text(struct slice text);

/* The name that `markup` begins with, prefix and all. */
struct slice xml_leading_name(struct slice markup);

/* Nothing in it is unescaped. */
struct xml_raw_attribute {
    struct slice name, value;
    struct slice whole; /* with the space before it */
};

/* Takes the next attribute off what follows the name in a start tag. False at the tag's end. */
bool xml_next_raw_attribute(struct slice *rest, struct xml_raw_attribute *attribute);
