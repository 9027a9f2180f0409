/* Fields in the order of their names, for finding many names in one table. Zeroed, it is empty.
 * It points into the fields. Those of one name keep their order. */
#pragma once

#include "base/memory.h"
#include "core/message/fields.h"

struct field_index {
    const uint8_t *end;
    ARRAY_OF(const uint8_t *) starts;
};

void field_index_free(struct field_index *index);

/* Replaces what it held. */
void field_index_build(struct field_index *index, struct slice fields);

struct field field_index_at(const struct field_index *index, size_t position);

/* As fields_find. */
bool field_index_find(const struct field_index *index, struct slice name, struct field *field);
