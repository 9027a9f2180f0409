/* libjq can loop, abort, and read files and the environment. So programs run in a worker: this same binary,
 * started as `headrace jq-worker` with no environment, no way to open a file and limits on time and memory.
 *
 * The two talk over a socket, in frames:
 *
 *     4 bytes, little-endian: the length of the text    1 byte: enum jq_frame_kind    the text
 *
 * Each JQ_COMPILE and JQ_INPUT is answered, in order, by any number of JQ_OUTPUT and then JQ_DONE or
 * JQ_FAILED. A worker that meets a limit ends, and answers that it had not written yet are lost. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define JQ_WORKER_COMMAND "jq-worker"
#define JQ_PROGRAM_MAX (64 * KiB)
#define JQ_INPUT_MAX (16 * MiB)
#define JQ_OUTPUT_MAX (32 * MiB) /* all that is made of one message */
#define JQ_MEMORY_MAX (512 * MiB)

enum { JQ_OUTPUTS_MAX = 100000, JQ_FRAME_HEAD = 5 };

enum jq_frame_kind { JQ_COMPILE, JQ_INPUT, JQ_OUTPUT, JQ_DONE, JQ_FAILED };
enum jq_exit { JQ_EXIT_TIME = 90, JQ_EXIT_MEMORY };

struct jq_frame {
    enum jq_frame_kind kind;
    struct slice text;
};

void jq_frame_put(struct buffer *out, enum jq_frame_kind kind, struct slice text);

/* Takes the first frame off `bytes`. False if it is not whole. */
bool jq_frame_next(struct slice *bytes, struct jq_frame *frame);

/* Takes one answer off `bytes`: the frames of its outputs, and its last. False if it is not whole. */
bool jq_answer_next(struct slice *bytes, struct slice *outputs, struct jq_frame *last);

/* Zeroed, there is no worker. */
struct jq_process {
    pid_t id;
    int socket;
};

/* The socket blocks. */
bool jq_process_start(struct jq_process *process, struct error *error);

/* Kills it if it runs. */
void jq_process_end(struct jq_process *process);

/* The same for one that has closed its socket: says why, as what the message in hand did to it. */
void jq_process_bury(struct jq_process *process, struct error *cause);

/* Both block. The first starts a worker if there is none. The second appends the frames of the outputs. */
bool jq_process_compile(struct jq_process *process, struct slice program, struct error *error);
bool jq_process_run(struct jq_process *process, struct slice input, struct buffer *outputs,
                    struct error *error);

/* The worker's `main`. */
int jq_worker_run(void);
