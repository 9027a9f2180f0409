#include "cluster/register.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>

bool node_name_parse(struct node_name *name, struct slice text, struct error *error)
{
    bool fits = text.length > 0 && text.length <= NODE_NAME_MAX;
    for (size_t i = 0; fits && i < text.length; i++)
        fits = isalnum(text.data[i]) || (text.data[i] && strchr(".-_@", text.data[i]));
    if (!fits)
        return error_set(error, ERROR_INVALID,
                         "a node's name is 1 to %d letters, digits and '.-_@', not '%.*s'", NODE_NAME_MAX,
                         SLICE_ARGS(text));
    *name = (struct node_name){0};
    slice_put((uint8_t *)name->text, text);
    return true;
}

bool members_have(const struct members *members, const struct member *member)
{
    for (size_t i = 0; i < members->count; i++) {
        if (member_equal(&members->items[i], member))
            return true;
    }
    return false;
}

bool members_have_name(const struct members *members, const struct node_name *name)
{
    for (size_t i = 0; i < members->count; i++) {
        if (node_name_equal(&members->items[i].name, name))
            return true;
    }
    return false;
}

bool members_equal(const struct members *a, const struct members *b)
{
    for (size_t i = 0; i < a->count; i++) {
        if (!members_have(b, &a->items[i]))
            return false;
    }
    return a->count == b->count;
}

static json_t *id_json(uint64_t id)
{
    return json_sprintf("%016" PRIx64, id);
}

static json_t *member_json(const struct member *member)
{
    return json_pack("{s:s, s:o}", "name", member->name.text, "directory", id_json(member->directory));
}

void register_value_write(const struct register_value *value, struct buffer *out)
{
    json_t *in_sync = json_array();
    for (size_t i = 0; i < value->in_sync.count; i++)
        json_array_append_new(in_sync, member_json(&value->in_sync.items[i]));
    json_t *json =
        json_pack("{s:o, s:I, s:o, s:o}", "cluster", id_json(value->cluster), "epoch",
                  (json_int_t)value->epoch, "leader", member_json(&value->leader), "in_sync", in_sync);
    size_t length = json_dumpb(json, NULL, 0, JSON_COMPACT);
    out->length += json_dumpb(json, (char *)buffer_reserve(out, length), length, JSON_COMPACT);
    json_decref(json);
}

static bool read_id(const char *text, uint64_t *id)
{
    char *end;
    *id = strtoull(text, &end, 16);
    return *id && !*end;
}

static bool read_member(json_t *json, struct member *member)
{
    const char *name;
    const char *directory;
    struct error unused;
    return json_unpack(json, "{s:s, s:s}", "name", &name, "directory", &directory) == 0 &&
           node_name_parse(&member->name, slice_of_string(name), &unused) &&
           read_id(directory, &member->directory);
}

static bool read_value(json_t *json, struct register_value *value)
{
    const char *cluster;
    json_int_t epoch;
    json_t *leader;
    json_t *in_sync;
    if (json_unpack(json, "{s:s, s:I, s:o, s:o}", "cluster", &cluster, "epoch", &epoch, "leader", &leader,
                    "in_sync", &in_sync) != 0 ||
        epoch < 0 || epoch >= UINT32_MAX || json_array_size(in_sync) > NODES_MAX)
        return false;
    *value = (struct register_value){.epoch = (uint32_t)epoch, .in_sync.count = json_array_size(in_sync)};
    for (size_t i = 0; i < value->in_sync.count; i++) {
        if (!read_member(json_array_get(in_sync, i), &value->in_sync.items[i]))
            return false;
    }
    return read_id(cluster, &value->cluster) && read_member(leader, &value->leader);
}

bool register_value_read(struct register_value *value, struct slice text, struct error *error)
{
    json_t *json = json_loadb(slice_chars(text), text.length, 0, NULL);
    bool ok = json && read_value(json, value);
    json_decref(json);
    return ok ||
           error_set(error, ERROR_DAMAGED, "the cluster's key holds something that headrace did not write");
}
