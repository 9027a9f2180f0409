#include "protocol/hold.h"

void hold_slow_down(struct hold *hold)
{
    /* The wait would last as long as the alarm, with the acknowledgements that could end it unread. */
    if (hold_applies(hold))
        return;
    connection_pause(hold->connection, PAUSE_FOR_BROKER);
    client_wait(hold->client, hold->resume);
}

void hold_add(struct hold *hold, struct slice bytes)
{
    hold->blocked = true;
    client_wait(hold->client, hold->resume);
    buffer_append(&hold->bytes, bytes);
    if (hold->bytes.length >= HOLD_BYTES_MAX)
        connection_pause(hold->connection, PAUSE_FOR_BROKER);
}

void hold_release(struct hold *hold)
{
    if (hold->blocked)
        connection_unread(hold->connection, buffer_slice(&hold->bytes));
    hold_discard(hold);
}

void hold_discard(struct hold *hold)
{
    hold->blocked = false;
    buffer_free(&hold->bytes);
    connection_resume(hold->connection, PAUSE_FOR_BROKER);
}
