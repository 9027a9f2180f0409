#include "core/queue/group.h"

#include "core/queue/queue.h"
#include "core/queue/retry.h"

/* A parked message costs far less than a lease, so there may be more of them. */
enum { PARKED_PER_UNSETTLED = 4 };

enum { ID_SHOWN_MAX = 64 };

/* How many messages of other groups a run passes over. */
enum { RUN_REACH = 100 };

struct group {
    uint64_t hash;
    place_t turn;
    bool leased;
    ARRAY_OF(place_t) parked;
    size_t next_parked;
    struct slice id; /* kept from when the first message is parked, for operators */
};

APART uint64_t group_of(const struct message *message)
{
    struct field field;
    if (!message_header(message, SLICE("x-group-id"), &field) || field.kind == FIELD_VOID)
        return 0;
    return queue_hash_key(&field).low | 1;
}

static void create(struct reader *reader, const struct claim *claim)
{
    struct group *group = memory_alloc(sizeof *group);
    *group = (struct group){.hash = claim->group, .turn = claim->place};
    map_add_number(&reader->groups, group->hash, group);
}

static struct slice copy_id(const struct message *message)
{
    char text[ID_SHOWN_MAX];
    struct field id;
    message_header(message, SLICE("x-group-id"), &id);
    if (id.kind == FIELD_TEXT)
        return slice_copy(slice_of(id.bytes.data, min_u64(id.bytes.length, sizeof text)));
    return slice_copy(slice_of_string(field_describe(&id, text, sizeof text)));
}

static bool has_place_for(const struct group *group, place_t place)
{
    for (size_t i = group->next_parked; i < group->parked.count; i++) {
        if (group->parked.items[i] == place)
            return true;
    }
    return false;
}

static enum group_answer withhold(struct reader *reader, place_t place)
{
    number_set_remove(&reader_track(reader, place)->offered, place_sequence(place));
    return GROUP_PARKED;
}

APART enum group_answer group_enter(struct reader *reader, const struct claim *claim,
                                    const struct message *message)
{
    struct group *group = map_find_number(&reader->groups, claim->group);
    if (group && group->turn == claim->place)
        return GROUP_GO_AHEAD;
    if (group && retry_find(reader, claim->place) && has_place_for(group, claim->place))
        return withhold(reader, claim->place);
    uint64_t limit = (uint64_t)reader->queue->broker->options.max_unsettled * PARKED_PER_UNSETTLED;
    if (reader->parked + reader->groups.count >= limit)
        return GROUP_NO_ROOM;
    if (!group) {
        create(reader, claim);
        return GROUP_GO_AHEAD;
    }
    if (!group->id.data)
        group->id = copy_id(message);
    array_push(&group->parked, claim->place);
    reader->parked++;
    return withhold(reader, claim->place);
}

/* Whether it has come back, or may yet: it is neither settled nor on its way to the dead-letter target. */
static bool is_alive(const struct reader *reader, place_t place)
{
    const struct retry *retry = retry_find(reader, place);
    return !reader_holds(reader, place) || (retry && !retry->death);
}

/* Parks the group's next offered message, if that is near and in memory. */
static bool park_next(struct reader *reader, const struct claim *last)
{
    struct track *track = reader_track(reader, last->place);
    uint64_t sequence = place_sequence(last->place);
    for (size_t i = 0; i < RUN_REACH; i++) {
        sequence = lane_next(track->lane, number_set_next(&track->offered, sequence + 1));
        const struct entry *entry = sequence < track->lane->end ? lane_entry(track->lane, sequence) : NULL;
        if (!entry)
            return false;
        struct claim claim = reader_claim(reader, place_of(place_lane(last->place), sequence), entry);
        if (claim.group == last->group && number_set_has(&track->offered, sequence))
            return group_enter(reader, &claim, entry->message) == GROUP_PARKED;
    }
    return false;
}

