/* A key is a row under its id: varints for the ids of its user and its vhost, and then the secret. */
#include "core/access/key.h"

#include <ctype.h>

#include "core/table.h"

static const struct slice table_name = SLICE_INIT("access-keys");

/* NULL until there has been a key. */
static struct table *find_table(const struct broker *broker)
{
    return map_find(&broker->tables, table_name, struct table, name);
}

static void fill(struct broker *broker, char *text, size_t length, struct slice letters)
{
    for (size_t i = 0; i < length; i++)
        text[i] = (char)letters.data[random_next(broker->random) % letters.length];
}

struct access_key_texts access_key_generate(struct broker *broker)
{
    struct access_key_texts texts = {.id = "HR"};
    fill(broker, texts.id + 2, sizeof texts.id - 3, SLICE("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"));
    fill(broker, texts.secret, sizeof texts.secret - 1,
         SLICE("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"));
    return texts;
}

static bool decode(const struct broker *broker, const struct row *row, struct access_key *key)
{
    struct input in = input_of(row_value(row));
    struct object *user = object_find(broker, input_varint(&in), OBJECT_USER);
    struct object *vhost = object_find(broker, input_varint(&in), OBJECT_VHOST);
    if (!user || !vhost)
        return false;
    *key = (struct access_key){row->key, input_rest(&in), container_of(user, struct user, object),
                               container_of(vhost, struct vhost, object)};
    return true;
}

bool access_key_find(const struct broker *broker, struct slice id, struct access_key *key)
{
    const struct table *table = find_table(broker);
    const struct row *row = table ? table_get(table, id) : NULL;
    return row && decode(broker, row, key);
}

bool access_key_next(const struct broker *broker, const void **cursor, struct access_key *key)
{
    const struct table *table = find_table(broker);
    if (!table)
        return false;
    for (const struct link *link = *cursor ? *cursor : table->by_age.ring.next; link != &table->by_age.ring;
         link = link->next) {
        *cursor = link->next;
        if (decode(broker, container_of(link, struct row, link), key))
            return true;
    }
    return false;
}

/* An id stands between other parts of an Authorization header, so it must not look like their separators. */
static bool is_id(struct slice id)
{
    for (size_t i = 0; i < id.length; i++) {
        if (!isalnum(id.data[i]) && id.data[i] != '-' && id.data[i] != '_' && id.data[i] != '.')
            return false;
    }
    return id.length && id.length <= ACCESS_KEY_ID_MAX;
}

static bool is_secret(struct slice secret)
{
    for (size_t i = 0; i < secret.length; i++) {
        if (!isgraph(secret.data[i]))
            return false;
    }
    return secret.length >= ACCESS_KEY_SECRET_MIN && secret.length <= ACCESS_KEY_SECRET_MAX;
}

bool access_key_check(const struct broker *broker, const struct access_key *key, struct error *error)
{
    if (!is_id(key->id))
        return error_set(error, ERROR_INVALID, "a key's id must be 1 to %d letters, digits, '-', '_' or '.'",
                         ACCESS_KEY_ID_MAX);
    if (slice_is(key->id, GUEST))
        return error_set(error, ERROR_INVALID, "the key '" GUEST "' is built in; choose another id");
    if (!is_secret(key->secret))
        return error_set(error, ERROR_INVALID,
                         "a key's secret must be %d to %d ASCII characters, without spaces",
                         ACCESS_KEY_SECRET_MIN, ACCESS_KEY_SECRET_MAX);
    return table_check_room(broker, key->id.length + key->secret.length, error);
}

void access_key_put(struct broker *broker, const struct access_key *key)
{
    struct buffer value = {0};
    buffer_varint(&value, key->user->object.id);
    buffer_varint(&value, key->vhost->object.id);
    buffer_append(&value, key->secret);
    table_put(table_open(broker, table_name),
              &(struct row_draft){key->id, buffer_slice(&value), NEVER, .durable = true});
    buffer_free(&value);
}

void access_key_delete(struct broker *broker, struct slice id)
{
    table_delete(table_open(broker, table_name), id);
}

void access_key_delete_all(struct broker *broker, const struct object *owner)
{
    struct access_key key;
    for (const void *cursor = NULL; access_key_next(broker, &cursor, &key);) {
        if (&key.user->object == owner || &key.vhost->object == owner)
            access_key_delete(broker, key.id);
    }
}
