#include "api/messaging/message_json.h"

#include "base/text.h"
#include "core/message/json_fields.h"
#include "core/queue/filter.h"

json_t *message_json_id(const struct message *message)
{
    struct slice given = message_property(message, PROPERTY_MESSAGE_ID);
    return given.length ? json_of_slice(given) : json_string(broker_id_of(message).text);
}

/* Text is cut between characters, so that it is still text. */
static void put_body(json_t *object, struct slice body, size_t body_max)
{
    struct slice bytes = slice_of(body.data, min_u64(body.length, body_max));
    struct slice text = text_beginning(body, body_max);
    if (slice_is_utf8(text))
        json_put(object, "body", json_stringn_nocheck(slice_chars(text), text.length));
    else
        json_put(object, "body_base64", json_of_base64(bytes));
}

json_t *message_json(const struct message *message, size_t body_max)
{
    json_t *object = json_object();
    json_put(object, "id", message_json_id(message));
    json_put_string(object, "broker_id", broker_id_of(message).text);
    json_put_text(object, "exchange", message_exchange(message));
    json_put_text(object, "routing_key", message_key(message));
    json_put_boolean(object, "persistent", message->flags & MESSAGE_PERSISTENT);
    json_put(object, "headers", json_object());
    json_object_update_new(object, json_of_properties(message_properties(message)));
    json_object_del(object, json_property_name(PROPERTY_DELIVERY_MODE));
    put_body(object, message_body(message), body_max);
    return object;
}
