/* The member "to" of a route: its sinks, and which of them get a message. */
#pragma once

#include "bus/route/endpoint.h"
#include "bus/route/local_sink.h"

enum { TARGETS_MAX = 64 };

struct target {
    json_t *settings;      /* without "when" and "otherwise" */
    struct selector *when; /* or NULL */
    bool otherwise;
    const struct sink_type *type; /* NULL for one in this broker, which is `local` */
    struct local_sink local;
    struct sink *sink;   /* one outside, once a flow has opened it */
    struct list parcels; /* for that, and not sent yet */
};

struct targets {
    struct target *items;
    size_t count;
};

/* As flow_check. It opens no sink. Free them even if this fails. */
bool targets_read(struct targets *targets, const json_t *route, bool is_own, struct needs *needs,
                  struct error *error);
void targets_free(struct targets *targets);

/* Sets a bit for each target that gets the message. It fails if there is none. */
bool targets_choose(const struct targets *targets, const struct message *message, uint64_t *chosen,
                    struct error *error);
