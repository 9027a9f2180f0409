#include "bus/route/parts.h"

#include <inttypes.h>

#include "base/hash.h"

#define DEDUP_HEADER "x-dedup-id"

enum { SUFFIX_MAX = sizeof "_part100000" - 1 };

/* An id that leaves no room for the suffix is replaced by its hash. */
static void put_id(struct buffer *out, const struct field *whole, size_t number)
{
    out->length = 0;
    if (whole->kind == FIELD_TEXT && whole->bytes.length + SUFFIX_MAX <= PROPERTY_TEXT_MAX) {
        buffer_append(out, whole->bytes);
    } else {
        struct hash128 hash = hash_bytes_128(whole->kind == FIELD_TEXT ? whole->bytes : whole->encoded, 0);
        buffer_printf(out, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    }
    buffer_printf(out, "_part%zu", number);
}

static struct message *number_part(struct message *part, size_t number)
{
    struct properties properties;
    properties_decode(message_properties(part), &properties);
    struct buffer id = {0};
    struct buffer headers = {0};
    struct field given;
    if (message_header(part, SLICE(DEDUP_HEADER), &given) && given.kind != FIELD_VOID &&
        (given.kind != FIELD_TEXT || given.bytes.length)) {
        put_id(&id, &given, number);
        fields_put_all_but(&headers, properties.values[PROPERTY_HEADERS], SLICE(DEDUP_HEADER));
        fields_add_text(&headers, DEDUP_HEADER, buffer_slice(&id));
        properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    }
    given = (struct field){.kind = FIELD_TEXT, .bytes = properties.values[PROPERTY_MESSAGE_ID]};
    if (given.bytes.length) {
        put_id(&id, &given, number);
        properties_set(&properties, PROPERTY_MESSAGE_ID, buffer_slice(&id));
    }
    struct message *numbered =
        id.length ? message_rewrite(part, message_exchange(part), message_key(part), &properties)
                  : message_retain(part);
    buffer_free(&id);
    buffer_free(&headers);
    return numbered;
}

void parts_tell_apart(struct messages *parts)
{
    for (size_t i = 0; parts->count > 1 && i < parts->count; i++) {
        struct message *part = parts->items[i];
        parts->items[i] = number_part(part, i + 1);
        message_release(part);
    }
}
