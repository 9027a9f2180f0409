/* Arguments, headers and properties, to and from JSON. */
#pragma once

#include "base/json.h"
#include "core/message/fields.h"
#include "core/message/properties.h"

/* Times become numbers. Bytes that are not UTF-8 become base64, and numbers that are not finite null. */
json_t *json_of_fields(struct slice fields);
json_t *json_of_field(const struct field *field);

/* Appends the members of `object` as valid fields. NULL has none, and neither has [], which is how RabbitMQ
 * sometimes writes an empty table. */
bool json_to_fields(const json_t *object, struct buffer *out, struct error *error);

/* The same for a member of an object, which the error then names. */
bool json_get_fields(const json_t *object, const char *name, struct buffer *out, struct error *error);

/* As in "content_type". */
const char *json_property_name(enum property property);

/* An object with those that are present, from well-formed properties. */
json_t *json_of_properties(struct slice encoded);

/* Appends the encoded properties. Members that are no property are ignored, and `object` may be NULL. */
bool json_to_properties(const json_t *object, struct buffer *out, struct error *error);
