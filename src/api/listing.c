#include "api/listing.h"

#include <ctype.h>
#include <inttypes.h>

#include "api/producer.h"
#include "api/sorter.h"
#include "core/access/pattern.h"

enum { PAGE_SIZE_USUAL = 100, PAGE_SIZE_MAX = 100000, COLUMNS_MAX = 4 * KiB };

struct listing {
    struct producer producer;
    struct {
        const struct listing_kind *kind;
        struct walk walk;
    } sources[LISTING_SOURCES_MAX];
    size_t source;
    json_t *rows; /* described, and yet to be taken from `next_row` on */
    size_t next_row;

    struct slice name, sort, columns;
    struct pattern *pattern;
    int64_t page, page_size; /* page 0 is all */
    bool sorts, is_collected;
    struct sorter sorter;
    struct buffer scratch;
    uint64_t total_count, filtered_count, passed_count, item_count;
};

bool listing_covers(const struct call *call, const struct vhost *vhost)
{
    return (!call->vhost_id || call->vhost_id == vhost->object.id) && call_sees(call, vhost);
}

static json_t *member_at(const json_t *row, struct slice path)
{
    struct slice step;
    bool goes_on = slice_cut(&path, '.', &step);
    json_t *member = json_object_getn(row, slice_chars(step), step.length);
    return goes_on && member ? member_at(member, path) : member;
}

static void copy_column(json_t *to, const json_t *from, struct slice path)
{
    struct slice step;
    bool goes_on = slice_cut(&path, '.', &step);
    json_t *member = json_object_getn(from, slice_chars(step), step.length);
    if (!member || (goes_on && !json_is_object(member)))
        return;
    if (!json_object_getn(to, slice_chars(step), step.length) || !goes_on)
        json_object_setn_new(to, slice_chars(step), step.length,
                             goes_on ? json_object() : json_deep_copy(member));
    if (goes_on)
        copy_column(json_object_getn(to, slice_chars(step), step.length), member, path);
}

/* A new reference. */
static json_t *with_columns(json_t *row, struct slice columns)
{
    if (!columns.length)
        return json_incref(row);
    json_t *narrow = json_object();
    for (struct slice column; columns.length;) {
        slice_cut(&columns, ',', &column);
        copy_column(narrow, row, column);
    }
    return narrow;
}

static bool contains(struct slice text, struct slice part)
{
    for (size_t start = 0; start + part.length <= text.length; start++) {
        size_t i = 0;
        while (i < part.length && tolower(text.data[start + i]) == tolower(part.data[i]))
            i++;
        if (i == part.length)
            return true;
    }
    return false;
}

static bool count_and_filter(struct listing *listing, struct slice name)
{
    bool fits = listing->pattern
                    ? pattern_matches(listing->pattern, name, &listing->producer.call->broker->access.matcher)
                    : contains(name, listing->name);
    listing->total_count++;
    listing->filtered_count += fits;
    return fits;
}

static bool page_is_over(const struct listing *listing)
{
    return listing->page && listing->passed_count >= (uint64_t)(listing->page * listing->page_size);
}

/* Moves on by one row, and says whether that is to be sent. */
static bool pass(struct listing *listing)
{
    return !listing->page || (int64_t)listing->passed_count++ / listing->page_size + 1 == listing->page;
}

static void begin_item(struct listing *listing, struct buffer *out)
{
    if (listing->item_count++)
        buffer_u8(out, ',');
}

static struct sort_key key_of(const json_t *value)
{
    return (struct sort_key){json_is_true(value) ? 1 : json_number_value(value), json_slice(value)};
}

static void take_row(struct listing *listing, json_t *row, struct buffer *out)
{
    if (!count_and_filter(listing, json_slice(json_object_get(row, "name"))))
        return;
    if (listing->sorts) {
        listing->scratch.length = 0;
        json_write(&listing->scratch, with_columns(row, listing->columns));
        sorter_add(&listing->sorter, key_of(member_at(row, listing->sort)), buffer_slice(&listing->scratch));
    } else if (pass(listing)) {
        begin_item(listing, out);
        json_write(out, with_columns(row, listing->columns));
    }
}

/* Good until the next item is described. */
static json_t *row_of(struct listing *listing, void *item)
{
    json_array_clear(listing->rows);
    listing->sources[0].kind->describe(listing->producer.call, item, listing->rows);
    listing->next_row = 1;
    return json_array_get(listing->rows, 0);
}

/* It is filed as its vhost's name, a NUL, its own name, and the length of the first. */
static void take_named(struct listing *listing, const struct listing_kind *kind, void *item)
{
    struct slice name = kind->name(item);
    if (!count_and_filter(listing, name))
        return;
    struct sort_key key = {0};
    if (slice_is(listing->sort, "name"))
        key.text = name;
    else if (listing->sort.length && !(kind->number && kind->number(item, listing->sort, &key.number)))
        key = key_of(member_at(row_of(listing, item), listing->sort));
    struct slice vhost = kind->vhost(item)->name;
    listing->scratch.length = 0;
    buffer_append(&listing->scratch, vhost);
    buffer_u8(&listing->scratch, 0);
    buffer_append(&listing->scratch, name);
    buffer_be16(&listing->scratch, (uint16_t)vhost.length);
    sorter_add(&listing->sorter, key, buffer_slice(&listing->scratch));
}

