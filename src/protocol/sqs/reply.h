/* Writes an answer once, and it comes out as JSON or as the Query protocol's XML. Whatever is written goes
 * into the structure, list or map that was begun last. Its name is its key in a map, and is not used in a
 * list. */
#pragma once

#include "base/buffer.h"
#include "protocol/sqs/fault.h"

enum { REPLY_DEPTH_MAX = 8 };

struct reply_level {
    enum { LEVEL_STRUCTURE, LEVEL_LIST, LEVEL_MAP } kind;
    const char *element; /* in XML: of each item or pair */
    const char *key;     /* in XML: of each key of a map */
    size_t start;        /* where it was begun */
    size_t count;
};

/* Zeroed, with `is_json` set. */
struct sqs_reply {
    struct buffer out;
    bool is_json;
    size_t depth;
    struct reply_level levels[REPLY_DEPTH_MAX];
    const char *action;
    bool has_result;
};

/* Around the whole result. */
void sqs_reply_open(struct sqs_reply *reply, const char *action, bool has_result);
void sqs_reply_close(struct sqs_reply *reply, const char *request_id);

/* Replaces all that was written. */
void sqs_reply_fault(struct sqs_reply *reply, const struct sqs_fault *fault, const char *request_id);

/* A structure is an item of a list or a value of a map. */
void sqs_reply_begin_structure(struct sqs_reply *reply, struct slice name);
void sqs_reply_begin_list(struct sqs_reply *reply, struct slice name, const char *element);
void sqs_reply_begin_map(struct sqs_reply *reply, struct slice name, const char *element, const char *key);

/* As AWS does, it leaves out a list or a map that is empty. The second keeps it. */
void sqs_reply_end(struct sqs_reply *reply);
void sqs_reply_end_even_if_empty(struct sqs_reply *reply);

/* The text and the name are such as sqs_is_text accepts. */
void sqs_reply_text(struct sqs_reply *reply, struct slice name, struct slice text);

/* For a name or a sentence that may be any bytes. If they are no text, those beyond ASCII become '?'. */
void sqs_reply_any_text(struct sqs_reply *reply, struct slice name, struct slice bytes);

void sqs_reply_binary(struct sqs_reply *reply, struct slice name, struct slice bytes);
void sqs_reply_number(struct sqs_reply *reply, struct slice name, int64_t number);
void sqs_reply_boolean(struct sqs_reply *reply, struct slice name, bool value);

static inline void sqs_reply_string(struct sqs_reply *reply, struct slice name, const char *text)
{
    sqs_reply_text(reply, name, slice_of_string(text));
}
