#include "core/queue/origin.h"

/* Any publisher can write these headers, so nothing about them is taken for granted. */
static bool take_text(const struct field *field, size_t longest, struct slice *text)
{
    bool fits = (field->kind == FIELD_TEXT || field->kind == FIELD_BYTES) && field->bytes.length <= longest;
    if (fits)
        *text = field->bytes;
    return fits;
}

static bool find_text(struct slice fields, struct slice name, size_t longest, struct slice *text)
{
    struct field field;
    return fields_find(fields, name, &field) && take_text(&field, longest, text);
}

static bool find_first_item(struct slice fields, struct slice name, struct field *item)
{
    struct field field;
    if (!fields_find(fields, name, &field) || field.kind != FIELD_ARRAY)
        return false;
    struct input items = input_of(field.bytes);
    return fields_next_item(&items, item);
}

static bool from_latest_death(struct slice headers, struct origin *origin)
{
    struct field death, key;
    if (!find_first_item(headers, SLICE("x-death"), &death) || death.kind != FIELD_TABLE ||
        !find_text(death.bytes, SLICE("queue"), SIZE_MAX, &origin->queue))
        return false;
    find_text(death.bytes, SLICE("exchange"), MESSAGE_EXCHANGE_MAX, &origin->exchange);
    if (find_first_item(death.bytes, SLICE("routing-keys"), &key))
        take_text(&key, MESSAGE_KEY_MAX, &origin->key);
    return true;
}

/* The address is like rabbitmq://host/vhost/queue?option=value. */
static bool from_masstransit(struct slice headers, struct origin *origin)
{
    struct slice address, path;
    if (!find_text(headers, SLICE("MT-Fault-InputAddress"), SIZE_MAX, &address))
        return false;
    slice_cut(&address, '?', &path);
    while (slice_cut(&path, '/', &origin->queue))
        continue;
    return origin->queue.length > 0;
}

static bool from_spring(struct slice headers, struct origin *origin)
{
    struct origin found = {0};
    if (!find_text(headers, SLICE("x-original-exchange"), MESSAGE_EXCHANGE_MAX, &found.exchange) ||
        !find_text(headers, SLICE("x-original-routingKey"), MESSAGE_KEY_MAX, &found.key))
        return false;
    *origin = found;
    return true;
}

bool origin_find(const struct message *message, struct origin *origin)
{
    struct slice headers = message_property(message, PROPERTY_HEADERS);
    *origin = (struct origin){.exchange = message_exchange(message), .key = message_key(message)};
    return from_latest_death(headers, origin) || from_masstransit(headers, origin) ||
           from_spring(headers, origin);
}
