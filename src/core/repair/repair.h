/* What the parts of a checkup share: a broker that is rebuilt from the readable records, takes no turn
 * and logs nothing, and in the end is written out as a checkpoint. */
#pragma once

#include "core/queue/queue.h"
#include "core/repair/checkup.h"
#include "store/survey.h"

struct repair {
    struct checkup *checkup;
    struct survey survey;
    struct broker broker; /* on the target, if there is one */
    uint64_t losses;      /* places so far where records are missing */
    struct map gaps;      /* mend.c's, by queue */
    struct map homeless;  /* mend.c's: the tables that are lost, by id */
    uint64_t stand_ins;   /* objects so far that were made up, and need an id in the end */
    struct queue *strays; /* takes the messages of a segment that nothing names, while that is read */
};

void repair_say(struct repair *repair, const char *format, ...) PRINTF_LIKE(2);
void repair_tell_progress(struct repair *repair);

/* Says that `count` of the messages from `first` up to `end` are lost. `detail` ends the sentence. */
void repair_lose_messages(struct repair *repair, const struct queue *queue, place_t first, place_t end,
                          uint64_t count, const char *detail);

struct phrase {
    char text[600];
};

/* As in "queue 'jobs' in vhost '/'", and "2030-01-31T12:00:00.000Z". */
struct phrase repair_title(const struct queue *queue);
struct phrase repair_time(int64_t time);

/* mend.c: replaying with records missing */

/* As replay_record, but it makes room for what builds on a lost record, or else leaves that out. */
void mend_record(struct repair *repair, struct slice record, uint64_t position);

/* After the last record: tells which messages the lost ones had. */
void mend_finish(struct repair *repair);

/* stand_in.c: what takes the place of objects that are lost */

struct vhost *stand_in_vhost(struct repair *repair, uint64_t id);

/* A queue in the vhost lost-and-found. `id` is 0 if it stands in for none in particular. */
struct queue *stand_in_queue(struct repair *repair, uint64_t id);

/* Once every id is known: gives ids to the objects that were made up, and tells of the queues. */
void stand_in_finish(struct repair *repair);

/* pages.c */

/* Reads the messages of each segment that no readable piece of the checkpoint names into a stand-in. */
void pages_adopt_strays(struct repair *repair);
void pages_adopt_record(struct repair *repair, struct slice record);

/* Reads every page, copies it to the target, drops those that are damaged and counts what is left. */
bool pages_verify(struct repair *repair, struct error *error);
