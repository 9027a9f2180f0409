#include "core/selector/like.h"

#include "base/memory.h"
#include "base/text.h"

enum { ANY_ONE = 256, ANY_RUN, END };

struct like {
    size_t count;
    uint16_t items[]; /* bytes and wildcards, then END */
};

size_t like_character_length(struct slice text)
{
    size_t length = text.length > 0;
    while (length < min_u64(text.length, 4) && text.data[0] >= 0xC0 &&
           text_is_continuation(text.data[length]))
        length++;
    return length;
}

static struct slice take_character(struct slice *text)
{
    struct slice character = slice_of(text->data, like_character_length(*text));
    *text = slice_after(*text, character.length);
    return character;
}

static bool can_be_escaped(struct slice rest, struct slice escape)
{
    struct slice next = take_character(&rest);
    return slice_is(next, "%") || slice_is(next, "_") || slice_equal(next, escape);
}

struct like *like_compile(struct slice pattern, struct slice escape)
{
    struct like *like = memory_zeroed(sizeof *like + (pattern.length + 1) * sizeof like->items[0]);
    while (pattern.length) {
        struct slice character = take_character(&pattern);
        if (slice_equal(character, escape) && can_be_escaped(pattern, escape)) {
            character = take_character(&pattern);
        } else if (slice_is(character, "%") || slice_is(character, "_")) {
            like->items[like->count++] = slice_is(character, "%") ? ANY_RUN : ANY_ONE;
            continue;
        }
        for (size_t i = 0; i < character.length; i++)
            like->items[like->count++] = character.data[i];
    }
    like->items[like->count] = END;
    return like;
}

/* On a mismatch, only the latest '%' takes one more character: an earlier one could gain nothing by it. */
struct value like_match(const struct like *like, struct slice text, size_t *steps_left)
{
    const uint16_t *item = like->items;
    const uint16_t *after_run = NULL;
    struct slice after_run_text = text;
    for (; *steps_left > 0; --*steps_left) {
        if (*item == ANY_RUN) {
            after_run = ++item;
            after_run_text = text;
            if (*item == END)
                return value_boolean(true);
        } else if (!text.length) {
            return value_boolean(*item == END);
        } else if (*item == ANY_ONE || *item == text.data[0]) {
            text = slice_after(text, *item++ == ANY_ONE ? like_character_length(text) : 1);
        } else if (after_run) {
            take_character(&after_run_text);
            text = after_run_text;
            item = after_run;
        } else {
            return value_boolean(false);
        }
    }
    return (struct value){0};
}
