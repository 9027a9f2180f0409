/* filter: lets through what a selector matches. */
#include "base/memory.h"
#include "bus/route/step/step.h"
#include "core/selector/selector.h"

struct filter_step {
    struct step step;
    struct selector *selector;
};

static struct step *open_filter(const json_t *settings, struct error *error)
{
    if (!json_is_string(settings)) {
        json_refuse("it", settings, "a selector, as in \"body.total > 100\"", error);
        return NULL;
    }
    struct selector *selector = selector_compile(json_slice(settings), error);
    if (!selector)
        return NULL;
    struct filter_step *filter = memory_new(struct filter_step);
    filter->selector = selector;
    return &filter->step;
}

static bool apply_filter(struct step *step, struct message *message, struct messages *out,
                         struct error *error)
{
    struct subject subject = {.message = message};
    bool matches;
    bool readable =
        step_select(container_of(step, struct filter_step, step)->selector, &subject, &matches, error);
    subject_free(&subject);
    if (matches)
        array_push(out, message_retain(message));
    return readable;
}

static void close_filter(struct step *step)
{
    struct filter_step *filter = container_of(step, struct filter_step, step);
    selector_free(filter->selector);
    free(filter);
}

const struct step_type filter_step = {"filter", open_filter, apply_filter, .close = close_filter};
