#include "relay/journal.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_SIZE = 256 << 20, PREPARE_STEP = 64 << 10 };

static void *write_batches(void *argument)
{
    struct journal *journal = argument;
    off_t offset = 0;
    while (eventfd_read(journal->start_event, &(eventfd_t){0}) == 0) {
        struct bytes batch = journal->writing;
        if (pwrite(journal->file, batch.data, batch.length, offset) < 0 || fdatasync(journal->file) < 0)
            abort();
        offset = (offset + batch.length) % FILE_SIZE;
        eventfd_write(journal->done_event, 1);
    }
    return NULL;
}

bool journal_open(struct journal *journal, const char *directory)
{
    if (mkdir(directory, 0700) < 0 || chdir(directory) < 0)
        return false;
    *journal = (struct journal){
        .filling.data = allocate(FILE_SIZE),
        .writing.data = allocate(FILE_SIZE),
        .file = open("log", O_CREAT | O_WRONLY, 0600),
        .start_event = eventfd(0, 0),
        .done_event = eventfd(0, 0),
    };
    for (int written = 0; written < FILE_SIZE; written += PREPARE_STEP)
        if (write(journal->file, journal->filling.data, PREPARE_STEP) < 0)
            return false;
    pthread_t thread;
    return fdatasync(journal->file) == 0 && pthread_create(&thread, NULL, write_batches, journal) == 0;
}

void journal_submit(struct journal *journal)
{
    struct bytes empty = journal->writing;
    journal->writing = journal->filling;
    journal->filling = empty;
    eventfd_write(journal->start_event, 1);
}

void journal_complete(struct journal *journal)
{
    eventfd_read(journal->done_event, &(eventfd_t){0});
    journal->writing.length = 0;
}
