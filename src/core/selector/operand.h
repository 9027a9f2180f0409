/* Selectors put to other uses than choosing messages: naming one value, and testing a JSON document. */
#pragma once

#include "core/selector/selector.h"
#include "core/selector/value.h"

/* As selector_compile, for a header, a property or a field of the body by itself. */
struct selector *selector_compile_operand(struct slice text, struct error *error);

/* Text in it lasts as long as the subject. */
struct value selector_evaluate(const struct selector *selector, struct subject *subject);

/* Whether all that it names lies within these members of the body. The list ends with NULL. */
bool selector_keeps_to(const struct selector *selector, const char *const members[]);

/* A body without a message, for a selector that keeps to the body. `json` is not kept. */
struct subject subject_of_body(struct slice json);
