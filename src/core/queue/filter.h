/* Which messages an operator means: those with one of some ids, that match a selector, in certain states.
 * Zeroed, it takes them all. */
#pragma once

#include "base/map.h"
#include "core/message/message.h"

enum { FILTER_IDS_MAX = 1000 };

enum message_state {
    STATE_READY,
    STATE_LEASED,
    STATE_RETRYING,
    STATE_DYING, /* it waits for its dead-letter target */
    STATE_DELAYED,
    STATE_COUNT,
};

struct filter {
    struct map ids;            /* of struct slice */
    struct selector *selector; /* its own */
    unsigned states;           /* a bit for each; none stands for all */
};

/* The id that the broker gave a message, as in "3-1041". */
struct broker_id {
    char text[32];
};

struct broker_id broker_id_of(const struct message *message);

/* A message-id or a broker's id. It is copied. */
bool filter_add_id(struct filter *filter, struct slice id, struct error *error);

/* A blank one is none, so that it cannot be taken for a choice of all messages. */
bool filter_set_selector(struct filter *filter, struct slice text, struct error *error);

static inline bool filter_takes_state(const struct filter *filter, enum message_state state)
{
    return !filter->states || filter->states & 1U << state;
}

/* Whether it must see a message to decide. */
static inline bool filter_reads_messages(const struct filter *filter)
{
    return filter->ids.count || filter->selector;
}

bool filter_takes(const struct filter *filter, const struct message *message);

void filter_free(struct filter *filter);
