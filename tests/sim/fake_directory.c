#include "fake_directory.h"

#include <stdio.h>

#include "chance.h"

static struct fake_entry *find_entry(const struct fake_entries *entries, const char *name)
{
    for (size_t i = 0; i < entries->count; i++) {
        if (strcmp(entries->items[i].name, name) == 0)
            return &entries->items[i];
    }
    return NULL;
}

static void remove_entry(struct fake_entries *entries, const char *name)
{
    struct fake_entry *entry = find_entry(entries, name);
    if (entry)
        *entry = entries->items[--entries->count];
}

/* The file loses whatever name it has, so it never gets two, even if an earlier change was lost. */
static void apply(struct fake_entries *entries, const struct name_change *change)
{
    for (size_t i = 0; i < entries->count; i++) {
        if (entries->items[i].file == change->file)
            entries->items[i] = entries->items[--entries->count];
    }
    if (!change->to[0])
        return;
    struct fake_entry entry = {.file = change->file};
    memcpy(entry.name, change->to, sizeof entry.name);
    remove_entry(entries, change->to);
    array_push(entries, entry);
}

static void change_name(struct fake_directory *directory, struct fake_file *file, const char *to)
{
    struct name_change change = {.file = file};
    snprintf(change.to, sizeof change.to, "%s", to);
    memcpy(file->name, change.to, sizeof file->name);
    apply(&directory->visible, &change);
    array_push(&directory->unsynced, change);
}

struct fake_file *fake_directory_find(const struct fake_directory *directory, const char *name)
{
    struct fake_entry *entry = find_entry(&directory->visible, name);
    return entry ? entry->file : NULL;
}

struct fake_file *fake_directory_create(struct fake_directory *directory, const char *name)
{
    struct fake_file *file = memory_new(struct fake_file);
    array_push(&directory->files, file);
    change_name(directory, file, name);
    return file;
}

bool fake_directory_rename(struct fake_directory *directory, const char *from, const char *to)
{
    struct fake_file *file = fake_directory_find(directory, from);
    if (file)
        change_name(directory, file, to);
    return file != NULL;
}

/* With nothing unsynced, a file that has no name and is not open can never come back. */
static void free_unreachable(struct fake_directory *directory)
{
    for (size_t i = 0; i < directory->synced.count; i++)
        directory->synced.items[i].file->reachable = true;
    size_t kept = 0;
    for (size_t i = 0; i < directory->files.count; i++) {
        struct fake_file *file = directory->files.items[i];
        if (file->reachable || file->handles) {
            file->reachable = false;
            directory->files.items[kept++] = file;
        } else {
            fake_file_free(file);
        }
    }
    directory->files.count = kept;
}

void fake_directory_sync(struct fake_directory *directory)
{
    for (size_t i = 0; i < directory->unsynced.count; i++)
        apply(&directory->synced, &directory->unsynced.items[i]);
    directory->unsynced.count = 0;
    free_unreachable(directory);
}

void fake_directory_tear(struct fake_directory *directory, struct random *random, unsigned percent)
{
    for (size_t i = 0; i < directory->unsynced.count; i++) {
        if (chance_percent(random, percent))
            apply(&directory->synced, &directory->unsynced.items[i]);
    }
    directory->unsynced.count = 0;

    directory->visible.count = 0;
    for (size_t i = 0; i < directory->synced.count; i++) {
        struct fake_entry entry = directory->synced.items[i];
        memcpy(entry.file->name, entry.name, sizeof entry.name);
        array_push(&directory->visible, entry);
    }
    free_unreachable(directory);
}

void fake_directory_free(struct fake_directory *directory)
{
    for (size_t i = 0; i < directory->files.count; i++)
        fake_file_free(directory->files.items[i]);
    free(directory->files.items);
    free(directory->visible.items);
    free(directory->synced.items);
    free(directory->unsynced.items);
}
