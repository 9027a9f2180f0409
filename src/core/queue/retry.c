#include "core/queue/retry.h"

#include "core/queue/group.h"
#include "core/queue/queue.h"

enum { QUORUM_DELIVERY_LIMIT = 20, REFUSED_PAUSE_MS = 100, REFUSED_TRIES_PER_MS = 50, DOOMED_REACH = 256 };

static struct timers *timers_of(const struct retry *retry)
{
    return &retry->reader->queue->broker->timers;
}

static void note_lease(struct retry *retry, bool leased)
{
    retry->leased = leased;
    retry->reader->lease_count += leased ? 1 : -1;
    if (retry->claim.group)
        group_note_lease(retry->reader, &retry->claim, leased);
}

static void stop_waiting(struct retry *retry)
{
    if (retry->leased)
        note_lease(retry, false);
    timer_stop(timers_of(retry), &retry->timer);
    link_remove(&retry->link);
    retry->due = 0;
    retry->death = DEATH_NONE;
}

/* The end of a back-off is not logged: a due time in the past says the same. */
static void become_due(struct timer *timer)
{
    struct retry *retry = container_of(timer, struct retry, timer);
    stop_waiting(retry);
    reader_unhold(retry->reader, &retry->claim);
}

static timer_fn lapse;

/* The leases of a run end at the same time and in no order, and its dead letters must keep theirs. */
static void join_doomed(struct retry *retry)
{
    struct link *ring = &retry->reader->doomed.ring;
    struct link *ahead = ring->previous;
    struct link *link = ahead;
    for (size_t i = 0; retry->claim.group && link != ring && i < DOOMED_REACH; i++, link = link->previous) {
        const struct retry *other = container_of(link, struct retry, link);
        if (other->claim.group == retry->claim.group && other->claim.place > retry->claim.place &&
            other->death == DEATH_DELIVERY_LIMIT)
            ahead = link->previous;
    }
    link_insert_after(ahead, &retry->link);
}

/* The effect of OP_RETURN on a message that is held. */
static void apply(const struct retry *wanted)
{
    struct reader *reader = wanted->reader;
    struct retry *retry = retry_find(reader, wanted->claim.place);
    if (retry) {
        stop_waiting(retry);
    } else {
        retry = memory_alloc(sizeof *retry);
        map_add_number(&reader->retries, wanted->claim.place, retry);
    }
    *retry = *wanted;
    if (retry->death) {
        join_doomed(retry);
        queue_wake(reader->queue);
    } else if (retry->leased) {
        note_lease(retry, true);
        timer_start(timers_of(retry), &retry->timer, retry->due, lapse);
    } else if (retry->due) {
        timer_start(timers_of(retry), &retry->timer, retry->due, become_due);
    } else {
        reader_unhold(reader, &retry->claim);
    }
}

static void write_return(struct journal *out, const struct retry *retry)
{
    struct buffer *fields = journal_begin(out, OP_RETURN, reader_id(retry->reader));
    journal_put_place(fields, retry->claim.place);
    buffer_varint(fields, retry->claim.group);
    buffer_varint(fields, retry->claim.body_length);
    buffer_varint(fields, retry->attempts);
    buffer_signed_varint(fields, retry->due);
    buffer_u8(fields, (uint8_t)retry->death);
    buffer_varint(fields, retry->secret);
    buffer_u8(fields, retry->leased);
    buffer_signed_varint(fields, retry->first_leased_at);
}

/* A stream's retention can drop a message that is leased, or whose return is yet to be replayed. One past
 * the lane's end is still to come: a checkpoint saves a group later than its stream. */
static bool is_dropped(const struct retry *retry)
{
    const struct lane *lane = reader_track(retry->reader, retry->claim.place)->lane;
    uint64_t sequence = place_sequence(retry->claim.place);
    return sequence < lane->end && !lane_has(lane, sequence);
}

static bool is_logged(const struct retry *retry)
{
    return retry->claim.durable && reader_id(retry->reader) && !is_dropped(retry);
}

static void record(struct retry *wanted)
{
    const struct retry *earlier = retry_find(wanted->reader, wanted->claim.place);
    wanted->first_leased_at =
        earlier && earlier->first_leased_at ? earlier->first_leased_at : wanted->delivered_at;
    if (is_logged(wanted))
        write_return(&wanted->reader->queue->broker->journal, wanted);
    apply(wanted);
}

/* A group goes into a checkpoint later than its stream, and may by then have gone past what that had. */
static bool may_have(struct reader *reader, place_t place)
{
    const struct lane *lane = queue_lane(reader->queue, place_lane(place));
    return lane && (reader->kind == READER_GROUP || place_sequence(place) < lane->end);
}

