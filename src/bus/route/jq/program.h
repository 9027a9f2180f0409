/* A jq program, compiled by libjq. Only a worker (process.h) may use this. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Zeroed, there is none. */
struct jq_program {
    struct jq_state *state;
};

/* It replaces the one before. */
bool jq_program_compile(struct jq_program *program, struct slice text, struct error *error);

/* Appends each output as JSON, and a newline. */
bool jq_program_run(struct jq_program *program, struct slice input, struct buffer *lines,
                    struct error *error);
