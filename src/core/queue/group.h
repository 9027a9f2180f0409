/* Order per key. One message of a group has its turn, from when a reader first meets it until it is settled,
 * through every retry. Later messages of that group are parked, without their bodies, while other groups go
 * on. Only a turn that is in a retry is logged: after a restart the others fall into the same order again.
 *
 * A poll may take a run: the message that has the turn and, in the same batch, those that follow it. They
 * keep their places in the group while they are leased, so each that comes back waits for the earlier ones.
 */
#pragma once

#include "core/queue/reader.h"

/* The hash of the message's x-group-id, or 0. Two groups that share a hash merely share their turns. */
uint64_t group_of(const struct message *message);

enum group_answer { GROUP_GO_AHEAD, GROUP_PARKED, GROUP_NO_ROOM };

/* For an offered message that has a group: gives it the turn, or parks it. */
enum group_answer group_enter(struct reader *reader, const struct claim *claim,
                              const struct message *message);

/* The message that may go in a run after `last`, which is of that run. False if there is none near, or it is
 * in flight already. */
bool group_find_follower(struct reader *reader, const struct claim *last, place_t *follower);

/* In recovery: gives it the turn, or its place in a run. */
void group_restore(struct reader *reader, const struct claim *claim);

/* A leased message keeps its turn even if a stream drops it. */
void group_note_lease(struct reader *reader, const struct claim *claim, bool leased);

/* If the message has the turn, passes that on. */
void group_leave(struct reader *reader, const struct claim *claim);

/* Passes on the turns of messages that left their lane without being looked at. */
void group_release_missing(struct reader *reader);

/* A group that has messages parked. */
struct blocked_group {
    struct slice id; /* its x-group-id as a person would write it, cut short; valid until the queue changes */
    uint64_t parked;
    place_t turn;
};

/* Returns how many groups are blocked, and describes the `most` of them that have the most parked. */
size_t group_find_blocked(const struct reader *reader, struct blocked_group *found, size_t most);

void group_free_all(struct reader *reader);