bool group_find_follower(struct reader *reader, const struct claim *last, place_t *follower)
{
    struct group *group = map_find_number(&reader->groups, last->group);
    size_t index = group->next_parked;
    if (group->turn != last->place) {
        while (group->parked.items[index++] != last->place)
            continue;
    }
    for (; index < group->parked.count && !is_alive(reader, group->parked.items[index]); index++) {
        place_t *run = group->parked.items + group->next_parked;
        memmove(run + 1, run, (index - group->next_parked++) * sizeof *run);
        reader->parked--;
    }
    if (index == group->parked.count && (!park_next(reader, last) || index == group->parked.count))
        return false;
    *follower = group->parked.items[index];
    return place_lane(*follower) == place_lane(last->place) && !reader_holds(reader, *follower);
}

/* A run is within one lane, so its order is that of its places. */
void group_restore(struct reader *reader, const struct claim *claim)
{
    struct group *group = map_find_number(&reader->groups, claim->group);
    if (!group)
        create(reader, claim);
    if (!group || group->turn == claim->place || has_place_for(group, claim->place))
        return;
    place_t later = max_u64(group->turn, claim->place);
    group->leased &= later == claim->place;
    group->turn = min_u64(group->turn, claim->place);
    size_t index = group->parked.count;
    array_push(&group->parked, later);
    for (; index > group->next_parked && group->parked.items[index - 1] > later; index--)
        group->parked.items[index] = group->parked.items[index - 1];
    group->parked.items[index] = later;
    reader->parked++;
}

APART void group_note_lease(struct reader *reader, const struct claim *claim, bool leased)
{
    struct group *group = map_find_number(&reader->groups, claim->group);
    if (group && group->turn == claim->place)
        group->leased = leased;
}

static place_t take_parked(struct group *group)
{
    place_t place = group->parked.items[group->next_parked++];
    if (group->next_parked * 2 >= group->parked.count) {
        group->parked.count -= group->next_parked;
        memmove(group->parked.items, group->parked.items + group->next_parked,
                group->parked.count * sizeof place);
        group->next_parked = 0;
    }
    return place;
}

static void free_group(struct group *group)
{
    free(group->parked.items);
    slice_free(&group->id);
    free(group);
}

/* Parked messages may have expired or been purged meanwhile. */
static void pass_turn(struct reader *reader, struct group *group)
{
    group->leased = false;
    queue_wake(reader->queue);
    while (group->parked.count) {
        group->turn = take_parked(group);
        reader->parked--;
        if (!is_alive(reader, group->turn))
            continue;
        if (reader_holds(reader, group->turn))
            group->leased = retry_is_leased(reader, group->turn);
        else
            reader_offer(reader, group->turn);
        return;
    }
    map_remove_number(&reader->groups, group->hash);
    free_group(group);
}

APART void group_leave(struct reader *reader, const struct claim *claim)
{
    struct group *group = map_find_number(&reader->groups, claim->group);
    if (group && group->turn == claim->place)
        pass_turn(reader, group);
}

void group_release_missing(struct reader *reader)
{
    size_t count = reader->groups.count;
    void **groups = map_values(&reader->groups);
    for (size_t i = 0; i < count; i++) {
        struct group *group = groups[i];
        if (!group->leased && !lane_has(reader_track(reader, group->turn)->lane, place_sequence(group->turn)))
            pass_turn(reader, group);
    }
    free(groups);
}

size_t group_find_blocked(const struct reader *reader, struct blocked_group *found, size_t most)
{
    size_t count = 0;
    const struct group *group;
    map_each (group, &reader->groups) {
        struct blocked_group blocked = {group->id, group->parked.count - group->next_parked, group->turn};
        if (!blocked.parked)
            continue;
        size_t rank = min_u64(count++, most);
        for (; rank > 0 && found[rank - 1].parked < blocked.parked; rank--) {
            if (rank < most)
                found[rank] = found[rank - 1];
        }
        if (rank < most)
            found[rank] = blocked;
    }
    return count;
}

void group_free_all(struct reader *reader)
{
    struct group *group;
    map_each (group, &reader->groups)
        free_group(group);
    map_free(&reader->groups);
}
