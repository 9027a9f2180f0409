/* What the two steps for XML agree on. An element is a member, an attribute is "@name", the text beside
 * attributes or elements is "#text", and elements of one name are a list. */
#pragma once

#include "base/common.h"

#define XML_TEXT_MEMBER "#text"
#define XML_ATTRIBUTE_MARK '@'

/* Both run on the loop's thread. */
#define XML_INPUT_MAX (2 * MiB)
enum { XML_DEPTH_MAX = 100 };
