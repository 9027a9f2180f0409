/* A message as a request has it, checked by AWS's rules. */
#pragma once

#include "protocol/sqs/mapping.h"
#include "protocol/sqs/settings.h"

/* It borrows from the call. Zeroed, it may be freed. */
struct sqs_letter {
    struct slice body;
    sqs_attributes_t attributes, system_attributes; /* sorted */
    struct slice group, dedup_id;                   /* without data if there is none */
    int64_t delay;                                  /* seconds */
};

/* `entry` is the request, or an entry of its batch. */
bool sqs_letter_read(struct sqs_call *call, const struct param *entry, const struct sqs_settings *settings,
                     struct sqs_letter *letter);

void sqs_letter_free(struct sqs_letter *letter);

/* What an entry counts towards the limits on size: its body, and its attributes' names, types and values. */
size_t sqs_letter_size(const struct sqs_call *call, const struct param *entry);

/* An id of a group, a duplicate or an attempt. It has no data if there is none. */
bool sqs_read_token(struct sqs_call *call, const struct param *parent, const char *name, struct slice *token);
