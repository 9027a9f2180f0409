#include "core/queue/filter.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "core/selector/selector.h"

struct broker_id broker_id_of(const struct message *message)
{
    struct broker_id id;
    snprintf(id.text, sizeof id.text, "%" PRIu32 "-%" PRIu64, message->epoch, message->serial);
    return id;
}

static bool has_id(const struct filter *filter, struct slice id)
{
    return map_find_object(&filter->ids, id, 0) != NULL;
}

bool filter_add_id(struct filter *filter, struct slice id, struct error *error)
{
    if (!id.length)
        return error_set(error, ERROR_INVALID, "an id must not be empty");
    if (has_id(filter, id))
        return true;
    if (filter->ids.count == FILTER_IDS_MAX)
        return error_set(error, ERROR_LIMIT, "at most %d ids can be given at a time", FILTER_IDS_MAX);
    struct slice *copy = memory_alloc(sizeof *copy);
    *copy = slice_copy(id);
    map_add(&filter->ids, copy);
    return true;
}

bool filter_set_selector(struct filter *filter, struct slice text, struct error *error)
{
    size_t blanks = 0;
    while (blanks < text.length && isspace(text.data[blanks]))
        blanks++;
    if (blanks == text.length)
        return true;
    if (filter->selector)
        return error_set(error, ERROR_INVALID, "there can be only one selector; join them with AND or OR");
    filter->selector = selector_compile(text, error);
    return filter->selector || error_prefix(error, "selector: ");
}

static bool names(const struct filter *filter, const struct message *message)
{
    struct broker_id id = broker_id_of(message);
    return has_id(filter, slice_of_string(id.text)) ||
           has_id(filter, message_property(message, PROPERTY_MESSAGE_ID));
}

bool filter_takes(const struct filter *filter, const struct message *message)
{
    return (!filter->ids.count || names(filter, message)) &&
           (!filter->selector || selector_matches(filter->selector, message));
}

void filter_free(struct filter *filter)
{
    struct slice *id;
    map_each (id, &filter->ids) {
        slice_free(id);
        free(id);
    }
    map_free(&filter->ids);
    selector_free(filter->selector);
    *filter = (struct filter){0};
}
