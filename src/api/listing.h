/* Lists as the management API gives them, of any length. The query may have:
 *
 *     name, use_regex         only rows whose name has this in it
 *     sort, sort_reverse      by a column, which may be nested, as in message_stats.publish
 *     columns                 only these, separated by commas
 *     page, page_size         one page, in an object that also has the counts
 *
 * Only what is in the call's vhost is listed or, if it has none, what is in the vhosts that it sees. */
#pragma once

#include "api/call.h"

/* A kind of item. */
struct listing_kind {
    size_t link_offset;                             /* of its link in the roster */
    const struct vhost *(*vhost)(const void *item); /* NULL leaves it out */
    /* Appends its rows, if it has any. */
    void (*describe)(struct call *call, void *item, json_t *rows);

    /* For a kind that has one row an item, and a name in its vhost. Such a list is in the order of the names,
     * and only the items that are sent are described. */
    struct slice (*name)(const void *item);
    void *(*find)(const struct vhost *vhost, struct slice name);
    /* Optional: the value of a column, if it is a number that is quicker had than the row. */
    bool (*number)(const void *item, struct slice column, double *value);
};

struct listing_source {
    const struct listing_kind *kind;
    struct roster *roster;
};

enum { LISTING_SOURCES_MAX = 2 };

/* Answers with the items of the sources, one after the other. Kinds with names do not mix with others. */
bool listing_answer(struct call *call, const struct listing_source *sources, size_t count,
                    struct error *error);

/* The same for a short list that is at hand. Takes over the reference to the array. */
bool listing_answer_rows(struct call *call, json_t *rows, struct error *error);

/* Answers with one row, or the columns of it that are asked for. Takes over the reference. */
bool listing_answer_one(struct call *call, json_t *row);

/* Whether the list is for this vhost. */
bool listing_covers(const struct call *call, const struct vhost *vhost);
