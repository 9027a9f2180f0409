/* Message selectors: the SQL-92 subset of JMS over headers and properties, and `body.a.b` for a field of a
 * JSON body. */
#pragma once

#include "core/selector/subject.h"

enum { SELECTOR_LENGTH_MAX = 65535, SELECTOR_DEPTH_MAX = 100 };

/* For all the LIKE tests of one selector on one message. Those that go past it are unknown. */
enum { SELECTOR_LIKE_STEPS_MAX = 1 << 24 };

struct selector;

/* ERROR_INVALID, with the position and the reason. `text` is not kept. A blank one matches every message. */
struct selector *selector_compile(struct slice text, struct error *error);

/* Accepts NULL. */
void selector_free(struct selector *selector);

/* True only if the selector is true of the message: unknown is no match. */
bool selector_matches(const struct selector *selector, const struct message *message);

/* The same for trying several selectors on one message, whose body is then parsed only once. */
bool selector_matches_subject(const struct selector *selector, struct subject *subject);
