/* A fuzz target takes any bytes, and must neither crash nor leak. libfuzzer.c and seeded.c each drive them.
 */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

/* It owns them. */
typedef ARRAY_OF(struct slice) sample_list;

struct target {
    const char *name;
    void (*run)(struct slice input);
    void (*add_samples)(sample_list *samples); /* good inputs, to begin from */
};

extern const struct target amqp_target, mqtt_target, stomp_target, xmpp_target, http_target, link_target,
    texts_target, records_target, files_target;

static const struct target *const targets[] = {&amqp_target,  &mqtt_target,    &stomp_target,
                                               &xmpp_target,  &http_target,    &link_target,
                                               &texts_target, &records_target, &files_target};

#define ADD_SAMPLE(samples, literal) array_push(samples, slice_copy(SLICE(literal)))

static inline void samples_free(sample_list *samples)
{
    for (size_t i = 0; i < samples->count; i++)
        slice_free(&samples->items[i]);
    free(samples->items);
}
