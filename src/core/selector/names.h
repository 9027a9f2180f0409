/* What a name in a selector stands for: a header, or else a standard part of the message. */
#pragma once

#include "core/selector/subject.h"
#include "core/selector/value.h"

struct standard_name;

/* NULL if only a header can have this name. */
const struct standard_name *names_find_standard(struct slice name);

/* `standard` is what names_find_standard gave for the name. The value points into the message. */
struct value names_look_up(struct subject *subject, struct slice name, const struct standard_name *standard);
