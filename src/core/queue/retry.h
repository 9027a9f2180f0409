/* What a reader remembers of a message that came back: how often, and what is to become of it.
 * A lease that outlives its connection (receipt.h) is one too: it comes back at a set time, unless it is
 * settled first. It lasts until the message is settled, and is logged as OP_RETURN. */
#pragma once

#include "core/queue/dead_letter.h"

struct retry {
    struct reader *reader;
    struct claim claim;
    uint32_t attempts;
    enum death death;        /* not DEATH_NONE: it is held on its way to the dead-letter target */
    int64_t due;             /* not 0: it is held until then */
    uint64_t secret;         /* not 0: that of the receipt for its latest delivery */
    bool leased;             /* `due` ends a lease, not a back-off */
    int64_t delivered_at;    /* under that lease; 0 if that was before a restart */
    int64_t first_leased_at; /* when it first had a receipt, or 0 */
    struct timer timer;
    struct link link; /* in its reader's `doomed` or `refused` */
};

static inline struct retry *retry_find(const struct reader *reader, place_t place)
{
    return unlikely(reader->retries.count) ? map_find_number(&reader->retries, place) : NULL;
}

static inline bool retry_is_holding(const struct retry *retry)
{
    return retry->death || retry->due;
}

/* Counts a failed attempt for a held message. It is offered again, now or after its back-off, or it is
 * doomed if it has used up its attempts. `outcome` is OUTCOME_RETURN or OUTCOME_FAIL. */
void retry_return(struct reader *reader, const struct claim *claim, enum outcome outcome);

/* The same, with `delay` in place of the back-off. */
void retry_return_after(struct reader *reader, const struct claim *claim, int64_t delay);

/* For whoever retries a message without handing it back: the back-off after so many failed attempts, which
 * is 0 if the queue has none, or NEVER if they are past its delivery limit. */
int64_t retry_delay_after(const struct queue *queue, uint32_t attempts);

/* A held message stays so until `due`, and then counts as handed back. */
void retry_lease(struct reader *reader, const struct claim *claim, uint64_t secret, int64_t due,
                 int64_t delivered_at);

/* Whether the message is with a consumer, under a lease of either kind. */
bool retry_is_leased(const struct reader *reader, place_t place);

/* A held message is to be dead-lettered, once its body is in memory and the target takes it. */
void retry_doom(struct reader *reader, const struct claim *claim, enum death death);

/* Dead-letters the doomed, as far as that can be done now. */
void retry_bury(struct reader *reader);

/* Ends every back-off at once. */
void retry_wake_all(struct reader *reader);

/* Offers again all that is under a receipt. Nothing is logged, so they must be settled straight away. */
void retry_end_leases(struct reader *reader);

/* For the reader, as it settles. The range skips those that are leased, and offers the others no more. */
void retry_forget(struct reader *reader, place_t place);
void retry_forget_range(struct reader *reader, place_t first, uint64_t count);

void retry_save_all(const struct reader *reader, struct journal *out);

/* Reads the fields of OP_RETURN and, if there is a reader, applies them. */
void retry_replay(struct reader *reader, struct input *in);

void retry_free_all(struct reader *reader);
