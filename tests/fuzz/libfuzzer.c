/* For scripts/fuzz. FUZZ_TARGET names the target, and its samples are put in the folder FUZZ_CORPUS. */
#include <err.h>
#include <signal.h>
#include <stdio.h>

#include "fuzz/target.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct target *target;

static void write_samples(const char *folder)
{
    sample_list good = {0};
    target->add_samples(&good);
    for (size_t i = 0; i < good.count; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/sample-%zu", folder, i);
        FILE *file = fopen(path, "wb");
        if (!file || fwrite(good.items[i].data, good.items[i].length, 1, file) != 1 || fclose(file) != 0)
            err(1, "%s", path);
    }
    samples_free(&good);
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    const char *name = getenv("FUZZ_TARGET"), *corpus = getenv("FUZZ_CORPUS");
    for (size_t i = 0; name && i < count_of(targets); i++) {
        if (strcmp(targets[i]->name, name) == 0)
            target = targets[i];
    }
    if (!target)
        errx(2, "FUZZ_TARGET must name one of the targets in tests/fuzz/target.h");
    signal(SIGPIPE, SIG_IGN);
    if (corpus)
        write_samples(corpus);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->run(slice_of(data, size));
    return 0;
}