void retry_replay(struct reader *reader, struct input *in)
{
    struct retry wanted = {.reader = reader, .claim.durable = true};
    wanted.claim.place = journal_read_place(in);
    wanted.claim.group = input_varint(in);
    wanted.claim.body_length = (uint32_t)input_varint(in);
    wanted.attempts = (uint32_t)input_varint(in);
    wanted.due = input_signed_varint(in);
    wanted.death = (enum death)input_u8(in);
    wanted.secret = input_varint(in);
    wanted.leased = input_u8(in);
    wanted.first_leased_at = input_signed_varint(in);
    if (reader && (wanted.death >= DEATH_COUNT || !may_have(reader, wanted.claim.place)))
        input_fail(in);
    if (!reader || !input_ok(in) || is_dropped(&wanted))
        return;
    if (!reader_holds(reader, wanted.claim.place))
        reader_hold(reader, &wanted.claim);
    /* A message can expire while it is parked, so a doomed one need not have had the turn. */
    if (wanted.claim.group && !wanted.death)
        group_restore(reader, &wanted.claim);
    apply(&wanted);
}

void retry_save_all(const struct reader *reader, struct journal *out)
{
    const struct retry *retry;
    map_each (retry, &reader->retries) {
        if (is_logged(retry) && !retry->death)
            write_return(out, retry);
    }
    const struct list *in_order[] = {&reader->refused, &reader->doomed};
    for (size_t i = 0; i < count_of(in_order); i++) {
        list_each (doomed, in_order[i], struct retry, link) {
            if (is_logged(doomed))
                write_return(out, doomed);
        }
    }
}

static int64_t back_off(const struct queue_settings *settings, uint32_t attempt, enum outcome outcome)
{
    enum retry_type own_type = outcome == OUTCOME_FAIL ? RETRY_FAILED : RETRY_RETURNED;
    if (settings->retry_min == UNLIMITED ||
        (settings->retry_type != RETRY_ALL && settings->retry_type != own_type))
        return 0;
    int64_t longest = min_i64(settings->retry_max, max_i64(YEAR_MS, settings->retry_min));
    int64_t delay = settings->retry_min;
    if (settings->retry_multiplier == UNLIMITED)
        return delay > longest / attempt ? longest : delay * attempt;
    for (uint32_t i = 1; i < attempt && i < 64 && delay < longest; i++)
        delay *= settings->retry_multiplier;
    return min_i64(delay, longest);
}

static bool has_default_limit(const struct queue_settings *settings)
{
    return settings->delivery_limit == UNLIMITED && settings->type == QUEUE_QUORUM &&
           settings_dead_letter(settings);
}

static bool is_past_limit(const struct reader *reader, uint32_t attempts)
{
    const struct queue_settings *settings = &reader->queue->settings;
    int64_t limit = has_default_limit(settings) ? QUORUM_DELIVERY_LIMIT : settings->delivery_limit;
    return limit >= 0 && attempts > limit;
}

int64_t retry_delay_after(const struct queue *queue, uint32_t attempts)
{
    if (is_past_limit(&queue->reader, attempts))
        return NEVER;
    return max_i64(back_off(&queue->settings, attempts, OUTCOME_FAIL),
                   back_off(&queue->settings, attempts, OUTCOME_RETURN));
}

static uint32_t attempts_so_far(const struct reader *reader, const struct claim *claim)
{
    const struct retry *retry = retry_find(reader, claim->place);
    return retry ? retry->attempts : 0;
}

static uint32_t attempts_with_this(const struct reader *reader, const struct claim *claim)
{
    return (uint32_t)min_u64((uint64_t)attempts_so_far(reader, claim) + 1, UINT32_MAX);
}

static void try_again(struct reader *reader, const struct claim *claim, uint32_t attempts, int64_t delay,
                      uint64_t secret)
{
    /* The clock counts whole milliseconds, and a back-off must not end early. */
    int64_t due = delay ? broker_now(reader->queue->broker) + delay + 1 : 0;
    record(&(struct retry){
        .reader = reader, .claim = *claim, .attempts = attempts, .due = due, .secret = secret});
}

static void doom(struct reader *reader, const struct claim *claim, uint32_t attempts, enum death death)
{
    if (settings_dead_letter(&reader->queue->settings) && reader->kind != READER_PRIVATE) {
        record(&(struct retry){.reader = reader, .claim = *claim, .attempts = attempts, .death = death});
        return;
    }
    reader->queue->counters.dropped[death] += reader->kind != READER_PRIVATE;
    reader_settle(reader, claim);
}

static void count_attempt(struct reader *reader, const struct claim *claim, int64_t delay, uint64_t secret)
{
    uint32_t attempts = attempts_with_this(reader, claim);
    if (is_past_limit(reader, attempts))
        doom(reader, claim, attempts, DEATH_DELIVERY_LIMIT);
    else
        try_again(reader, claim, attempts, delay, secret);
}

static int64_t next_back_off(const struct reader *reader, const struct claim *claim, enum outcome outcome)
{
    return back_off(&reader->queue->settings, attempts_with_this(reader, claim), outcome);
}

APART void retry_return(struct reader *reader, const struct claim *claim, enum outcome outcome)
{
    count_attempt(reader, claim, next_back_off(reader, claim, outcome), 0);
}

