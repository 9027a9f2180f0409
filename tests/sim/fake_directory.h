/* The names on a fake disk: those that a reader sees, and what a power cut may leave of them. */
#pragma once

#include "fake_file.h"

struct fake_entry {
    char name[32];
    struct fake_file *file;
};

struct fake_entries {
    struct fake_entry *items;
    size_t count, capacity;
};

struct name_change {
    char to[32]; /* empty for a removal */
    struct fake_file *file;
};

/* Zeroed, it is empty. It owns the files. */
struct fake_directory {
    struct fake_entries visible, synced;
    ARRAY_OF(struct name_change) unsynced;
    ARRAY_OF(struct fake_file *) files;
};

void fake_directory_free(struct fake_directory *directory);

/* NULL if there is none. */
struct fake_file *fake_directory_find(const struct fake_directory *directory, const char *name);

struct fake_file *fake_directory_create(struct fake_directory *directory, const char *name);

/* `to` is empty for a removal. False if there is no such file. */
bool fake_directory_rename(struct fake_directory *directory, const char *from, const char *to);

void fake_directory_sync(struct fake_directory *directory);

/* Each unsynced change survives by itself, `percent` times in a hundred. */
void fake_directory_tear(struct fake_directory *directory, struct random *random, unsigned percent);
