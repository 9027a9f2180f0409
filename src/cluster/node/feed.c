/* What the leader sends a follower: records from the tail, or from the log's files, or else a copy. */
#include "cluster/node/parts.h"
#include "store/copy.h"
#include "store/log_reader.h"

void feed_end(struct peer *peer)
{
    log_reader_close(peer->feed.reader);
    store_copy_end(peer->feed.copy);
    peer->feed = (struct feed){0};
}

static void send_counted(struct peer *peer, const struct node_message *message)
{
    peer->feed.sent += node_send(peer, message);
}

static bool has_credit(const struct peer *peer)
{
    return peer->feed.sent - peer->feed.credit < peer->node->options.broker->store.options.write_backlog;
}

/* Copies */

static void take_piece(void *context, const struct copy_piece *piece, const struct error *error)
{
    struct peer *peer = context;
    peer->feed.awaits_piece = false;
    if (error) {
        node_hang_up(peer, error->text);
    } else if (piece) {
        send_counted(peer,
                     &(struct node_message){NODE_COPY_PIECE, .position = piece->offset, .done = piece->done,
                                            .total = piece->total, .file = slice_of_string(piece->file),
                                            .bytes = piece->bytes});
    } else {
        send_counted(peer, &(struct node_message){.type = NODE_COPY_END});
        store_copy_end(peer->feed.copy);
        peer->feed.copy = NULL;
    }
}

static void begin_copy(struct peer *peer)
{
    struct node *node = peer->node;
    struct feed *feed = &peer->feed;
    node_say(node, LOG_INFO, "node '%s' is too far behind for the log, and is sent a copy", peer->name.text);
    log_reader_close(feed->reader);
    feed->reader = NULL;
    feed->state = FEED_COPY;
    feed->is_awaited = false;
    feed->acked = 0;
    feed->copy = store_copy_begin(&node->options.broker->store, take_piece, peer);
    peer->keep_from = node_log(node)->synced + 1;
    send_counted(peer, &(struct node_message){NODE_COPY_BEGIN, .session = feed->session});
}

/* Records */

static bool can_send_from(const struct log *log, uint64_t position)
{
    return position >= log_oldest(log) || tail_find(&log->tail, position);
}

void feed_begin(struct peer *peer, const struct node_message *follow)
{
    struct node *node = peer->node;
    const struct log *log = node_log(node);
    if (follow->epoch != log->epoch)
        return;
    struct stretches epochs = {0};
    struct input in = input_of(follow->bytes);
    stretches_read(&epochs, &in);
    uint64_t agreed = stretches_agree(&epochs, follow->position, &log->epochs, log->open - 1);
    stretches_free(&epochs);

    feed_end(peer);
    peer->feed = (struct feed){
        FEED_LOG, follow->session, {peer->name, follow->directory}, agreed + 1, .progress_at = node->now};
    if (can_send_from(log, agreed + 1))
        send_counted(peer, &(struct node_message){NODE_START, follow->session, .position = agreed});
    else
        begin_copy(peer);
}

void feed_take_ack(struct peer *peer, const struct node_message *ack)
{
    struct feed *feed = &peer->feed;
    if (feed->state == FEED_NONE || ack->session != feed->session)
        return;
    if (ack->position >= feed->next || ack->credit > feed->sent) {
        node_hang_up(peer, "it acknowledges what it was not sent");
        return;
    }
    if (feed->state == FEED_LOG)
        feed->acked = ack->position;
    feed->credit = ack->credit;
    feed->progress_at = peer->node->now;
}

static const struct log_record *next_record(struct peer *peer)
{
    struct store *store = &peer->node->options.broker->store;
    struct feed *feed = &peer->feed;
    const struct log_record *record = tail_find(&store->log.tail, feed->next);
    if (record || feed->next > store->log.synced) {
        log_reader_close(feed->reader);
        feed->reader = NULL;
        return record;
    }
    if (!feed->reader)
        feed->reader = log_reader_open(store, feed->next);
    return log_reader_next(feed->reader);
}

static void send_records(struct peer *peer)
{
    struct feed *feed = &peer->feed;
    const struct log *log = node_log(peer->node);
    for (const struct log_record *record; has_credit(peer) && (record = next_record(peer)); feed->next++)
        send_counted(peer,
                     &(struct node_message){NODE_RECORD, .epoch = record->epoch, .position = record->position,
                                            .durable = log->durable, .bytes = record->bytes});
    peer->keep_from = feed->acked ? feed->acked + 1 : feed->next;
    if (!can_send_from(log, feed->next))
        begin_copy(peer);
}

void feed_send(struct peer *peer)
{
    struct feed *feed = &peer->feed;
    if (feed->state == FEED_NONE)
        return;
    if (feed->credit == feed->sent && (feed->state == FEED_COPY || feed->acked + 1 == feed->next))
        feed->progress_at = peer->node->now; /* it owes nothing */
    if (feed->state == FEED_LOG)
        send_records(peer);
    if (feed->copy && !feed->awaits_piece && has_credit(peer)) {
        feed->awaits_piece = true;
        store_copy_read(feed->copy);
    }
}
