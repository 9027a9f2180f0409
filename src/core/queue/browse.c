/* A cursor's bytes: IN_LANES and the next place, or IN_DELAYED and the key of the last message shown. */
#include "core/queue/browse.h"

#include "base/hex.h"

enum { IN_LANES, IN_DELAYED };

static void set_cursor(struct browse *browse, const struct sighting *last)
{
    struct buffer bytes = {0};
    if (last->state == STATE_DELAYED) {
        struct delay_key key = delay_key_of(last->entry.message, last->due);
        buffer_u8(&bytes, IN_DELAYED);
        delay_put_key(&bytes, &key);
    } else {
        buffer_u8(&bytes, IN_LANES);
        journal_put_place(&bytes, last->place + 1);
    }
    hex_put(browse->next.text, buffer_slice(&bytes));
    buffer_free(&bytes);
}

static struct sighting *last_of(const struct browse *browse)
{
    return &browse->page.items[browse->page.count - 1];
}

static void add(struct browse *browse, const struct sighting *sighting)
{
    array_push(&browse->page, *sighting);
    browse->bytes += message_retain(sighting->entry.message)->size;
}

static void drop_last(struct browse *browse)
{
    struct message *message = last_of(browse)->entry.message;
    browse->bytes -= message->size;
    browse->page.count--;
    message_release(message);
}

static bool is_overfull(const struct browse *browse)
{
    return browse->page.count > browse->limit || (browse->page.count > 1 && browse->bytes > BROWSE_BYTES_MAX);
}

static struct delay_key key_of(const struct sighting *sighting)
{
    return delay_key_of(sighting->entry.message, sighting->due);
}

/* They come in no order, so the page keeps the earliest that it has seen. */
static void add_delayed(struct browse *browse, const struct sighting *sighting)
{
    struct delay_key key = key_of(sighting);
    if (!delay_precedes(&browse->after, &key) || !delay_precedes(&key, &browse->horizon))
        return;
    add(browse, sighting);
    struct sighting *slot = last_of(browse);
    for (; slot > browse->page.items && slot[-1].state == STATE_DELAYED; slot--) {
        struct delay_key before = key_of(slot - 1);
        if (delay_precedes(&before, &key))
            break;
        *slot = slot[-1];
    }
    *slot = *sighting;
    while (is_overfull(browse)) {
        browse->horizon = key_of(last_of(browse));
        browse->scan.latest_due = browse->horizon.due;
        drop_last(browse);
    }
}

static enum scan_verdict visit(struct scan *scan, const struct sighting *sighting)
{
    struct browse *browse = container_of(scan, struct browse, scan);
    if (sighting->state == STATE_DELAYED) {
        add_delayed(browse, sighting);
        return SCAN_NEXT;
    }
    add(browse, sighting);
    /* To learn whether there is another match, it might have to read all the rest. */
    bool has_enough = browse->page.count == browse->limit && filter_reads_messages(&scan->filter);
    if (is_overfull(browse))
        drop_last(browse);
    else if (!has_enough)
        return SCAN_NEXT;
    set_cursor(browse, last_of(browse));
    return SCAN_STOP;
}

static void ended(struct scan *scan, const struct error *error)
{
    struct browse *browse = container_of(scan, struct browse, scan);
    if (!error && scan->is_in_lanes && !browse->next.text[0]) {
        scan_begin_delayed(scan, browse->after.due);
        return;
    }
    if (browse->horizon.due != NEVER)
        set_cursor(browse, last_of(browse));
    browse->done(browse, error);
}

bool browse_start(struct browse *browse, const struct client *client, struct slice queue, struct slice cursor,
                  struct error *error)
{
    static const struct scan_ops ops = {visit, ended};
    struct scan *scan = &browse->scan;
    scan->ops = &ops;
    scan->queue = scan_require_queue(client, queue, error);
    if (!scan->queue)
        return false;
    browse->shows_offsets = scan->queue->settings.type == QUEUE_STREAM;
    browse->after.due = INT64_MIN;
    browse->horizon.due = NEVER;

    uint8_t bytes[sizeof browse->next / 2];
    struct input in = input_of(hex_read(bytes, sizeof bytes, cursor));
    uint8_t part = cursor.length ? input_u8(&in) : IN_LANES;
    place_t first = cursor.length && part == IN_LANES ? journal_read_place(&in) : SCAN_FROM_THE_TOP;
    if (part == IN_DELAYED)
        browse->after = delay_read_key(&in);
    if (!input_finished(&in) || part > IN_DELAYED)
        return error_set(error, ERROR_INVALID, "cursor must be the `next` of an earlier page");
    if (part == IN_LANES)
        scan_begin_lanes(scan, first);
    else
        scan_begin_delayed(scan, browse->after.due);
    return true;
}

void browse_close(struct browse *browse)
{
    scan_close(&browse->scan);
    while (browse->page.count)
        drop_last(browse);
    free(browse->page.items);
}
