/* Reads what recovery would, the checkpoint and then the log, but goes on behind damage and says what it had
 * to leave out. It writes nothing. All of this blocks. */
#pragma once

#include "base/memory.h"
#include "store/block.h"
#include "store/files.h"

struct survey;

struct survey_calls {
    /* As for struct store_replay. */
    void (*record)(struct survey *survey, struct slice record, uint64_t position);
    /* Records are missing here. The sentence names the file, the offset and the records. */
    void (*loss)(struct survey *survey, const char *sentence);
};

/* Embed it, and set the first two members. */
struct survey {
    struct disk *disk;
    const struct survey_calls *calls;

    ARRAY_OF(uint64_t) log_files, segments; /* their numbers, in order */
    bool has_checkpoint;
    struct file_outcome access;
    uint64_t size, done; /* bytes of the files that are to be read, and of the records that have been */

    uint64_t first_log_file; /* those before it are spares; 0 if that is not known */
    bool lost_pieces;        /* of the checkpoint, so that it may not name every segment that it did */
    uint64_t position;       /* after the log's last record */
    uint32_t epoch;          /* not below any that was used */
};

/* Fills in the lists and the size. survey_free is due whether or not it succeeds. */
bool survey_list(struct survey *survey, struct error *error);

/* False only for what is not damage, such as a wrong key. */
bool survey_read(struct survey *survey, struct error *error);

/* Passes on each intact record of a segment, with position 0. */
void survey_read_segment(struct survey *survey, uint64_t number);

void survey_free(struct survey *survey);
