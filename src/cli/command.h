/* The commands that talk to a running broker. Each is a row: its flags and operands are parsed, checked and
 * explained from that, and its function gets them with a connection to the broker's HTTP API. */
#pragma once

#include "cli/remote.h"

enum { COMMAND_FLAGS_MAX = 12, EXIT_USAGE = 2 };

struct flag {
    const char *name;
    const char *placeholder; /* NULL if it takes no value */
    const char *summary;
};

struct given_flag {
    const char *name, *value;
};

struct invocation {
    ARRAY_OF(const char *) operands;
    ARRAY_OF(struct given_flag) flags; /* in the order given */
    const char *vhost;
    bool prints_json;
    struct remote remote;
};

struct remote_command {
    const char *name; /* one word, or a group's and its own */
    const char *operands;
    size_t least, most; /* operands */
    const char *summary;
    bool (*run)(struct invocation *invocation, struct error *error);
    struct flag flags[COMMAND_FLAGS_MAX];
};

/* Each is in the file of its name under commands/, and ends with a row of zeros. */
extern const struct remote_command status_commands[], queue_commands[], publish_commands[],
    consume_commands[], peek_commands[], redrive_commands[], user_commands[], sqs_key_commands[],
    definitions_commands[], backup_commands[], workflow_commands[], route_commands[], cluster_commands[];

/* Whether there is a command, or a group of them, of this name. Otherwise `spelling` has the nearest. */
struct spelling;
bool command_exists(struct spelling *spelling);

/* Lists those whose names begin with `prefix`. */
void command_print_list(const char *prefix, FILE *out);

/* `arguments` follow the name and end with NULL. Returns the exit status, having reported any failure. */
int command_run(const char *name, char *const *arguments);

/* Prints a failure as one line on standard error. */
void command_complain(const char *format, ...) PRINTF_LIKE(1);

/* The last value given, "" for a flag that takes none, or NULL. */
const char *invocation_flag(const struct invocation *invocation, const char *name);

/* Leaves `value` alone if the flag is not given. */
struct unit;
bool invocation_quantity(const struct invocation *invocation, const char *name, const struct unit *units,
                         uint64_t *value, struct error *error);
