#include "cluster/identity.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/files.h"

#define FILE_NEW_IDENTITY "identity.new"

enum { TEXT_MAX = 256 };

static struct slice take_line(struct slice *rest, const char *label)
{
    struct slice line;
    slice_cut(rest, '\n', &line);
    return slice_starts_with(line, slice_of_string(label)) ? slice_after(line, strlen(label))
                                                           : (struct slice){0};
}

static void format(const struct identity *identity, char text[TEXT_MAX])
{
    snprintf(text, TEXT_MAX, "node %s\ndirectory %016" PRIx64 "\ncluster %016" PRIx64 "\n%s",
             identity->self.name.text, identity->self.directory, identity->cluster,
             identity->is_partial ? "partial\n" : "");
}

static uint64_t take_id(struct slice *rest, const char *label)
{
    struct slice digits = take_line(rest, label);
    return digits.length ? strtoull(slice_chars(digits), NULL, 16) : 0;
}

/* Whatever does not come out again as it went in is damage. */
static bool parse(struct identity *identity, const char *text)
{
    struct slice rest = slice_of_string(text);
    struct error unused;
    if (!node_name_parse(&identity->self.name, take_line(&rest, "node "), &unused))
        return false;
    identity->self.directory = take_id(&rest, "directory ");
    identity->cluster = take_id(&rest, "cluster ");
    identity->is_partial = rest.length > 0;
    char again[TEXT_MAX];
    format(identity, again);
    return identity->self.directory && strcmp(text, again) == 0;
}

bool identity_read(struct identity *identity, struct disk *disk, struct error *error)
{
    *identity = (struct identity){0};
    char text[TEXT_MAX] = {0};
    int64_t length = file_read_start(disk, FILE_IDENTITY, text, sizeof text - 1);
    if (length < 0)
        return length == -ENOENT || file_error(error, disk, "read", FILE_IDENTITY, (int)length);
    return parse(identity, text) || file_damaged(error, disk, FILE_IDENTITY, 0, "it names no node");
}

bool identity_write(const struct identity *identity, struct disk *disk, struct error *error)
{
    char text[TEXT_MAX];
    format(identity, text);
    struct file_outcome outcome;
    return (file_replace(disk, FILE_IDENTITY, FILE_NEW_IDENTITY, slice_of_string(text), &outcome) &&
            file_step_sync_names(&outcome, disk)) ||
           file_error(error, disk, outcome.action, outcome.name.text, outcome.code);
}

bool identity_remove(struct disk *disk, struct error *error)
{
    struct file_outcome outcome;
    return (file_step(&outcome, "remove", FILE_IDENTITY, disk->ops->remove(disk, FILE_IDENTITY)) &&
            file_step_sync_names(&outcome, disk)) ||
           file_error(error, disk, outcome.action, outcome.name.text, outcome.code);
}

bool identity_check_single(struct disk *disk, struct error *error)
{
    struct identity identity;
    return identity_read(&identity, disk, error) &&
           (!identity.cluster ||
            error_set(
                error, ERROR_CONFLICT,
                "%s belongs to node '%s' of a cluster; give --node and --etcd, or if the cluster is lost "
                "for good see 'headrace cluster recover --help'",
                disk->path, identity.self.name.text));
}
