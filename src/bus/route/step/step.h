/* A step makes any number of messages out of one. A type of step is a row of the table in step.c. */
#pragma once

#include "base/json.h"
#include "base/list.h"
#include "core/message/message.h"

struct bus;
struct needs;

enum { STEPS_MAX = 64 };

/* All that a step makes of one message from the source, once that has been split. */
enum { STEP_PARTS_MAX = 100000 };
#define STEP_PARTS_BYTES_MAX (64 * MiB)

/* It holds a reference to each. Zeroed, it is empty. */
struct messages {
    struct message **items;
    size_t count, capacity;
    size_t emitted_bytes; /* see step_emit */
};

void messages_clear(struct messages *messages);
void messages_free(struct messages *messages);

/* Messages that are with a step which answers later. */
struct work {
    struct link link; /* the step's own, as is `answered` */
    size_t answered;
    struct messages in, out;
    const struct work_ops *ops;
};

struct work_ops {
    /* Whether there is memory for more in `out`. After a no, the step waits for its `resume`. */
    bool (*has_room)(struct work *work);
    /* Has `resume` called when the turn ends. */
    void (*wake)(struct work *work);
    /* Once, unless the step is closed first. `failure` is NULL if `out` is whole. */
    void (*done)(struct work *work, const struct error *failure);
};

/* Embed it. */
struct step {
    const struct step_type *type;
};

struct step_type {
    const char *key;
    /* The settings must outlast the step. NULL if they are wrong. */
    struct step *(*open)(const json_t *settings, struct error *error);
    /* Appends what it makes of the message. If the type has `submit`, this one blocks. */
    bool (*apply)(struct step *step, struct message *message, struct messages *out, struct error *error);
    void (*close)(struct step *step);

    /* Only for a step that runs elsewhere. Nothing need happen to what is submitted until `resume`, which
     * returns why the step cannot work, or NULL. */
    void (*submit)(struct step *step, struct work *work);
    const struct error *(*resume)(struct step *step, struct bus *bus);
    void (*note_needs)(const struct step *step, size_t index, struct needs *needs);
};

extern const struct step_type filter_step, set_headers_step, xml_to_json_step, json_to_xml_step, jq_step;

struct steps {
    struct step **items;
    size_t count, capacity;
};

/* From the member "steps" of a route. Close them even if this fails. */
bool steps_open(struct steps *steps, const json_t *route, struct error *error);
void steps_close(struct steps *steps);

/* Appends a message like `original`, with these properties and this body. ERROR_LIMIT if `out` is full. */
bool step_emit(const struct message *original, const struct properties *properties, struct slice body,
               struct messages *out, struct error *error);

/* The same with the original's properties, but for the content type. */
bool step_emit_as(const struct message *original, struct slice content_type, struct slice body,
                  struct messages *out, struct error *error);

/* ERROR_LIMIT if the body is longer than `limit`, a whole number of MiB. */
bool step_check_size(const struct message *message, size_t limit, struct error *error);

/* Fails if the selector, not matching, has looked into a body that it cannot read. */
struct selector;
struct subject;
bool step_select(const struct selector *selector, struct subject *subject, bool *matches,
                 struct error *error);
