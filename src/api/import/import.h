/* One pass of a document of definitions over one broker. It stops at the first fault and undoes nothing, so
 * definitions.c tries it on a rehearsal first.
 *
 * A section of the document is a row in the table in import.c, with a function that applies one item. */
#pragma once

#include "base/json.h"
#include "core/access/password.h"
#include "core/client.h"

struct binding;
struct bus_kind;
struct parameter;
struct vetting;

struct import_request {
    json_t *document;
    struct slice vhost; /* if it has data, all items are for this vhost, and only its own sections count */
    struct slice user;  /* who asks, and is never pruned */
    bool prunes;
    /* One for each item of "users": the hash of its "password", or NULL if it has none. */
    const struct password **passwords;
    struct vetting *vetting; /* from import_vetting_of, and done */
};

struct import {
    const struct import_request *request;
    struct broker *broker;
    json_t *changes, *warnings;
    struct map
        named; /* the objects that the document names, and the vhosts that it has items in, by address */

    /* For the item in hand. */
    const struct bus_kind *kind; /* of its section, if that is one of the message bus */
    size_t index;
    struct vhost *vhost;  /* NULL in a section that has none */
    struct client client; /* has every right, and is in that vhost */
    struct buffer store;  /* empty */
};

/* Returns {"changes", "warnings"}, or NULL. */
json_t *import_run(struct broker *broker, const struct import_request *request, struct error *error);

/* What must be vetted before the document is imported. */
struct vetting *import_vetting_of(const json_t *document);

/* For sections */

enum import_action { IMPORT_KEEP, IMPORT_CREATE, IMPORT_UPDATE, IMPORT_DELETE };

static inline enum import_action import_action(bool exists, bool is_same)
{
    return !exists ? IMPORT_CREATE : is_same ? IMPORT_KEEP : IMPORT_UPDATE;
}

/* Puts it into the report, as a thing in the vhost in hand. */
void import_report(struct import *import, enum import_action action, const char *kind, struct slice name);
void import_report_binding(struct import *import, enum import_action action, const struct binding *binding);
void import_warn(struct import *import, const char *format, ...) PRINTF_LIKE(2);

/* Saves it from pruning. */
void import_name(struct import *import, const void *object);
bool import_names(const struct import *import, const void *object);

/* Whether the document has this section, even if it is empty. */
bool import_has(const struct import *import, const char *section);

typedef bool import_item_fn(struct import *import, const json_t *item, struct error *error);

import_item_fn import_vhost, import_user, import_permission, import_topic_permission;
import_item_fn import_parameter, import_policy, import_exchange, import_queue, import_binding;

/* For an item of a section of the message bus, or of "parameters", where it passes over the others. */
import_item_fn import_definition;

/* NULL for an item of "parameters" that is no definition of the message bus. */
const struct bus_kind *import_kind_of_parameter(const json_t *item);

/* If the parameter, of the vhost in hand, is such a definition: saves what it uses from pruning. */
void import_name_needs(struct import *import, const struct parameter *parameter);

/* Sets the limits of the vhost in hand from an object such as {"max-queues": 10}. */
bool import_limits(struct import *import, const json_t *limits, struct error *error);

/* Deletes what the document does not name, of the kinds that it has sections for. */
void import_prune(struct import *import);
