/* The kinds of text that SQS knows. */
#pragma once

#include "base/slice.h"
#include "base/text.h"

/* UTF-8 with only the characters of XML 1.0, which is all that a body or an attribute may have. */
bool sqs_is_text(struct slice text);

/* From 1 to 80 letters, digits, hyphens and underscores: a queue's name, a batch entry's id or a label. */
bool sqs_is_word(struct slice text);

/* From 1 to 128 letters, digits and punctuation marks: the id of a group, a duplicate or an attempt. */
bool sqs_is_token(struct slice text);

struct uuid {
    char text[37];
};

/* Of version 4, from 16 bytes that are as good as random. */
struct uuid sqs_uuid_of(uint64_t high, uint64_t low);
bool sqs_is_uuid(struct slice text);
