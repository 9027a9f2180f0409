/* A quick pass over every target: its samples, and a fixed series of mutations of them. */
#include <stdio.h>

#include "fuzz/stage.h"
#include "fuzz/target.h"

enum { INPUTS = 1500, CHANGES_MAX = 4 };

static size_t below(struct random *random, size_t limit)
{
    assert(limit);
    return random_next(random) % limit;
}

static void mutate(struct buffer *input, struct slice donor, struct random *random)
{
    size_t at = below(random, input->length), from = below(random, donor.length);
    size_t length = 1 + below(random, min_u64(input->length - at, donor.length - from));
    switch (below(random, 5)) {
    case 0:
        memcpy(input->data + at, donor.data + from, length);
        break;
    case 1:
        buffer_append(input, slice_of(donor.data + from, length));
        break;
    case 2:
        input->data[at] ^= (uint8_t)(1 << below(random, 8));
        break;
    default:
        input->data[at] = (uint8_t)random_next(random);
    }
}

static void exercise(const struct target *target)
{
    struct random random = random_seeded(1);
    struct buffer input = {0};
    sample_list good = {0};
    target->add_samples(&good);
    for (size_t i = 0; i < (target == &files_target ? INPUTS / 10 : INPUTS); i++) {
        input.length = 0;
        buffer_append(&input, good.items[i % good.count]);
        for (size_t changes = below(&random, CHANGES_MAX + 1); changes; changes--)
            mutate(&input, good.items[below(&random, good.count)], &random);
        /* At its exact size, so that a read past the end is seen. */
        uint8_t *exact = memcpy(memory_alloc(input.length), input.data, input.length);
        target->run(slice_of(exact, input.length));
        free(exact);
    }
    stage_strike(NULL);
    buffer_free(&input);
    samples_free(&good);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < count_of(targets); i++) {
        fprintf(stderr, "%s\n", targets[i]->name);
        exercise(targets[i]);
    }
    return EXIT_SUCCESS;
}
