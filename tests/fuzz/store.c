/* What is read from a data directory: records whose checksums are right, and files that are damaged. */
#include "core/journal/replay.h"
#include "core/repair/checkup.h"
#include "fuzz/stage.h"
#include "fuzz/target.h"
#include "store/log_reader.h"

enum { ROUNDS_TO_FILL_FILES = 30 };

static void play(const struct target *target)
{
    sample_list inputs = {0};
    target->add_samples(&inputs);
    for (size_t i = 0; i < inputs.count; i++)
        target->run(inputs.items[i]);
    samples_free(&inputs);
}

/* Records. The first byte is the position, which is 0 in a checkpoint. */

static void add_log_after(const struct target *target, sample_list *samples)
{
    play(target);
    struct stage *stage = stage_get();
    struct log_reader *reader = log_reader_open(&stage->broker.store, 1);
    struct buffer sample = {0};
    buffer_u8(&sample, 1);
    for (const struct log_record *record;
         (record = log_reader_next(reader)) || fake_disk_step(&stage->disk);) {
        if (record)
            buffer_append(&sample, record->bytes);
    }
    log_reader_close(reader);
    array_push(samples, slice_copy(buffer_slice(&sample)));
    buffer_free(&sample);
    stage_strike(NULL);
}

/* It once took hours, and memory for each number on the way there. */
static void add_return_from_far_ahead(sample_list *samples)
{
    struct buffer sample = {0};
    struct journal journal = {.out = &sample};
    buffer_append(&sample, samples->items[0]);
    for (uint64_t id = 1; id < 32; id++) {
        journal_put_place(journal_begin(&journal, OP_RETURN, id), UINT64_C(1) << 50);
        buffer_append(&sample, SLICE("\0\0\1\2\0\0\0\0"));
    }
    array_push(samples, slice_copy(buffer_slice(&sample)));
    buffer_free(&sample);
}

static void add_record_samples(sample_list *samples)
{
    stage_strike(NULL);
    add_log_after(&amqp_target, samples);
    add_log_after(&mqtt_target, samples);
    add_log_after(&http_target, samples);
    add_return_from_far_ahead(samples);
}

static void run_record(struct slice input)
{
    if (!input.length)
        return;
    struct random random = random_seeded(1);
    struct broker_options options = stage_options();
    struct broker broker;
    struct fake_disk disk;
    struct error error;
    fake_disk_init(&disk, &random, &(struct disk_counts){0});
    broker_init(&broker, &options, &disk.disk, &random, &stage_logger, STAGE_MOMENT);
    replay_operations(&broker, slice_after(input, 1), input.data[0], &error);
    broker_free(&broker);
    fake_disk_free(&disk);
}

const struct target records_target = {"records", run_record, add_record_samples};

/* Files. An input is a list of injuries to a sound directory: which file, what, where (2 bytes), a value. */

static ARRAY_OF(struct fake_file) sound_files;

static void keep_files(struct fake_disk *disk)
{
    for (size_t i = 0; i < disk->directory.visible.count; i++) {
        const struct fake_entry *entry = &disk->directory.visible.items[i];
        struct fake_file copy = {0};
        memcpy(copy.name, entry->name, sizeof copy.name);
        buffer_append(&copy.visible, buffer_slice(&entry->file->visible));
        array_push(&sound_files, copy);
    }
}

static void injure(struct fake_disk *disk, struct input *in)
{
    assert(sound_files.count);
    const char *name = sound_files.items[input_u8(in) % sound_files.count].name;
    uint8_t what = input_u8(in);
    size_t where = input_be16(in);
    uint8_t value = input_u8(in);
    struct fake_file *file = fake_directory_find(&disk->directory, name);
    if (!file || !file->visible.length)
        return;
    if (what == 'r')
        fake_directory_rename(&disk->directory, name, "");
    else if (what == 'm')
        fake_directory_rename(&disk->directory, name, sound_files.items[value % sound_files.count].name);
    else if (what == 't')
        fake_file_truncate(file, where);
    else
        fake_file_write(file, slice_of(&value, 1), where % file->visible.length);
}

static void make_injured(struct fake_disk *disk, struct slice input)
{
    for (size_t i = 0; i < sound_files.count; i++)
        fake_file_write(fake_directory_create(&disk->directory, sound_files.items[i].name),
                        buffer_slice(&sound_files.items[i].visible), 0);
    for (struct input in = input_of(input); in.left >= 5;)
        injure(disk, &in);
}

static void ignore_finding(UNUSED struct checkup *checkup, UNUSED const char *sentence)
{
}

static void ignore_progress(UNUSED struct progress *progress, UNUSED uint64_t done, UNUSED uint64_t total)
{
}

static bool opens(struct fake_disk *disk)
{
    struct broker_options options = stage_options();
    struct broker broker;
    struct error error;
    return broker_open(&broker, &options, &disk->disk, disk->random, &stage_logger, STAGE_MOMENT, &error) &&
           broker_close(&broker, &error);
}

/* Whatever is salvaged must open. */
static void run_files(struct slice input)
{
    if (!sound_files.count) {
        stage_strike(NULL);
        for (int i = 0; i < ROUNDS_TO_FILL_FILES; i++)
            play(i % 3 ? &amqp_target : &mqtt_target);
        stage_strike(keep_files);
    }
    struct random random = random_seeded(1);
    struct broker_options options = stage_options();
    struct disk_counts counts = {0};
    struct fake_disk disks[3], *started = &disks[0], *checked = &disks[1], *salvaged = &disks[2];
    struct error error;
    for (size_t i = 0; i < count_of(disks); i++)
        fake_disk_init(&disks[i], &random, &counts);
    make_injured(started, input);
    make_injured(checked, input);
    opens(started);
    if (checkup_run(&(struct checkup){&options, &random, STAGE_MOMENT, &checked->disk, &salvaged->disk,
                                      &(struct progress){ignore_progress}, .finding = ignore_finding},
                    &error) &&
        !opens(salvaged))
        abort();
    for (size_t i = 0; i < count_of(disks); i++)
        fake_disk_free(&disks[i]);
}

static void add_file_samples(sample_list *samples)
{
    ADD_SAMPLE(samples, "\0w\0\20x\1t\20\0x");
    ADD_SAMPLE(samples, "\2r\0\0x\3m\0\0\4");
}

const struct target files_target = {"files", run_files, add_file_samples};
