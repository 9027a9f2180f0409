#include "protocol/outlet.h"

void outlet_wake_all(struct list *waiting)
{
    /* The first to wait reads the queue that used up the room. That queue goes last, or it could do so every
     * time. Its own consumers came in the order of their turns, and keep it. */
    struct outlet *outlet = list_first(waiting, struct outlet, waiting);
    if (!outlet)
        return;
    const struct reader *last_served = outlet->consumer.reader;
    list_each_safe (other, waiting, struct outlet, waiting) {
        if (other->consumer.reader != last_served) {
            link_remove(&other->waiting);
            consumer_wake(&other->consumer);
        }
    }
    while ((outlet = list_pop(waiting, struct outlet, waiting)))
        consumer_wake(&outlet->consumer);
}

static void release_message(void *message)
{
    message_release(message);
}

void outlet_lend(struct connection *connection, struct message *message, struct slice piece)
{
    connection_send_loan(connection, (struct loan){piece, release_message, message_retain(message)});
}
