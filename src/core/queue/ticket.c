#include "core/queue/ticket.h"

#include "core/queue/retry.h"

struct ticket ticket_add(struct queue *queue, struct message *message)
{
    assert(message->flags & MESSAGE_PERSISTENT && !(message->flags & MESSAGE_GROUPED) && !message->priority);
    struct ticket ticket = {queue->object.id, place_of(0, queue_lane(queue, 0)->end), message->body_length};
    queue_add(queue, &(struct arrival){.message = message});
    queue->counters.published++;
    return ticket.queue_id && queue->settings.type != QUEUE_STREAM ? ticket : (struct ticket){0};
}

bool ticket_withdraw(struct broker *broker, const struct ticket *ticket)
{
    struct object *object = object_find(broker, ticket->queue_id, OBJECT_QUEUE);
    if (!object)
        return false;
    struct queue *queue = container_of(object, struct queue, object);
    struct reader *reader = &queue->reader;
    const struct track *track = reader_track(reader, ticket->place);
    uint64_t sequence = place_sequence(ticket->place);
    if (!track || !lane_has(track->lane, sequence) || retry_is_leased(reader, ticket->place))
        return false;
    bool is_new = !retry_find(reader, ticket->place) && sequence >= track->mark.recovered;
    struct claim claim = {.place = ticket->place, .body_length = ticket->body_length, .durable = true};
    if (!reader_holds(reader, ticket->place))
        reader_hold(reader, &claim);
    reader_settle(reader, &claim);
    queue->counters.purged++;
    queue_wake(queue);
    return is_new;
}