static void send_named(struct listing *listing, struct slice filed, struct buffer *out)
{
    struct input trailer = input_of(slice_after(filed, filed.length - sizeof(uint16_t)));
    struct input in = input_of(slice_of(filed.data, filed.length - trailer.left));
    const struct vhost *vhost =
        vhost_find(listing->producer.call->broker, input_bytes(&in, input_be16(&trailer)));
    input_skip(&in, 1);
    bool is_there = vhost && listing_covers(listing->producer.call, vhost);
    void *item = is_there ? listing->sources[0].kind->find(vhost, input_rest(&in)) : NULL;
    if (item) {
        begin_item(listing, out);
        json_write(out, with_columns(row_of(listing, item), listing->columns));
    }
}

/* False when nothing is left. */
static bool collect(struct listing *listing, struct buffer *out)
{
    if (listing->next_row < json_array_size(listing->rows)) {
        take_row(listing, json_array_get(listing->rows, listing->next_row++), out);
        return true;
    }
    const struct listing_kind *kind = listing->sources[listing->source].kind;
    void *item = kind ? walk_next_object(&listing->sources[listing->source].walk, kind->link_offset) : NULL;
    if (!item)
        return ++listing->source < LISTING_SOURCES_MAX;
    const struct vhost *vhost = kind->vhost(item);
    if (!vhost || !listing_covers(listing->producer.call, vhost))
        return true;
    if (kind->name) {
        take_named(listing, kind, item);
    } else {
        json_array_clear(listing->rows);
        listing->next_row = 0;
        kind->describe(listing->producer.call, item, listing->rows);
    }
    return true;
}

static bool send_sorted(struct listing *listing, struct buffer *out)
{
    struct slice filed;
    if (page_is_over(listing) || !sorter_take(&listing->sorter, &filed))
        return false;
    if (!pass(listing))
        return true;
    if (listing->sources[0].kind && listing->sources[0].kind->name) {
        send_named(listing, filed, out);
    } else {
        begin_item(listing, out);
        buffer_append(out, filed);
    }
    return true;
}

static void write_end(const struct listing *listing, struct buffer *out)
{
    buffer_u8(out, ']');
    if (!listing->page)
        return;
    uint64_t size = (uint64_t)listing->page_size;
    buffer_printf(out,
                  ",\"page\":%" PRId64 ",\"page_size\":%" PRIu64 ",\"page_count\":%" PRIu64
                  ",\"item_count\":%" PRIu64 ",\"filtered_count\":%" PRIu64 ",\"total_count\":%" PRIu64 "}",
                  listing->page, size, round_up(listing->filtered_count, size) / size, listing->item_count,
                  listing->filtered_count, listing->total_count);
}

static bool step(struct producer *producer, struct buffer *out)
{
    struct listing *listing = container_of(producer, struct listing, producer);
    if (!producer->steps)
        buffer_append(out, listing->page ? SLICE("{\"items\":[") : SLICE("["));
    if (!listing->is_collected) {
        listing->is_collected = !collect(listing, out);
        return true;
    }
    if (send_sorted(listing, out))
        return true;
    write_end(listing, out);
    return false;
}

static void destroy(struct producer *producer)
{
    struct listing *listing = container_of(producer, struct listing, producer);
    for (size_t i = 0; i < LISTING_SOURCES_MAX; i++)
        walk_stop(&listing->sources[i].walk);
    json_decref(listing->rows);
    pattern_free(listing->pattern);
    sorter_free(&listing->sorter);
    buffer_free(&listing->scratch);
    free(listing);
}

static bool read_query(struct listing *listing, struct call *call, struct error *error)
{
    listing->name = call_query(call, "name");
    listing->sort = call_query(call, "sort");
    listing->columns = call_query(call, "columns");
    listing->sorter.reversed = call_query_flag(call, "sort_reverse");
    listing->sorts = listing->sort.length;
    listing->page_size = PAGE_SIZE_USUAL;
    if (listing->columns.length > COLUMNS_MAX)
        return error_set(error, ERROR_LIMIT, "columns may take %d bytes at most", COLUMNS_MAX);
    if (call_query_flag(call, "use_regex") && listing->name.length) {
        listing->pattern = pattern_compile(listing->name, error);
        if (!listing->pattern)
            return error_prefix(error, "name: ");
    }
    return call_query_integer(call, "page", 1, INT32_MAX, &listing->page, error) &&
           call_query_integer(call, "page_size", 1, PAGE_SIZE_MAX, &listing->page_size, error);
}

static bool answer(struct call *call, json_t *rows, const struct listing_source *sources, size_t count,
                   struct error *error)
{
    assert(count <= LISTING_SOURCES_MAX);
    struct listing *listing = memory_new(struct listing);
    listing->producer = (struct producer){.step = step, .destroy = destroy};
    listing->rows = rows;
    if (!read_query(listing, call, error)) {
        destroy(&listing->producer);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        listing->sources[i].kind = sources[i].kind;
        walk_start(&listing->sources[i].walk, sources[i].roster);
    }
    return producer_answer(&listing->producer, call, JSON_CONTENT_TYPE);
}

bool listing_answer(struct call *call, const struct listing_source *sources, size_t count,
                    struct error *error)
{
    return answer(call, json_array(), sources, count, error);
}

bool listing_answer_rows(struct call *call, json_t *rows, struct error *error)
{
    return answer(call, rows, NULL, 0, error);
}

bool listing_answer_one(struct call *call, json_t *row)
{
    json_t *narrow = with_columns(row, call_query(call, "columns"));
    json_decref(row);
    return call_answer_json(call, 200, narrow);
}
