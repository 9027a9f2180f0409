/* A receipt's bytes:
 *
 *     place, varint id of the stream's group or 0, 8 bytes of secret, 4 bytes of check
 *
 * The check is no secret. It covers the queue's name, and tells a stray receipt from one that has expired.
 */
#include "core/queue/receipt.h"

#include "base/hex.h"
#include "core/queue/queue.h"
#include "core/queue/retry.h"

static uint32_t check_of(const struct queue *queue, struct slice bytes)
{
    return (uint32_t)hash_bytes(bytes, hash_bytes(queue->name, hash_bytes(queue->vhost->name, 0)));
}

static void raise_barrier(struct queue *queue, const struct claim *claim)
{
    if (claim->durable)
        journal_raise_barrier(&queue->broker->journal);
    queue_wake(queue);
}

/* The clock counts whole milliseconds, and a lease must not end early. */
static void lease_for(struct reader *reader, const struct claim *claim, uint64_t secret, int64_t duration,
                      int64_t delivered_at)
{
    retry_lease(reader, claim, secret, broker_now(reader->queue->broker) + duration + (duration > 0),
                delivered_at);
    raise_barrier(reader->queue, claim);
}

struct receipt receipt_issue(struct lease *lease, int64_t duration)
{
    struct reader *reader = lease->reader;
    struct claim claim = lease->claim;
    uint64_t secret = max_u64(random_next(lease->broker->random), 1);
    lease_dissolve(lease);
    lease_for(reader, &claim, secret, duration, broker_now(reader->queue->broker));

    struct receipt receipt;
    uint8_t bytes[1 + 2 * VARINT_MAX + sizeof(uint64_t) + sizeof(uint32_t)];
    static_assert(2 * sizeof bytes < sizeof receipt.text, "a receipt has room for its digits");
    uint8_t *end = put_varint(put_u8(bytes, (uint8_t)place_lane(claim.place)), place_sequence(claim.place));
    end = put_le64(put_varint(end, reader->object.id), secret);
    end = put_le32(end, check_of(reader->queue, slice_of(bytes, (size_t)(end - bytes))));
    hex_put(receipt.text, slice_of(bytes, (size_t)(end - bytes)));
    return receipt;
}

static struct reader *find_reader(struct queue *queue, uint64_t id)
{
    if (!id)
        return &queue->reader;
    struct object *object = object_find(queue->broker, id, OBJECT_READER);
    struct reader *reader = object ? container_of(object, struct reader, object) : NULL;
    return reader && reader->queue == queue ? reader : NULL;
}

/* `found` is a copy of what the reader remembers of the message, since acting on it changes that. It is
 * left alone if the message is settled. */
static enum receipt_answer look_up(struct queue *queue, struct slice text, struct retry *found)
{
    uint8_t bytes[sizeof(struct receipt) / 2];
    struct input in = input_of(hex_read(bytes, sizeof bytes, text));
    place_t place = journal_read_place(&in);
    uint64_t reader_id = input_varint(&in);
    uint64_t secret = input_le64(&in);
    struct slice checked = slice_of(bytes, text.length / 2 - in.left);
    uint32_t check = input_le32(&in);
    if (!input_finished(&in) || !secret || check != check_of(queue, checked))
        return RECEIPT_INVALID;
    struct reader *reader = find_reader(queue, reader_id);
    const struct retry *retry = reader ? retry_find(reader, place) : NULL;
    if (!retry)
        return RECEIPT_EXPIRED;
    *found = *retry;
    return retry->secret == secret ? RECEIPT_ACCEPTED : RECEIPT_EXPIRED;
}

static enum receipt_answer look_up_running(struct queue *queue, struct slice text, struct retry *found)
{
    enum receipt_answer answer = look_up(queue, text, found);
    return answer == RECEIPT_ACCEPTED && !found->leased ? RECEIPT_EXPIRED : answer;
}

enum receipt_answer receipt_ack(struct queue *queue, struct slice receipt)
{
    struct retry retry;
    enum receipt_answer answer = look_up(queue, receipt, &retry);
    if (answer != RECEIPT_ACCEPTED)
        return answer;
    if (!retry.leased && retry_is_leased(retry.reader, retry.claim.place))
        return RECEIPT_EXPIRED;
    if (!retry_is_holding(&retry))
        reader_hold(retry.reader, &retry.claim);
    queue->counters.acknowledged++;
    if (retry.delivered_at)
        activity_note_processed(queue, retry.delivered_at);
    reader_settle(retry.reader, &retry.claim);
    raise_barrier(queue, &retry.claim);
    return RECEIPT_ACCEPTED;
}

enum receipt_answer receipt_nack(struct queue *queue, struct slice receipt, int64_t delay)
{
    struct retry retry;
    enum receipt_answer answer = look_up_running(queue, receipt, &retry);
    if (answer != RECEIPT_ACCEPTED)
        return answer;
    if (delay == DELAY_OF_QUEUE)
        retry_return(retry.reader, &retry.claim, OUTCOME_RETURN);
    else
        retry_return_after(retry.reader, &retry.claim, delay);
    raise_barrier(queue, &retry.claim);
    return RECEIPT_ACCEPTED;
}

enum receipt_answer receipt_reject(struct queue *queue, struct slice receipt)
{
    struct retry retry;
    enum receipt_answer answer = look_up_running(queue, receipt, &retry);
    if (answer != RECEIPT_ACCEPTED)
        return answer;
    retry_doom(retry.reader, &retry.claim, DEATH_REJECTED);
    raise_barrier(queue, &retry.claim);
    return RECEIPT_ACCEPTED;
}

enum receipt_answer receipt_extend(struct queue *queue, struct slice receipt, int64_t duration)
{
    struct retry retry;
    enum receipt_answer answer = look_up_running(queue, receipt, &retry);
    if (answer == RECEIPT_ACCEPTED)
        lease_for(retry.reader, &retry.claim, retry.secret, duration, retry.delivered_at);
    return answer;
}

enum receipt_answer receipt_renew(struct queue *queue, struct slice receipt, int64_t duration)
{
    struct retry retry;
    enum receipt_answer answer = look_up(queue, receipt, &retry);
    if (answer != RECEIPT_ACCEPTED)
        return answer;
    if (!retry.leased) {
        /* It may be of a run, and then an earlier message of its group may be with another consumer. */
        if (retry_is_leased(retry.reader, retry.claim.place) || retry.claim.group)
            return RECEIPT_EXPIRED;
        if (!retry_is_holding(&retry))
            reader_hold(retry.reader, &retry.claim);
        retry_find(retry.reader, retry.claim.place)->attempts--; /* this one has not failed after all */
    }
    lease_for(retry.reader, &retry.claim, retry.secret, duration, retry.delivered_at);
    return RECEIPT_ACCEPTED;
}

bool receipt_inspect(struct queue *queue, struct slice receipt, struct receipt_status *status)
{
    struct retry retry = {0};
    enum receipt_answer answer = look_up(queue, receipt, &retry);
    *status = (struct receipt_status){
        .is_settled = !retry.reader,
        .is_running = answer == RECEIPT_ACCEPTED && retry.leased,
        .place = retry.claim.place,
        .attempts = retry.attempts,
        .delivered_at = retry.delivered_at,
        .first_leased_at = retry.first_leased_at,
    };
    return answer != RECEIPT_INVALID;
}
