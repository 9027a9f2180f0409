/* One definition that the bus runs. The bus owns it, and frees it after its kind's `stop`. */
#pragma once

#include "base/json.h"
#include "core/client.h"

struct bus;
struct bus_kind;
struct needs;
struct parameter;

struct definition {
    struct bus *bus;
    const struct bus_kind *kind;
    struct parameter *parameter;
    struct vhost *vhost;
    struct slice name;
    json_t *value;        /* never changed, so the instance may borrow from it */
    struct client client; /* has every right, and is in the vhost */
    void *instance;       /* the kind's own; NULL unless it has started */
    struct error *fault;  /* why it could not start, or NULL */
    struct link listed, unstarted;
};

/* NULL if there is none. It may not have started. */
struct definition *definition_find(struct bus *bus, const struct bus_kind *kind, struct vhost *vhost,
                                   struct slice name);

enum definition_change { DEFINITION_KEPT, DEFINITION_CREATED, DEFINITION_REPLACED };

/* Keeps a checked definition as a parameter of the client's vhost, and declares the queues that it needs. One
 * that is the same already goes on undisturbed. If it fails, nothing has changed. It needs no open bus. */
bool definition_store(struct client *client, const struct bus_kind *kind, const struct needs *needs,
                      json_t *value, enum definition_change *change, struct error *error);

/* Deletes its parameter, and so stops and frees it, all within this call. */
void definition_delete(struct definition *definition);

/* Logs a line that begins with its kind, name and vhost. */
void definition_log(const struct definition *definition, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);

/* A new object with what its kind says of it. */
json_t *definition_status(const struct definition *definition);

/* For bus.c */

void definition_add(struct bus *bus, struct parameter *parameter);
void definition_start(struct definition *definition);
void definition_free(struct definition *definition);