void retry_return_after(struct reader *reader, const struct claim *claim, int64_t delay)
{
    count_attempt(reader, claim, delay, 0);
}

/* The secret stays, for an acknowledgement that comes late. */
static void lapse(struct timer *timer)
{
    const struct retry *retry = container_of(timer, struct retry, timer);
    struct claim claim = retry->claim;
    queue_wake(retry->reader->queue);
    count_attempt(retry->reader, &claim, next_back_off(retry->reader, &claim, OUTCOME_RETURN), retry->secret);
}

void retry_lease(struct reader *reader, const struct claim *claim, uint64_t secret, int64_t due,
                 int64_t delivered_at)
{
    record(&(struct retry){.reader = reader,
                           .claim = *claim,
                           .attempts = attempts_so_far(reader, claim),
                           .due = due,
                           .secret = secret,
                           .leased = true,
                           .delivered_at = delivered_at});
}

bool retry_is_leased(const struct reader *reader, place_t place)
{
    const struct retry *retry = retry_find(reader, place);
    return retry && retry_is_holding(retry) ? retry->leased : reader_holds(reader, place);
}

APART void retry_doom(struct reader *reader, const struct claim *claim, enum death death)
{
    doom(reader, claim, attempts_so_far(reader, claim), death);
}

/* False if it has to wait for the disk. */
static bool bury(struct retry *retry)
{
    struct reader *reader = retry->reader;
    struct queue *queue = reader->queue;
    struct claim claim = retry->claim;
    const struct entry *entry =
        lane_entry(reader_track(reader, claim.place)->lane, place_sequence(claim.place));
    if (!entry)
        return false;
    /* Nobody asked for the default limit, so it never drops a message. */
    bool may_drop = retry->death != DEATH_DELIVERY_LIMIT || !has_default_limit(&queue->settings);
    enum burial burial = dead_letter(queue, entry->message, claim.durable, retry->death, may_drop);
    if (burial == BURIAL_DONE) {
        reader_settle(reader, &claim);
    } else if (burial == BURIAL_NOWHERE && !may_drop) {
        try_again(reader, &claim, retry->attempts, back_off(&queue->settings, retry->attempts, OUTCOME_FAIL),
                  0);
    } else {
        list_move_to_end(&reader->refused, &retry->link);
        reader->refused_until =
            broker_now(queue->broker) + REFUSED_PAUSE_MS + reader->retries.count / REFUSED_TRIES_PER_MS;
    }
    return true;
}

void retry_bury(struct reader *reader)
{
    struct queue *queue = reader->queue;
    if (!list_empty(&reader->refused) && broker_now(queue->broker) >= reader->refused_until) {
        list_splice(&reader->refused, &reader->doomed);
        list_splice(&reader->doomed, &reader->refused);
    }
    int64_t earlier = list_empty(&reader->refused) ? NEVER : reader->refused_until;
    struct retry *retry;
    while ((retry = list_first(&reader->doomed, struct retry, link)) && queue_may_move(queue) && bury(retry))
        continue;
    reader->refused_until = min_i64(reader->refused_until, earlier);
    if (!list_empty(&reader->refused))
        queue_wake_at(queue, reader->refused_until);
}

void retry_wake_all(struct reader *reader)
{
    struct retry *retry;
    map_each (retry, &reader->retries) {
        if (retry->due && !retry->leased)
            become_due(&retry->timer);
    }
}

void retry_end_leases(struct reader *reader)
{
    struct retry *retry;
    map_each (retry, &reader->retries) {
        if (retry->leased)
            become_due(&retry->timer);
    }
}

static void forget(struct retry *retry)
{
    stop_waiting(retry);
    map_remove_number(&retry->reader->retries, retry->claim.place);
    free(retry);
}

APART void retry_forget(struct reader *reader, place_t place)
{
    struct retry *retry = retry_find(reader, place);
    if (retry)
        forget(retry);
}

static void forget_unless_leased(struct retry *retry)
{
    struct reader *reader = retry->reader;
    if (retry_is_holding(retry))
        reader_unhold(reader, &retry->claim);
    else if (reader_holds(reader, retry->claim.place))
        return;
    if (retry->claim.group)
        group_leave(reader, &retry->claim);
    forget(retry);
}

void retry_forget_range(struct reader *reader, place_t first, uint64_t count)
{
    size_t known = reader->retries.count;
    if (count <= known) {
        for (place_t place = first; place - first < count; place++) {
            struct retry *retry = retry_find(reader, place);
            if (retry)
                forget_unless_leased(retry);
        }
    } else if (known) {
        void **retries = map_values(&reader->retries);
        for (size_t i = 0; i < known; i++) {
            struct retry *retry = retries[i];
            if (retry->claim.place - first < count)
                forget_unless_leased(retry);
        }
        free(retries);
    }
}

void retry_free_all(struct reader *reader)
{
    struct retry *retry;
    map_each (retry, &reader->retries) {
        stop_waiting(retry);
        free(retry);
    }
    map_free(&reader->retries);
}
