#include "core/queue/lease.h"

#include "core/queue/group.h"
#include "core/queue/queue.h"
#include "core/queue/retry.h"

/* Ends the hold that a lease had on its message. */
static void conclude(struct reader *reader, const struct claim *claim, enum outcome outcome)
{
    reader->lease_count--;
    queue_wake(reader->queue);
    if (likely(outcome == OUTCOME_ACK)) {
        reader->queue->counters.acknowledged++;
        reader_settle(reader, claim);
        return;
    }
    if (claim->group)
        group_note_lease(reader, claim, false);
    if (!lane_has(reader_track(reader, claim->place)->lane, place_sequence(claim->place)))
        reader_settle(reader, claim);
    else if (outcome == OUTCOME_REJECT)
        retry_doom(reader, claim, DEATH_REJECTED);
    else if (outcome == OUTCOME_UNTRIED || reader->queue->broker->stopping)
        reader_unhold(reader, claim);
    else
        retry_return(reader, claim, outcome);
}

static void lapse(struct timer *timer)
{
    struct lease *lease = container_of(timer, struct lease, deadline);
    lease->lapsed = true;
    if (lease->consumer)
        consumer_note_lapse(lease->consumer);
    conclude(lease->reader, &lease->claim, OUTCOME_RETURN);
}

void lease_set_timeout(struct lease *lease, int64_t timeout)
{
    if (lease->reader && !lease->lapsed)
        timer_start(&lease->broker->timers, &lease->deadline,
                    time_after(broker_now(lease->broker) + 1, timeout), lapse);
}

struct lease *lease_create(struct consumer *consumer, const struct claim *claim)
{
    struct reader *reader = consumer->reader;
    struct broker *broker = reader->queue->broker;
    struct lease *lease = pool_alloc(&broker->pool, sizeof *lease);
    *lease = (struct lease){.broker = broker, .reader = reader, .consumer = consumer, .claim = *claim};
    lease->delivered_at = broker_now(broker);
    list_append(&consumer->leases, &lease->link);
    consumer->unsettled++;
    reader->lease_count++;
    if (unlikely(claim->group))
        group_note_lease(reader, claim, true);
    if (unlikely(consumer->timeout != NEVER))
        lease_set_timeout(lease, consumer->timeout);
    return lease;
}

void lease_dissolve(struct lease *lease)
{
    link_remove(&lease->link);
    timer_stop(&lease->broker->timers, &lease->deadline);
    lease->consumer->unsettled--;
    lease->reader->lease_count--;
    pool_free(&lease->broker->pool, lease, sizeof *lease);
}

/* The work was done after all, so it need not be done again, unless somebody is at it already. */
APART static void acknowledge_late(struct reader *reader, const struct claim *claim)
{
    const struct retry *retry = retry_find(reader, claim->place);
    if (!retry || retry_is_leased(reader, claim->place))
        return;
    if (!retry_is_holding(retry))
        reader_hold(reader, claim);
    reader->queue->counters.acknowledged++;
    reader_settle(reader, claim);
    queue_wake(reader->queue);
}

/* As in RabbitMQ, a stream's lone reader moves on whatever it answers, unless the stream asks for retries. */
static bool moves_on(const struct reader *reader)
{
    const struct queue_settings *settings = &reader->queue->settings;
    return reader->kind == READER_PRIVATE && settings->delivery_limit == UNLIMITED &&
           settings->retry_min == UNLIMITED;
}

HOT void lease_settle(struct lease *lease, enum outcome outcome)
{
    struct consumer *consumer = lease->consumer;
    link_remove(&lease->link);
    if (unlikely(timer_running(&lease->deadline)))
        timer_stop(&lease->broker->timers, &lease->deadline);
    if (consumer) {
        consumer->lapsed -= lease->lapsed;
        consumer->unsettled -= !lease->lapsed;
        consumer->overdue_until = 0;
        consumer_wake(consumer);
    }
    if (lease->reader && outcome == OUTCOME_ACK)
        activity_note_processed(lease->reader->queue, lease->delivered_at);
    else if (lease->reader && outcome != OUTCOME_UNTRIED && moves_on(lease->reader))
        outcome = OUTCOME_REJECT;
    if (lease->reader && !lease->lapsed)
        conclude(lease->reader, &lease->claim, outcome);
    else if (lease->reader && outcome == OUTCOME_ACK)
        acknowledge_late(lease->reader, &lease->claim);
    pool_free(&lease->broker->pool, lease, sizeof *lease);
}
